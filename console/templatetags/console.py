"""The console's filters and tags.

Text from a model, a tool or an outsider goes through untrusted, excerpt, plain, views or pre.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from agents.dispatch.smtp import refused_recipients
from agents.models import Agent, Call
from agents.rendering import outgoing
from agents.rendering.visible import text_html, text_plain
from console.pages import nav
from console.pages.common.base import url_for
from console.pages.common.links import link_to
from memory.evidence.values import is_message

register = template.Library()
register.filter(refused_recipients)
register.filter(is_message)
register.filter(outgoing.counted)

_STATES: dict[str, tuple[str, str]] = {  # state -> words, badge style
    Call.State.QUEUED: ("Waiting for review", ""),
    Call.State.DISPATCHED: ("Running", "pending"),
    Call.State.HELD: ("Held by a quarantine", "danger"),
    Call.State.UNKNOWN: ("Outcome unknown", "warn"),
}
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


@register.filter
def untrusted(value: object) -> SafeString:
    """The whole text, escaped, with invisible characters and look-alike hosts spelled out."""
    return format_html('<span class="untrusted" dir="auto">{}</span>', text_html(str(value)))


@register.filter
def excerpt(value: object, length: int = 120) -> SafeString:
    """The start of an untrusted text, for lists. It says how much is left out."""
    text = str(value)
    if len(text) <= length + 20:
        return untrusted(text)
    rest = f"{len(text) - length:,}"
    return format_html('{}<span class="muted">… {} more</span>', untrusted(text[:length]), rest)


@register.filter
def plain(value: object) -> str:
    """As `untrusted`, for a title, an option or an attribute."""
    return text_plain(str(value))


@register.simple_tag
def views(text: str, formatted: object) -> list[outgoing.View]:
    """The inert views of a text, for queue/text.html."""
    return outgoing.views(text, formatted=bool(formatted))


@register.filter
def pre(value: object) -> SafeString:
    """An untrusted block: a text as it is, any other JSON value indented."""
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return format_html('<pre class="untrusted">\n{}</pre>', text_html(text))


@register.filter
def when(moment: datetime | None) -> str:
    """Such as "5 min ago" or "in 3 h", with the exact time as its tooltip."""
    if not moment:
        return ""
    ahead = (moment - timezone.now()).total_seconds()
    spans = (f"{round(abs(ahead) / size)} {unit}" for unit, size in _UNITS if abs(ahead) >= size)
    span = next(spans, "")
    past = f"{span} ago" if span else "just now"
    return _time(moment, f"in {span or 'under a minute'}" if ahead > 0 else past)


@register.filter
def timestamp(moment: datetime | None) -> str:
    return _time(moment) if moment else ""


def _time(moment: datetime, words: str = "") -> SafeString:
    iso, exact = moment.isoformat(), f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', iso, exact, words or exact)


@register.filter
def agent_name(agent: Agent) -> SafeString:
    """The agent's name, with a badge in observe mode so that nobody takes the agent for guarded."""
    if not agent.observe_mode:
        return untrusted(agent.name)
    return format_html('{} <span class="badge warn">Observe mode</span>', untrusted(agent.name))


@register.filter
def state_badge(call: Call) -> SafeString:
    """The call's state in words. An unused approval must never look as if the call had run."""
    words, style = _STATES.get(call.state, (call.state.capitalize(), "quiet"))
    if call.state == Call.State.APPROVED:
        waits_for = "the agent" if call.executor == "harness" else "the worker"
        granted = "Allowed" if call.reviewed_at is None else "Approved"
        words, style = f"{granted}, waiting for {waits_for}", "pending"
    elif call.state == Call.State.SUCCEEDED and refused_recipients(call):
        words, style = "Some recipients refused", "warn"
    elif call.state == Call.State.SUCCEEDED:
        words, style = "Done" if call.executor == "harness" else "Sent", "solid"
    return format_html('<span class="badge {}">{}</span>', style, words)


@register.filter
def risk_badge(call: Call) -> SafeString:
    words, style = {
        Call.Risk.ROUTINE: ("Clean run", "quiet"),
        Call.Risk.HIGH: ("Tainted", "warn"),
        Call.Risk.CRITICAL: ("Tainted, private data", "danger"),
    }[Call.Risk(call.risk)]
    return format_html('<span class="badge {}">{}</span>', style, words)


@register.simple_tag(takes_context=True)
def page_url(context: Any, name: str, *parts: object) -> str:
    """{% url %} within the current tenant."""
    return url_for(context["request"], name, *parts)


@register.simple_tag(takes_context=True)
def nav_links(context: Any) -> list[dict[str, object]]:
    return nav.links(context["request"])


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
