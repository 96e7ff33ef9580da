"""Previews: what a waiting call would act on, as the tool that its label names shows it.

The harness runs that tool once the call waits, and its output becomes part of the call's content.
The harness runs it again for the claim, which is denied unless the output is the same.

`Call.preview` holds the preview's `tool`. Once it is shown, it also holds keyed digests of the
preview's arguments (`target`) and of its output before any masking (`output`).
"""

from typing import Any, NamedTuple

from agents import audit
from agents.calls.facts import Facts
from agents.gate.context import TAINTED
from agents.gate.decision import Verdict, decide, deny
from agents.masking import credentials
from agents.models import Call, Tool
from agents.models.calls import PREVIEW
from agents.states import State
from agents.text import canonical, digest, storable
from agents.tools import registry

ABSENT = "absent"  # stands for the output's digest, if there is nothing to show yet

_NOT_RUN = "so the call has not run"
UNUSABLE = deny(
    "preview_unusable",
    f"The tool that previews this call is missing, or is not a low-risk read, {_NOT_RUN}. "
    "Use another tool, or tell the user: that tool must be labelled low-risk, and be registered by "
    "a harness that can run it, such as the MCP gateway.",
)
FAILED = deny(
    "preview_failed",
    f"What the call would act on could not be read for its approver, {_NOT_RUN}. "
    "Check the arguments, or tell the user.",
)
TOO_LARGE = deny(
    "preview_too_large",
    f"What the call would act on is too large to show its approver, {_NOT_RUN}. "
    "Do it in smaller parts, or ask the user to do it.",
)
UNCHECKED = deny(
    "preview_missing",
    f"What the call would act on was not previewed and read again, {_NOT_RUN}.",
)
CHANGED = deny(
    "content_changed",
    f"What the call would act on has changed since its approver was shown it, {_NOT_RUN}. "
    "Read it again. If the change is still wanted, make a new call that keeps what is there now.",
)
SUPERSEDED = deny(
    "superseded",
    f"Another approved call acts on the same thing, {_NOT_RUN}. "
    "Once that call has run, read the result, and make a new call if anything is missing.",
)


class Preview(NamedTuple):
    tool: Tool
    arguments: dict[str, Any]

    @property
    def target(self) -> str:
        return audit.keyed(canonical([self.tool.name, self.arguments], what="arguments"))


def of(call: Call, name: str) -> Preview:
    """Return the call's preview by the named tool, with the arguments that both tools take.

    One that only the preview takes, such as `head`, would let the model choose what is shown. If
    no harness has registered the preview, as under a hook, it takes the arguments by which the
    call's label tells what the call acts on.
    """
    tool, own = (registry.tool_named(call.tenant_id, each) for each in (name, call.tool))
    taken = set(tool.parameters.get("properties", ()))
    taken &= set(own.parameters.get("properties", taken))
    if tool.definition is None:
        taken = {*own.label.low_risk_when, own.label.store_key}
    return Preview(tool, {key: value for key, value in call.arguments.items() if key in taken})


def usable(call: Call, name: str) -> Preview | None:
    """Return the call's preview, if it is a read that the gate would allow a tainted run."""
    preview = of(call, name)
    tool, label, written = preview.tool, preview.tool.effective_label, call.written["arguments"]
    if not (label.may_preview and (preview.arguments or tool.definition is not None)):
        return None
    if call.as_written and any(written.get(key) != each for key, each in preview.arguments.items()):
        return None  # the harness would learn the text of a handle
    read = Call(
        tenant_id=call.tenant_id,
        run=call.run,
        conversation=call.conversation,
        tool=name,
        arguments=preview.arguments,
        **call.context_columns(),
    )
    read.context = read.context.join(TAINTED)
    verdict = decide(Facts.load(read, tool).situation, label, preview.arguments)
    return preview if verdict.decision == "allow" else None


def denial(facts: Facts) -> Verdict | None:
    """Deny a call that waits or is about to, if its label names a preview that may not run."""
    name = facts.label.preview
    return UNUSABLE if name and not usable(facts.call, name) else None


def wanted(call: Call) -> dict[str, Any] | None:
    """Return the preview that the call's harness must run now, to show it or for the claim."""
    shown = "output" in call.preview
    due = call.state == State.APPROVED or (call.state == State.QUEUED and not shown)
    if not (call.preview and due and (preview := usable(call, call.preview["tool"]))):
        return None
    return {"tool": preview.tool.name, "arguments": preview.arguments, "shown": shown}


def expect(call: Call, name: str) -> None:
    """Make the call await a preview by the named tool, unless it has one of the same target."""
    if not (name or call.preview):
        return
    if not name or call.preview.get("target") != of(call, name).target:
        call.content, call.preview = call.own_content, {"tool": name} if name else {}


def add(call: Call, text: str | None) -> None:
    """Give the call its preview's output, or None if the preview found nothing."""
    if text is not None:
        call.content = call.own_content | {PREVIEW: credentials.masked(storable(text))}
    output = ABSENT if text is None else digest(text.encode(errors="replace").decode())
    call.preview |= {"target": of(call, call.preview["tool"]).target, "output": audit.keyed(output)}


def found_nothing(call: Call) -> bool:
    return bool(call.preview.get("output") == audit.keyed(ABSENT))


def obstacle(facts: Facts, now: str | None) -> Verdict | None:
    """Return why a claim fails, given the digest of the preview's output as it is now."""
    call, name = facts.call, facts.label.preview
    if not (call.preview or (name and call.review_rules)):
        return None
    if now is None or "output" not in call.preview or name not in ("", call.preview["tool"]):
        return UNCHECKED
    if audit.keyed(now) != call.preview["output"]:
        return CHANGED
    return SUPERSEDED if _has_rival(call) else None


def _has_rival(call: Call) -> bool:
    """Return whether a call with the same target is running, or is newer and approved.

    The preview cannot show what such a call has yet to do.
    """
    alike = registry.tools_of(call.tenant_id).filter(label_fields__contains=call.preview["tool"])
    reviewed = Call.objects.filter(  # by tool and state, so that the index skips all other calls
        conversation=call.conversation,
        tool__in=[call.tool, *alike.values_list("name", flat=True)],
        reviewed_at__isnull=False,
    ).values_list("preview", flat=True)
    approved = [State.APPROVED, State.SUCCEEDED, State.UNKNOWN]
    newer = reviewed.filter(state__in=approved, id__gt=call.id)
    others = [*newer, *reviewed.filter(state=State.DISPATCHED)]
    return any(each.get("target") == call.preview["target"] for each in others)
