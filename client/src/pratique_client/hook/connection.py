"""Running a session's steps with the standard library, which starts much sooner than httpx."""

import http.client
import time
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

from pratique_client._transport import steps
from pratique_client._transport.session import Session
from pratique_client._transport.settings import api_url, authorization
from pratique_client._transport.steps import Effect, NoResponse, Response, Send, Sleep, Steps

T = TypeVar("T")

RETRIES = 2


class Connection:
    """One connection to the service under one key. It follows no redirect and uses no proxy."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        parts = urlsplit(api_url(url))
        secure = parts.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        self._http = kind(parts.netloc, timeout=timeout)
        self._base, self._headers = parts.path, authorization(key)
        self.key = key
        self.session = Session(retries=RETRIES, timeout=timeout)

    def run(self, work: Steps[T]) -> T:
        return steps.run(work, self._perform)

    def _perform(self, effect: Effect) -> Any:
        if isinstance(effect, Send):
            return self._send(effect)
        return time.sleep(effect.seconds) if isinstance(effect, Sleep) else effect.function()

    def _send(self, request: Send) -> Response:
        options, path = request.options, self._base + request.path
        if options.get("params"):
            path += "?" + urlencode(options["params"])
        headers = self._headers | options.get("headers", {})
        try:
            self._http.request(request.method, path, options.get("content"), headers)
            response = self._http.getresponse()
            names = {name.lower(): value for name, value in response.getheaders()}
            return Response(response.status, names, response.read())
        except (OSError, http.client.HTTPException) as error:
            unsent = self._http.sock is None and not isinstance(error, ConnectionResetError)
            self._http.close()
            raise NoResponse(error, unsent=unsent) from error
