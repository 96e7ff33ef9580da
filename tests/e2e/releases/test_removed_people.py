"""Release 0.1.0 left people their keys, invitations and groups when they lost a role."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.releases.make import ENVIRONMENT

# `reviewer` is removed. `second` was removed and came back. `security` has lost nothing.
AS_IT_LEFT_THEM = """
UPDATE agents_member
    SET invitation_digest = name, invitation_expires_at = datetime('now', '+2 days')
    WHERE person_id IS NULL;
UPDATE agents_member SET roles = '[]' WHERE name = 'reviewer';
UPDATE agents_key SET created_at = datetime('now', '-2 hours');
INSERT INTO agents_auditevent
    (tenant_id, created_at, actor_kind, actor_id, actor_name, action, subject, detail)
    SELECT tenant_id, datetime('now', '-1 hour'), 'operator', '', 'command line',
        'member.roles_changed', id, '{"before": ["reviewer"], "after": []}'
    FROM agents_member WHERE name = 'second';
INSERT INTO agents_key (id, tenant_id, created_at, role, member_id, digest, hint, scopes)
    SELECT 'key_since', tenant_id, datetime('now'), 'reviewer', id, 'since', 'since', '[]'
    FROM agents_member WHERE name = 'second';
INSERT INTO agents_reviewgroup (id, tenant_id, created_at, name)
    SELECT 'grp_1', id, created_at, 'Finance' FROM agents_tenant WHERE slug = 'acme';
INSERT INTO agents_seat (group_id, member_id)
    SELECT 'grp_1', id FROM agents_member WHERE name IN ('reviewer', 'second');
INSERT INTO agents_reservation (call_id, member_id, until)
    SELECT (SELECT max(id) FROM agents_call), id, datetime('now', '+1 hour')
    FROM agents_member WHERE name = 'reviewer';
"""


@pytest.mark.parametrize("kept_as", ["database", pytest.param("backup", marks=pytest.mark.slow)])
def test_the_upgrade_ends_what_people_kept_of_a_lost_role(make_stack, tmp_path, kept_as):
    stack = make_stack(serve=False, migrated=False, env=ENVIRONMENT)
    stack.env.pop("DATABASE_URL", None)
    stack.home.mkdir()
    released = Path(__file__).with_name("0.1.0") / "pratique.sqlite3.gz"
    (stack.home / "pratique.sqlite3").write_bytes(gzip.decompress(released.read_bytes()))
    with closing(sqlite3.connect(stack.home / "pratique.sqlite3")) as database:
        database.executescript(AS_IT_LEFT_THEM)
    if kept_as == "backup":
        stack.cli("backup", tmp_path / "backup.gz")
        stack = make_stack(serve=False, migrated=False, env=ENVIRONMENT)
        stack.cli("restore", tmp_path / "backup.gz")
    assert "intact" in stack.cli("audit", "verify").stdout
    left = stack.python("""
        import json
        from agents.models import AuditEvent, Key, Member, Reservation, Seat
        print(json.dumps({
            "keys": sorted([key.holder.name, key.live] for key in Key.objects.exclude(member=None)),
            "revocations": AuditEvent.objects.filter(action="key.revoked").count(),
            "invited": [member.name for member in Member.objects.exclude(invitation_digest="")],
            "seated": [seat.member.name for seat in Seat.objects.all()],
            "reservations": Reservation.objects.count(),
        }))
    """)
    assert json.loads(left) == {
        "keys": [["reviewer", False], ["second", False], ["second", True], ["security", True]],
        "revocations": 2,
        "invited": ["security"] if kept_as == "database" else [],  # a restore voids them all
        "seated": ["second"],
        "reservations": 0,
    }
