from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.pages.links import link_to
from console.templatetags.console import untrusted

register = template.Library()


@register.simple_tag(takes_context=True)
def ref(context: Any, value: object) -> SafeString:
    """An id as a link to its page, if it has one. Anything else as inert text."""
    if url := link_to(context["request"], str(value)):
        return format_html('<a class="mono" href="{}">{}</a>', url, value)
    return untrusted(value)
