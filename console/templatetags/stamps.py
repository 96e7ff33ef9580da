"""The hidden fields of forms. Every template has these tags, so no form lacks its stamp."""

from django import template
from django.template import RequestContext
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from console.pages.common import stale, stamps

register = template.Library()
register.simple_tag(stale.seen)


@register.simple_tag(takes_context=True)
def csrf_token(context: RequestContext) -> str:
    """Django's tag of this name, followed by the form's stamp."""
    request, token = context.request, CsrfTokenNode().render(context)
    # A sign-in has no stamp: its answer is a cookie, which must not be given out a second time.
    if not (request.user.is_authenticated or request.path.startswith("/join/")):
        return token
    htmx, draft = getattr(request, "htmx", None), getattr(request, "draft", None)
    page = (htmx and htmx.current_url_abs_path) or request.get_full_path()
    stamp = stamps.issue(request, page=page, draft=draft.id if draft and draft.values else "")
    return format_html('{}<input type="hidden" name="{}" value="{}">', token, stamps.FIELD, stamp)
