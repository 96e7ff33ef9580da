"""Proposing, recalling and forgetting memories, and passing on the user's own answers."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pratique_client._transport.session import logger, unless_not_found
from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore, send
from pratique_client.errors import Unavailable
from pratique_client.memory.records import (
    Admission,
    Change,
    Claim,
    Confirmation,
    Facts,
    Forgetting,
    Kind,
    Recall,
    RecordRef,
    Scope,
    Stored,
    change_shown,
    ids_of,
    read,
)
from pratique_client.models import Call, Json, id_of, timestamp

UNREACHABLE = "Memory cannot be reached just now. That does not mean that nothing is stored."
UNKNOWN_DECISION = "This client does not know the service's decision. Count it as not stored."
NO_SUCH_RECORD = Forgetting(
    "refused", "unknown_record", "The user's own memory has no such record."
)


class MemoryMixin(RunCore):
    """A run's memory methods. A refused proposal is returned as an `Admission`, not raised.

    A correction names the record that it `supersedes`, and may raise `Superseded`. Without a
    `source`, the service finds the run's source that holds the passage.
    """

    @step
    def propose_observation(
        self,
        passage: str,
        *,
        source: str | None = None,
        about: str | None = None,
        supersedes: RecordRef | None = None,
        namespace: str | None = None,
        key: str | None = None,
    ) -> Steps[Admission]:
        """Propose to remember a source's exact words. The user's own words make a personal fact.

        `about` holds other words that should find it, such as "home, where I live".
        """
        fields = {"passage": passage, "source": source, "about": about, "namespace": namespace}
        return propose(self, "observation", key, supersedes=supersedes, **fields)

    @step
    def propose_preference(
        self,
        attribute: str,
        value: str,
        *,
        passage: str,
        source: str | None = None,
        subject: str | None = None,
        scope: Scope | None = None,
        conditions: Facts | None = None,
        valid_from: datetime | None = None,
        valid_until: datetime | None = None,
        supersedes: RecordRef | None = None,
        key: str | None = None,
    ) -> Steps[Admission]:
        """Propose a preference. `passage` is the user's own words that state it.

        A correction keeps any terms of the old preference that it does not restate.
        """
        what = {"attribute": attribute, "value": value, "subject": subject}
        where = {"scope": scope, "conditions": conditions}
        when = {"valid_from": valid_from, "valid_until": valid_until}
        fields = {"passage": passage, "source": source, **what, **where, **when}
        return propose(self, "preference", key, supersedes=supersedes, **fields)

    @step
    def propose_outcome(
        self,
        call: Call | str | None = None,
        *,
        source: str | None = None,
        passage: str | None = None,
        supersedes: RecordRef | None = None,
        namespace: str | None = None,
        key: str | None = None,
    ) -> Steps[Admission]:
        """Propose to remember a finished call's receipt, or a `passage` from a trusted tool."""
        id = call and id_of(call)
        fields = {"call": id, "source": source, "passage": passage, "namespace": namespace}
        return propose(self, "outcome", key, supersedes=supersedes, **fields)

    @step
    def propose_summary(
        self,
        *claims: Claim,
        supersedes: RecordRef | None = None,
        namespace: str | None = None,
        key: str | None = None,
    ) -> Steps[Admission]:
        """Propose a summary. Only a claim in its parent's exact words keeps their authority."""
        cited = [{"text": each.text, "parents": ids_of(each.parents)} for each in claims]
        fields = {"claims": cited, "namespace": namespace}
        return propose(self, "summary", key, supersedes=supersedes, **fields)

    @step
    def propose_procedure(
        self,
        text: str,
        *,
        parents: Sequence[RecordRef] = (),
        supersedes: RecordRef | None = None,
        namespace: str | None = None,
        key: str | None = None,
    ) -> Steps[Admission]:
        """Propose a procedure, which is held until an admin approves it."""
        fields = {"text": text, "parents": ids_of(parents), "namespace": namespace}
        return propose(self, "procedure", key, supersedes=supersedes, **fields)

    @step
    def recall(
        self,
        query: str | None = None,
        *,
        ids: RecordRef | Sequence[RecordRef] = (),
        kinds: Kind | Sequence[Kind] = (),
        attribute: str | None = None,
        scope: Scope | None = None,
        facts: Facts | None = None,
        as_of: datetime | None = None,
        limit: int | None = None,
        trusted_only: bool = False,
    ) -> Steps[Recall]:
        """Find memory records by `query`, `ids` or `attribute`.

        An untrusted record taints the run, unless `trusted_only` withholds it. If the service is
        down, the result has no records and its `problem` says so.
        """
        wanted = [kinds] if isinstance(kinds, str) else list(kinds)
        what = {"query": query, "ids": ids_of(ids), "kinds": wanted, "attribute": attribute}
        situation = {"scope": scope, "facts": facts, "as_of": as_of}
        return recall(self, **what, **situation, limit=limit, trusted_only=trusted_only)

    @step
    def forget(self, record: RecordRef, *, key: str | None = None) -> Steps[Forgetting]:
        """Erase one of the user's records. In a tainted run, this waits for the user to confirm."""
        return forget(self, id_of(record), key)

    @step
    def confirmations(self, *, forgettings: bool = False) -> Steps[list[Confirmation]]:
        """Return the changes that await the user's answer. Never show them to the model.

        With `forgettings`, requests to forget are among them. A yes to one erases its record.
        """
        path, asked = self.path("confirmations"), "true" if forgettings else None
        listed = yield from self.session.pages(path, "confirmations", forgettings=asked)
        return [read(Confirmation, each) for each in listed]

    @step
    def confirm(
        self, record: RecordRef, *, confirmed: bool, change: Change | None = None
    ) -> Steps[Stored]:
        """Pass on the user's answer to a `Confirmation`. Never let a model call this.

        If `record` is only an id, give the `change` that the user was shown.
        """
        body = {"confirmed": confirmed, **change_shown(record, change)}
        path = self.path("confirmations", id_of(record))
        return read(Stored, (yield from send(self.session, path, body)).body)

    @step
    def settle(self, dispute: str, *, keep: RecordRef) -> Steps[None]:
        """Pass on which record the user says is right. Never let a model call this."""
        path = self.path("disputes", dispute, "settle")
        yield from send(self.session, path, {"keep": id_of(keep)})


def propose(
    run: RunCore, kind: Kind, key: str | None, *, supersedes: RecordRef | None = None, **fields: Any
) -> Steps[Admission]:
    body = _body(kind=kind, supersedes=supersedes and id_of(supersedes), **fields)
    answer = yield from send(run.session, run.path("memories"), body, key)
    admission = read(Admission, answer.body)
    if admission.decision not in ("admitted", "repaired", "held", "refused"):
        return Admission("refused", "unknown_decision", UNKNOWN_DECISION)
    return admission


def forget(run: RunCore, id: str, key: str | None = None) -> Steps[Forgetting]:
    path = run.path("memories", id, "forget")
    answer = yield from unless_not_found(send(run.session, path, {}, key))
    return read(Forgetting, answer.body) if answer else NO_SUCH_RECORD


def recall(run: RunCore, **fields: Any) -> Steps[Recall]:
    try:
        answer = yield from send(run.session, run.path("recall"), _body(**fields))
        lists = {"records": answer["records"], "withheld": answer["withheld"]}
        found = read(Recall, lists | {"untrusted": answer.body.get("untrusted", 0)})
        if answer["decision"] != "allow":
            return replace(found, records=(), problem=answer["reason"])
    except Unavailable as error:
        logger.warning("Could not recall for %s: %s", run.id, error)
        return Recall(problem=UNREACHABLE)
    return found


def _body(**fields: Any) -> Json:
    return {
        name: timestamp(name, value) if isinstance(value, datetime) else value
        for name, value in fields.items()
        if value is not None
    }
