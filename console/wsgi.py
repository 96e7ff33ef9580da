"""The WSGI application: `console.wsgi:application`."""

import re
from collections.abc import Iterable
from typing import Any

from django.core.wsgi import get_wsgi_application

_django = get_wsgi_application()
_CHARSET = re.compile(r";\s*charset[^;]*", re.IGNORECASE)


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    """Every request is UTF-8. Django would try any codec that Content-Type names, even `hex`."""
    environ["CONTENT_TYPE"] = _CHARSET.sub("", environ.get("CONTENT_TYPE", ""))
    return _django(environ, start_response)
