"""The WSGI application: `console.wsgi:application`."""

import gc
import io
import re
import sys
from collections.abc import Iterable
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.db import connection

from agents import limits

_django = get_wsgi_application()

from agents.masking import credentials  # noqa: E402 - it needs Django set up
from console.serving import install, sharing  # noqa: E402 - as above

install.prepare()  # also when another server runs this, or `serve` restarts it with another secret
connection.close()
credentials.scanner()  # now, so that the first report does not wait for it
gc.freeze()  # or each full collection would walk every module, and stop all requests meanwhile
# A request takes the interpreter back after each query. At the default of 5 ms, one request that
# computes for long would make every other take tens of times as long.
sys.setswitchinterval(0.0002)

_CHARSET = re.compile(r";\s*charset[^;]*", re.IGNORECASE)

Environ = dict[str, Any]


def _serve(environ: Environ, start_response: Any) -> Iterable[bytes]:
    # Every request is UTF-8. Django would try any codec that Content-Type names, even `hex`.
    environ["CONTENT_TYPE"] = _CHARSET.sub("", environ.get("CONTENT_TYPE", ""))
    if environ["REQUEST_METHOD"] == "POST":
        _correct_length(environ)
    return _django(environ, start_response)


application = sharing.Shared(_serve)


def _correct_length(environ: Environ) -> None:
    """Correct Content-Length, as Django reads that many bytes and never checks that they came.

    A chunked body has no such header, and an HTTP/2 body may have none. Reading stops one byte
    past the size limit, which is enough for the view to refuse the body as too large.
    """
    media_type = environ["CONTENT_TYPE"].partition(";")[0].strip().lower()
    stated, most = environ.get("CONTENT_LENGTH"), limits.BODY_BYTES + 1
    if not stated and environ.get("wsgi.input_terminated"):
        if media_type == "multipart/form-data":
            # Django's parser streams an upload to disk, and finds its end by the last boundary.
            environ["CONTENT_LENGTH"] = str(sys.maxsize)
        else:
            _replace_body(environ, environ["wsgi.input"].read(most))
    elif stated and media_type == "application/x-www-form-urlencoded":
        # Unlike JSON, a form that a broken connection cut short still parses. Drop all of it.
        body = environ["wsgi.input"].read(wanted := min(int(stated), most))
        _replace_body(environ, body if len(body) == wanted else b"")


def _replace_body(environ: Environ, body: bytes) -> None:
    environ["wsgi.input"], environ["CONTENT_LENGTH"] = io.BytesIO(body), str(len(body))
