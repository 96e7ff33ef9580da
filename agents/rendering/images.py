"""Click-to-load images. Even a proxy's fetch hands the URL to its host, so a person must ask."""

from dataclasses import dataclass

from django.core import signing

from agents import audit, limits
from agents.actors import Actor
from agents.errors import Forbidden, Invalid, TooLarge
from agents.models import STAFF_ROLES
from agents.net import ssrf
from agents.net.image_fetch import AddressRule, fetch, parse_url
from agents.rendering import raster


@dataclass(frozen=True)
class Image:
    content: bytes
    content_type: str  # from the bytes; what the other server claimed is ignored


def grant_image(*, actor: Actor, url: str, subject: str) -> str:
    """Return a short-lived token for this member to load `url`. The audit row names `subject`."""
    signer = _signer(actor)
    parse_url(url)
    audit.record(actor, "image.granted", subject, url_digest=audit.keyed(url))
    return signer.sign_object(url, compress=True)


def load_image(*, actor: Actor, token: str, rule: AddressRule = ssrf.refusal) -> Image:
    try:
        url = _signer(actor).unsign_object(token, max_age=limits.IMAGE_GRANT_SECONDS)
    except signing.SignatureExpired:
        raise Forbidden(
            "This image link has expired. Load the image again.", code="image_link_expired"
        ) from None
    except signing.BadSignature:
        raise Forbidden("This image link is damaged, or was made for someone else.") from None
    content = fetch(url, rule=rule)
    found = raster.identify(content)
    if not found:
        raise Invalid("The file is not a PNG, JPEG, GIF or WebP image.", code="not_an_image")
    if found.width * found.height > limits.IMAGE_PIXELS:
        raise TooLarge(
            f"The image is {found.width:,} by {found.height:,} pixels. "
            f"At most {limits.IMAGE_PIXELS:,} pixels are shown."
        )
    return Image(content, found.content_type)


def _signer(actor: Actor) -> signing.TimestampSigner:
    actor.require(*STAFF_ROLES)
    return signing.TimestampSigner(salt=f"pratique.image:{actor.tenant_id}:{actor.id}")
