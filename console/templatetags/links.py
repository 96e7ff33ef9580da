from collections.abc import Mapping
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.pages.common.links import link_to
from console.templatetags.console import untrusted

register = template.Library()


@register.simple_tag(takes_context=True)
def ref(context: Any, value: object, names: Mapping[str, str] | None = None) -> SafeString:
    """Render an id as a link to its page, if it has one, and anything else as escaped text.

    An id that is in `names` is shown by its name.
    """
    url = link_to(context["request"], str(value))
    if name := (names or {}).get(str(value)):
        return format_html('<a href="{}">{}</a>', url, untrusted(name)) if url else untrusted(name)
    if url:
        return format_html('<a class="mono" href="{}">{}</a>', url, value)
    return untrusted(value)
