"""Marks: key-value notes that the service keeps on a run, for every process to read."""

from collections.abc import Mapping, Sequence

from pratique_client._transport.session import Report, Session, logger, route
from pratique_client._transport.steps import Steps
from pratique_client.errors import ApiError, Unavailable

MARKS_PER_REQUEST = 1000


def find(session: Session, run_id: str, keys: Sequence[str]) -> Steps[dict[str, str]]:
    found: dict[str, str] = {}
    for at in range(0, len(keys), MARKS_PER_REQUEST):
        body = {"find": keys[at : at + MARKS_PER_REQUEST]}
        found.update((yield from session.submit(route("runs", run_id, "marks"), body))["marks"])
    return found


def put(session: Session, run_id: str, marks: Mapping[str, str]) -> Steps[None]:
    """Set marks. Any that cannot be sent now are sent before the next decision."""
    unsent = _reports(run_id, marks)
    try:
        if unsent and session.outbox:  # a mark must not vouch for text whose report is still unsent
            yield from session.flush_outbox()
        while unsent:
            yield from session.deliver(unsent.pop(0))
    except (Unavailable, ApiError) as error:
        logger.warning("Could not mark %s yet: %s", run_id, error)
    finally:
        session.defer(*unsent)


def put_later(session: Session, run_id: str, marks: Mapping[str, str]) -> None:
    session.defer(*_reports(run_id, marks))


def _reports(run_id: str, marks: Mapping[str, str]) -> list[Report]:
    pairs = [{"key": key, "value": value} for key, value in marks.items()]
    return [
        Report(route("runs", run_id, "marks"), {"set": pairs[at : at + MARKS_PER_REQUEST]})
        for at in range(0, len(pairs), MARKS_PER_REQUEST)
    ]
