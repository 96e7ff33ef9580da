"""Receiving a request's whole body before any work begins, so that a slow sender holds no slot."""

import re
import sys
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from agents import limits
from console.serving.sharing import Application, Environ

_UPLOAD_BYTES = limits.IMPORT_BYTES + limits.BODY_BYTES  # the largest file, and a form
_IN_MEMORY = 256 * 1024  # a longer body waits in a temporary file
_CHARSET = re.compile(r";\s*charset[^;]*", re.IGNORECASE)


def received_first(application: Application) -> Application:
    """Wrap a WSGI application, so that it is called once the body is here."""

    def serve(environ: Environ, start_response: Any) -> Iterable[bytes]:
        # Every request is UTF-8. Django would try any codec that Content-Type names, even `hex`.
        environ["CONTENT_TYPE"] = _CHARSET.sub("", environ.get("CONTENT_TYPE", ""))
        if environ["REQUEST_METHOD"] != "POST":
            return application(environ, start_response)
        with SpooledTemporaryFile(_IN_MEMORY) as body:
            if _receive(environ, body):
                return application(environ, start_response)
        start_response("413 Content Too Large", [("Content-Type", "text/plain")])
        return [f"An uploaded file is at most {limits.IMPORT_BYTES // 2**20} MiB.".encode()]

    return serve


def _receive(environ: Environ, body: IO[bytes]) -> bool:
    """Move the request's input to `body`. Return False for an upload that is too large.

    This also corrects Content-Length, as Django reads that many bytes and never checks that they
    came. A chunked body has no such header, and an HTTP/2 body may have none.
    """
    media_type = environ["CONTENT_TYPE"].partition(";")[0].strip().lower()
    is_upload = media_type == "multipart/form-data"
    stated = environ.get("CONTENT_LENGTH")
    expected = int(stated or (sys.maxsize if environ.get("wsgi.input_terminated") else 0))
    # One byte past the limit is enough for a view to refuse the body as too large.
    wanted = min(expected, (_UPLOAD_BYTES if is_upload else limits.BODY_BYTES) + 1)
    while (left := wanted - body.tell()) and (
        part := environ["wsgi.input"].read(min(left, _IN_MEMORY))
    ):
        body.write(part)
    size = body.tell()
    if not stated:
        environ["CONTENT_LENGTH"] = str(size)
    elif size < wanted and media_type == "application/x-www-form-urlencoded":
        # Unlike JSON, a form that a broken connection cut short still parses. Drop all of it.
        environ["CONTENT_LENGTH"] = "0"
    body.seek(0)
    environ["wsgi.input"] = body
    return size <= _UPLOAD_BYTES
