"""Checking the service's URL and a key."""


def api_url(url: str) -> str:
    """Return the URL under which the API's routes lie."""
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError(f"Pratique's URL starts with https:// or http://, unlike {url!r}.")
    return url.rstrip("/").removesuffix("/api/v1") + "/api/v1/"


def authorization(key: str) -> dict[str, str]:
    """Return the header that carries a key."""
    if not (key.isascii() and key.isprintable()):
        raise ValueError("Pratique's key holds a character that no key has.")
    return {"Authorization": f"Bearer {key}"}
