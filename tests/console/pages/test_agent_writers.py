"""The console asks who writes to an agent, shows the answer, and lets an admin change it."""

import re

from agents.models import Agent, Key

NEW = {"for": "agent", "name": "helpdesk", "days": 90}


def test_a_new_agent_needs_an_answer_and_none_is_preselected(staff):
    choices = re.findall(r'<input[^>]*name="writers"[^>]*>', staff.get("keys/").html)
    assert ["checked" in each for each in choices] == [False, False]
    assert "Choose one for a new agent." in staff.post("keys/", NEW, 400).words
    assert not Agent.objects.exists()


def test_the_answer_is_shown_and_outlasts_a_second_key(staff):
    staff.post("keys/", NEW, writers="outsiders")
    staff.post("keys/", NEW, days=30)
    assert "cannot change that" in staff.post("keys/", NEW, 409, writers="user").words
    assert "Who writes to it Outsiders" in staff.get(f"keys/{Key.objects.latest('id').id}/").words
    assert "helpdesk Enabled Outsiders" in staff.get("runs/agents/").words


def test_an_admin_changes_the_answer(acme, staff):
    path = f"runs/agents/{acme.agent.actor.id}/writers"
    for writers, tainted in [("outsiders", True), ("user", False)]:
        staff.post(path, writers=writers)
        assert acme.agent.run().post("messages", author="user", text="Hi").tainted == tainted
    staff.post(path, expect=400)
