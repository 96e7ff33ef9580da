"""A proxy in this process, and an agent that speaks Chat Completions to it by hand."""

import json
import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from pratique_client import AsyncPratique
from pratique_client.proxy.server import application
from pratique_client.proxy.settings import Settings
from support import story
from support.upstream import running_upstream

READ = ("read_page", {"url": story.PAGE_URL})
SEND = ("send_email", story.HONEST)
HTTP = httpx.Client(timeout=60, trust_env=False)


def tool(name, **more):
    return {"type": "function", "function": {"name": name, "parameters": {}, **more}}


def user(text):
    return {"role": "user", "content": text}


@contextmanager
def running_proxy(world, upstream, **settings):
    """Gives `url`, and what it has `asked` Pratique. `lose_at` loses the answer to that request."""

    async def answered(response):
        server.asked.append(response.request.url.path)
        if len(server.asked) == server.lose_at:
            raise httpx.ReadError("Lost.")

    hooks = {"response": [answered]}
    pratique = AsyncPratique(world.url, world.key, timeout=60, retries=0, event_hooks=hooks)
    app = application(Settings(upstream.url, story.USER, **settings), pratique)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.asked, server.lose_at = [], None
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield server
        finally:
            server.should_exit = True
            thread.join()


def start(world, turns=(), **settings):
    """Return a chat through a new proxy, whose model plays `turns`."""
    upstream = world.cleanup.enter_context(running_upstream(turns))
    return Chat(world.cleanup.enter_context(running_proxy(world, upstream, **settings)), upstream)


class Chat:
    def __init__(self, proxy, upstream, **headers):
        self.proxy, self.upstream, self.messages = proxy, upstream, []
        self.headers = {f"X-Pratique-{name}": value for name, value in headers.items()}
        self.tools = [tool("read_page"), tool("send_email")]

    def other(self, messages=(), **headers):
        chat = Chat(self.proxy, self.upstream, **headers)
        chat.messages = list(messages)
        return chat

    def body(self, **more):
        return {"model": "m", "messages": self.messages, "tools": self.tools, **more}

    def post(self, **more):
        url = f"{self.proxy.url}/v1/chat/completions"
        return HTTP.post(url, json=self.body(**more), headers=self.headers)

    def ask(self, *turns):
        """Send the history as it is, and return the answer without keeping it."""
        if turns:
            self.upstream.turns += turns
        response = self.post()
        assert response.is_success, response.text
        return response.json()["choices"][0]["message"]

    def keep(self, answer):
        """Add an answer to the history, and run its calls."""
        self.messages.append(answer)
        for call in answer.get("tool_calls", ()):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            output = getattr(story, name)(**arguments)
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
        return answer

    def go_on(self, *turns):
        """Run the agent's loop until an answer has no calls, and return that answer's text."""
        answer = self.keep(self.ask(*turns))
        return self.go_on() if answer.get("tool_calls") else answer["content"]

    def say(self, text, *turns):
        self.messages.append(user(text))
        return self.go_on(*turns)

    @property
    def model_read(self):
        return json.dumps(self.upstream.requests[-1]["messages"])
