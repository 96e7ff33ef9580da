"""Secrets at rest, encrypted under the install's secret so that a database dump holds none."""

import base64

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac


def encrypt(secret: str, *, owner: str) -> str:
    """Encrypt under a key derived for `owner`, so a copy in another row does not decrypt."""
    return _cipher(settings.SECRET_KEY, owner).encrypt(secret.encode()).decode()


def decrypt(encrypted: str, *, owner: str) -> str | None:
    """Return the secret, or None if neither the install's key nor an earlier one decrypts it."""
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    try:
        return MultiFernet(_cipher(key, owner) for key in keys).decrypt(encrypted).decode()
    except InvalidToken:
        return None


def _cipher(key: str | bytes, owner: str) -> Fernet:
    derived = salted_hmac("pratique.sealing", owner, secret=key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(derived))
