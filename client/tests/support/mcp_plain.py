"""An MCP server without an SDK, which sends just what it is told to, and one answer at a time.

It runs on stdio as `python -m support.mcp_plain`, or on HTTP in a test's own process. Its script
is plain.json in its folder, and it appends each call's parameters to calls.jsonl.
"""

import json
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

OBJECT = {"type": "object"}
ENTRY = {"command": sys.executable, "args": [__file__], "prefix": ""}


class Plain:
    def __init__(self, folder):
        self.folder = Path(folder)

    def set(self, *names, tools=(), **script):
        script["tools"] = [*({"name": name, "inputSchema": OBJECT} for name in names), *tools]
        (draft := self.folder / "plain.draft").write_text(json.dumps(script))
        draft.replace(self.folder / "plain.json")

    def get(self, name, default=None):
        return json.loads((self.folder / "plain.json").read_text()).get(name, default)

    @property
    def calls(self):
        path = self.folder / "calls.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def answer(self, request):
        method, params = request.get("method"), request.get("params", {})
        if method == "tools/call":
            with (self.folder / "calls.jsonl").open("a") as log:
                print(json.dumps([params["name"], params.get("arguments")]), file=log)
        while self.get("stuck_in") == method:
            time.sleep(0.05)
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", **about},
            "tools/list": {"tools": self.get("tools")},
            "tools/call": params.get("arguments", {}).get("result")
            or {"content": [{"type": "text", "text": f"Ran {params.get('name')}."}]},
        }.get(method)
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "What?"}}
        if "outcome" in params.get("arguments", {}):  # the script has the whole answer
            outcome = self.get("outcome")
        return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome})

    @contextmanager
    def on_http(self):
        """Yield an entry for the server. `session` and `refuses` in its script set its statuses."""
        plain = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                session, method = plain.get("session", "first"), request["method"]
                status = plain.get("refuses", {}).get(method, 200 if "id" in request else 202)
                if method != "initialize" and self.headers["Mcp-Session-Id"] != session:
                    status = 400
                body = plain.answer(request).encode() if status == 200 else b""
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Mcp-Session-Id", session)
                self.end_headers()
                self.wfile.write(body)

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            try:
                yield {"url": f"http://127.0.0.1:{server.server_port}/mcp", "prefix": ""}
            finally:
                server.shutdown()


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            print(Plain(".").answer(request), flush=True)
