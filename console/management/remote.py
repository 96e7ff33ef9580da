"""Calling the API of a running server, for a command that is given `--url`."""

from typing import Any

import httpx
from django.core.management import CommandError

from console import environment

_TIMEOUT = httpx.Timeout(300, connect=10)  # a replay of a busy tenant takes a while


def ask(url: str, path: str, body: dict[str, Any] | None = None, *, expect: str) -> dict[str, Any]:
    """POST `body`, or GET if there is none, and return an answer that has the field `expect`."""
    if not (key := environment.text("PRATIQUE_KEY")):
        raise CommandError("--url needs an admin's key in PRATIQUE_KEY.")
    if not (key.isascii() and key.isprintable()):  # or an error about the header would print it
        raise CommandError("PRATIQUE_KEY is not a key.")
    address = f"{url.rstrip('/').removesuffix('/api/v1')}/api/v1/{path}"
    try:
        response = httpx.request(
            "GET" if body is None else "POST",
            address,
            json=body,
            headers={"Authorization": f"Bearer {key}"},
            timeout=_TIMEOUT,
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CommandError(f"No answer from {url}: {error}") from None
    try:
        answer = dict(response.json())
    except (ValueError, TypeError):
        answer = {}
    if response.is_success and expect in answer:
        return answer
    unexpected = f"{url} answered {response.status_code}, and not as Pratique's API does."
    raise CommandError(answer.get("detail") or unexpected)
