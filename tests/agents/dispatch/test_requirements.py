"""A worker sends nothing on an approval that no longer holds, as its receiver can tell."""

import pytest

from agents.calls.groups import save_group
from agents.identity.members import set_roles
from agents.models import Member


def remove_the_approver(acme, run):
    set_roles(actor=acme.operator, member=Member.objects.get(id=acme.reviewer.actor.id), roles=[])


def give_the_tool_to_a_group(acme, run):
    members = [Member.objects.get(name="Fay").id]
    save_group(actor=acme.operator, name="Finance", members=members, tools=["send_email"])


CHANGES = {
    "more approvals": lambda acme, run: acme.label("send_email", approvals=2),
    "another rule": lambda acme, run: acme.label("send_email", always_review=True),
    "a later write": lambda acme, run: run.use("draft_email"),
    "a lost role": remove_the_approver,
    "another group": give_the_tool_to_a_group,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["mailer", "hook"])
def test_a_call_waits_until_it_is_approved_again(request, acme, tainted, kind, change):
    outbox, fay = request.getfixturevalue(kind), acme.key("reviewer", "Fay")
    sink = request.getfixturevalue("listener" if kind == "hook" else "smtp_server")
    received = sink.requests if kind == "hook" else sink.messages
    acme.label("send_email", reads=["drafts"])
    call = acme.reviewer.approve(tainted.send())
    CHANGES[change](acme, tainted)
    call = outbox.deliver(call)
    assert (call.state, len(received)) == ("queued", 0)
    assert (outbox.deliver(fay.approve(call)).state, len(received)) == ("succeeded", 1)
