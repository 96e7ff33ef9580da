"""Finding the arguments that a label names, and what they say about a call's risk."""

from collections.abc import Iterable, Mapping
from typing import Any

from agents.gate import recipients
from agents.gate.conditions import NO_SCOPE, Scope, all_hold, blanks_in
from agents.gate.label import Label
from agents.gate.paths import values_at

# Recipients, whatever the label lists. A mail tool may accept a copy that its label overlooks.
_COPIES = ("cc", "bcc")
_MAIL_RECIPIENTS = ("to", *_COPIES)  # the worker sends to all three


def recipient_arguments(label: Label) -> list[str]:
    """Return the arguments whose recipients are checked."""
    copies = _COPIES if label.recipient_arguments else ()
    mailed = _MAIL_RECIPIENTS if label.executor == "smtp" else copies
    return list(dict.fromkeys((*label.recipient_arguments, *mailed)))


def recipients_in(label: Label, arguments: Mapping[str, Any]) -> list[str] | None:
    """Return all whom a call's arguments address, or None if that is unclear."""
    return recipients.parse([values_at(arguments, path) for path in recipient_arguments(label)])


def destination_names(label: Label) -> set[str]:
    """Return each top-level name that is a recipient or URL argument, or may contain one."""
    return _top_level([*recipient_arguments(label), *label.url_arguments])


def urls_in(label: Label, arguments: Mapping[str, Any]) -> list[Any]:
    return [url for name in label.url_arguments for url in values_at(arguments, name)]


def secret_names(label: Label) -> set[str]:
    """Return each top-level name that is a secret argument or may contain one."""
    return _top_level(label.secret_arguments)


def is_high_risk(label: Label, arguments: Mapping[str, Any], scope: Scope = NO_SCOPE) -> bool:
    if label.sink_risk == "low":
        return False
    return not (label.low_risk_when and all_hold(label.low_risk_when, arguments, scope))


def needs_values(label: Label) -> bool:
    """Return whether the label has a blank for one of the conversation's `plan_values`."""
    tables = (
        label.low_risk_when,
        *(rule.when for rule in label.rules),
        *(needed.result for needed in label.requires),
    )
    return any(blanks_in(each) for each in tables if each)


def _top_level(paths: Iterable[str]) -> set[str]:
    return {part for path in paths for part in (path, path.split(".")[0])}
