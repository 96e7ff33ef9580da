"""Who may do what: every route, with a request that works for those who may make it.

A {name} is an id from world.py. A route can have several rows, one for each thing that it does.
A method with no row must be refused. The tests of bad input spoil these same requests.
"""

from django.conf import settings

from agents.text import digest
from tests.contract.sending import API, Request
from tests.contract.world import HOOK, PAGE, PINNED, READ, READER_SCHEMA, ROLES, SAID, STAFF
from tests.support.cast import MAIL
from tests.support.tools import condition, rows

AGENT, REVIEWER, ADMIN, SECURITY = ((role,) for role in ROLES)
APP = ("app",)
SIGNED_IN, ANYONE = ("signed in",), ("anyone",)


def _rows(prefix):
    def get(path, who, query=None, **more):
        return Request("GET", prefix + path, who, query=query or {}, **more)

    def post(path, who, body=None, **more):
        return Request("POST", prefix + path, who, body or {}, **more)

    return get, post


WHY = {"reason": "Checked.", "evidence": "The log."}
MENDED = {**WHY, "until": "2020-01-01T00:00:00Z"}
PIECE = {"text": "Hello.", "uri": PAGE}
CALL = {"tool": "send_email", "arguments": MAIL, "support": ["{record}"], "content": {"a": "b"}}
TOOL = {"name": "new", "parameters": {"type": "object"}, "suggested_label": {"source": True}}
TURN = {"tools": [TOOL], "reports": [{"kind": "paste", "marks": ["a"], **PIECE}], "find": ["a"]}
PREFERENCE = {"source": "{message}", "passage": SAID, "attribute": "tone", "value": "dry"}
TARGETS = [{kind: f"{{{kind}}}"} for kind in ("record", "source", "run")]

get, post = _rows(API)
CASES = 'cases = [{ tool = "send_email", expect = "allow" }]'
GRANTING = {"verdict": "approve", "version": 1, "grant": {"arguments": {}, "uses": 2}}

KEYED = [
    post("/tools", AGENT, {"tools": [TOOL]}),
    post("/render", ROLES, {"markdown": "*Hello*"}),
    get("/policy", ADMIN),
    post("/policy", ADMIN, {"toml": "[tools.new]"}),
    post("/policy/test", ADMIN, {"cases": CASES}),
    get("/packs/git", (*AGENT, *STAFF)),
    get("/agents", STAFF),
    post("/agents/{agent}/mode", ADMIN, {"observe_mode": True}),
    # Runs
    post("/runs", AGENT, {"user": "user-1", "parent": "{run}", "plan_values": {}}),
    post("/runs", AGENT, {"user": "user-1", "continues": "{run}"}),
    post("/runs", AGENT, {"user": "user-2", "rebuilds": "{paused}"}),
    get("/runs/{run}", ROLES),
    get("/runs/{run}/tools", AGENT),
    post("/runs/{run}/end", AGENT + ADMIN + SECURITY),
    post("/runs/{run}/messages", AGENT, {"author": "user", "text": "Hi.", "pasted": ["Hi"]}),
    post("/runs/{run}/content", AGENT, {"kind": "paste", "items": [PIECE]}),
    post("/runs/{run}/turn", AGENT, TURN),
    post("/turns", AGENT, {**TURN, "thread": {"user": "user-1", "request": "a", "name": "b"}}),
    post("/runs/{run}/marks", AGENT, {"set": [{"key": "a", "value": "b"}], "find": ["a"]}),
    post("/runs/{run}/calls", AGENT, CALL),
    post("/runs/{run}/calls/batch", AGENT, {"calls": [CALL]}),
    # Plans and readers
    get("/runs/{clean}/plans", ROLES),
    post("/runs/{clean}/plans", AGENT, {"tool": "send_email", "arguments": PINNED}),
    post("/runs/{clean}/readers", AGENT, {"schema": READER_SCHEMA}),
    post("/runs/{reader}/answer", AGENT, {"value": {"note": "Hello."}}),
    post("/runs/{planner}/resolve", AGENT, {"value": "{handle}"}),
    get("/standing-plans", STAFF),
    post(
        "/standing-plans",
        ADMIN,
        {"name": "a", "tool": "send_email", "arguments": PINNED, "agent": "agent"},
    ),
    post("/standing-plans/{plan}/retire", ADMIN + SECURITY),
    # Calls
    get("/calls", ROLES),
    get("/calls", ROLES, {"run": "{run}"}),
    get("/calls/{queued}", ROLES),
    post("/calls/{dispatched}/preview", AGENT, {"version": 1, "outcome": "shown", "text": "a"}),
    post("/calls/{approved}/claim", AGENT, {"content_digests": {}}),
    post("/calls/{dispatched}/result", AGENT, {"output": "a", "results": [PIECE]}),
    post(
        "/calls/{queued}/review",
        REVIEWER,
        {"verdict": "approve", "version": 1, "arguments": MAIL, "user": "user-1"},
    ),
    post("/calls/{queued}/report", REVIEWER, {"version": 1, "reason": "a", "suspect": "{source}"}),
    post("/calls/{queued}/cancel", AGENT + REVIEWER + SECURITY),
    post("/calls/{cancelled}/rerequest", AGENT + REVIEWER),
    post("/calls/{unknown}/settle", REVIEWER + SECURITY, {"outcome": "failed", "evidence": "a"}),
    get("/calls/{queued}/triage", STAFF),
    post("/calls/{queued}/reserve", REVIEWER),
    post("/calls/{queued}/unreserve", REVIEWER),
    get("/events", AGENT + APP),
    # A user's own call
    get("/approvals", APP, {"user": "user-1"}),
    get("/calls/{users}", AGENT + SECURITY),
    post("/calls/{users}/review", APP, {"user": "user-1", "verdict": "approve", "version": 1}),
    post("/calls/{users}/link", APP, {"user": "user-1", "seconds": 60}),
    # Grants
    get("/calls/{queued}/grant", REVIEWER),
    post("/calls/{users}/review", APP, {**GRANTING, "user": "user-1"}),
    get("/grants", STAFF + APP, {"user": "user-1"}),
    post("/grants/{grant}/revoke", STAFF, {"user": "user-1"}, refusals=(403, 404)),
    post(
        "/grants/{users_grant}/revoke",
        APP + SECURITY,
        {"user": "user-1"},
        refusals=(403, 404),
    ),
    get("/audit", SECURITY),
    # Memory
    get("/attributes", ROLES),
    *(
        post("/runs/{run}/memories", AGENT, proposal)
        for proposal in [
            {"kind": "observation", "source": "{source}", "passage": READ},
            {"kind": "preference", **PREFERENCE, "scope": {"a": "b"}, "conditions": {"a": 1}},
            {"kind": "outcome", "call": "{finished}"},
            {"kind": "summary", "claims": [{"text": "Prices.", "parents": ["{record}"]}]},
            {"kind": "procedure", "text": "Do it.", "parents": ["{record}"]},
            {"kind": "observation", "passage": READ, "supersedes": "{record}"},
        ]
    ),
    post("/runs/{run}/recall", AGENT, {"query": "pumps"}),
    post("/runs/{run}/recall", AGENT, {"ids": ["{record}"]}),
    get("/runs/{clean}/confirmations", AGENT),
    post("/runs/{clean}/confirmations/{held}", AGENT, {"confirmed": True}),
    post("/runs/{clean}/disputes/{dispute}/settle", AGENT, {"keep": "{disputed}"}),
    post("/runs/{clean}/memories/{record}/forget", AGENT),
    get("/memories", APP, {"user": "user-1"}),
    post("/memories/{held}/confirm", APP, {"user": "user-1", "change": "store"}),
    post("/memories/{held}/decline", APP, {"user": "user-1"}),
    post("/memories/{record}/correct", APP, {"user": "user-1", "text": "I live in Bonn."}),
    post("/memories/{record}/forget", APP, {"user": "user-1"}),
    post("/memories/{held}/review", REVIEWER, {"verdict": "approve", "evidence": "By phone."}),
    post("/memories/{procedure}/review", ADMIN, {"verdict": "approve"}),
    post("/disputes/{dispute}/settle", REVIEWER, {"keep": "{disputed}", "evidence": "By phone."}),
    post("/runs/{run}/snapshots", AGENT, {"state": {"step": 1}}),
    post("/runs/{clean}/restore", AGENT, {"snapshot": "{snapshot}"}),
    post("/runs/{rebuilt}/material", AGENT, {"snapshot": "{old_snapshot}"}),
    get("/runs/{run}/blots", AGENT),
    get("/snapshots", AGENT, {"run": "{run}"}),
    # Incidents
    get("/sources", SECURITY, {"uri": PAGE}),
    get("/sources/revisions", SECURITY, {"uri": PAGE}),
    get("/quarantines", STAFF),
    *(post("/quarantines", SECURITY, {**target, "reason": "Bad."}) for target in TARGETS),
    post("/quarantines", SECURITY, {"uri": PAGE, "reason": "Bad."}),
    *(post("/quarantines/preview", SECURITY, target) for target in TARGETS),
    post("/quarantines/preview", SECURITY, {"origin": "https://shop.test"}),
    get("/quarantines/policy", STAFF),
    post("/quarantines/policy", ADMIN, {"second_person": True}),
    get("/quarantines/{case}", STAFF),
    post("/quarantines/{case}/release", SECURITY, WHY),
    post("/quarantines/{case}/confirm", SECURITY, WHY),
    post("/quarantines/{case}/revalidate", SECURITY, {**WHY, "records": ["{follower}"]}),
    post("/quarantines/{uri_case}/lift", SECURITY, MENDED),
    get("/quarantines/{case}/impact", SECURITY),
    get("/quarantines/{case}/impact/records", SECURITY),
    get("/quarantines/{case}/graph", SECURITY),
    get("/quarantines/{case}/report", SECURITY),
    post("/quarantines/{case}/effects/{effect}", SECURITY, {"outcome": "stands", "evidence": "a"}),
    post("/quarantines/{case}/effects/{effect}/ask", SECURITY, status=409),  # it has no webhook
    *(post("/erasures", SECURITY, {**target, "reason": "Asked."}) for target in TARGETS[:2]),
    get("/erasures/{erasure}", SECURITY),
    *(post("/erasures/preview", SECURITY, target) for target in TARGETS[:2]),
    get("/retention", ADMIN + SECURITY),
    post("/retention", SECURITY, {"run_days": 30, "record_days": None}),
]

LABEL = {"version": 1, "sink_risk": "high", "when_tainted": "review", "executor": "harness"}
LABEL |= {"approvals": 1, "deadline_seconds": 60, "approval_seconds": 60, "timeout_seconds": 60}
ANSWERS = {"tool": "new", "new-sink_risk": "low", "new-source": "yes", "new-private": "no"}
CONNECTOR = {**HOOK, "name": "other", "timeout_seconds": 10}
SMTP = {"name": "mail", "sender": "a@example.com", "host": "smtp.example.test", "security": "tls"}
RULES = rows("arguments", condition("to", "equals", "lead@example.com"))
CHANNEL = {"connector": "hook", "group": "{group}", "topics": "calls", "recipients": ""}
RECORD = {"kind": "record", "value": "{record}"}

get, post = _rows("/t/{tenant}/")
PAGES = [
    get("", STAFF),
    get("counts", STAFF),
    # The queue
    get("queue/", STAFF),
    get("queue/", STAFF, {"run": "{run}"}),
    post("queue/", REVIEWER, {"call": "{queued}:1", "reason": "No."}),
    get("queue/{queued}/", STAFF),
    post("queue/{queued}/", REVIEWER, {"action": "approve", "version": 1}),
    post("queue/{queued}/", REVIEWER, {"action": "reject", "version": 1, "reason": "No."}),
    post("queue/{queued}/", REVIEWER + SECURITY, {"action": "cancel"}),
    post("queue/{cancelled}/", REVIEWER, {"action": "rerequest"}),
    post("queue/{unknown}/", REVIEWER + SECURITY, {"action": "settle", "outcome": "failed", **WHY}),
    post("queue/{unknown}/", REVIEWER + SECURITY, {"action": "ask"}, status=409),
    *(
        post("queue/{queued}/", REVIEWER, {"action": action})
        for action in ("reserve", "take_over", "unreserve")
    ),
    post("queue/{queued}/", ADMIN, {"action": "reroute", "group": "{group}"}),
    get("queue/{queued}/watch", STAFF),
    get("queue/{queued}/edit/", REVIEWER),
    post("queue/{queued}/edit/", REVIEWER, {"version": 1}),
    post("queue/{queued}/image", STAFF, {"image": digest("https://images.test/a.png")}),
    get("queue/images/unsigned", (), status=403),  # a real link is for the one who asked for it
    get("queue/memories/", STAFF),
    get("queue/procedures/", STAFF),
    get("queue/disputes/", STAFF),
    get("queue/disputes/{dispute}/", STAFF),
    post("queue/disputes/{dispute}/", REVIEWER, {"keep": "{disputed}", "parties": 2, **WHY}),
    # Runs
    get("runs/", STAFF),
    get("runs/{run}/", STAFF),
    post("runs/{run}/end", ADMIN + SECURITY),
    get("runs/sources/{source}/", STAFF),
    get("runs/agents/", STAFF, {"id": "{agent}"}),
    post("runs/agents/{agent}/switch", ADMIN + SECURITY),
    post("runs/agents/{agent}/mode", ADMIN, {"observe": "on"}),
    post("runs/agents/{agent}/attendance", ADMIN, {"unattended": "on"}),
    post("runs/agents/{agent}/writers", ADMIN, {"writers": "outsiders"}),
    get("runs/users/", STAFF, {"id": "{user}"}),
    post("runs/users/{user}/switch", ADMIN + SECURITY),
    # Memory
    get("memory/", STAFF),
    get("memory/", STAFF, {"origin": "{run}"}),
    get("memory/log/", STAFF),
    get("memory/records/{record}/", STAFF),
    post("memory/records/{held}/", REVIEWER, {"verdict": "approve", "evidence": "By phone."}),
    post("memory/records/{procedure}/", ADMIN, {"verdict": "approve"}),
    get("memory/procedure/", STAFF),
    post("memory/procedure/", STAFF, {"user": "user-1", "text": "Do it."}),
    get("memory/records/{procedure_in_use}/revise/", STAFF),
    post("memory/records/{procedure_in_use}/revise/", STAFF, {"text": "Do it twice."}),
    get("memory/imports/", STAFF),
    post("memory/imports/", ADMIN, {"file": b"text\nMilk\n", "user": "ann"}),
    get("memory/imports/{import}/", STAFF),
    post("memory/imports/{import}/confirm", ADMIN),
    post("memory/imports/{import}/stop", ADMIN + SECURITY),
    get("memory/attributes/", STAFF),
    post("memory/attributes/", ADMIN, {"name": "tone", "risk": "low", "values": "warm"}),
    post("memory/attributes/unlist", ADMIN, {"name": "tone"}),
    get("memory/namespaces/", STAFF),
    post("memory/namespaces/", ADMIN, {"name": "sales"}),
    get("memory/namespaces/{namespace}/", STAFF),
    post("memory/namespaces/{namespace}/", ADMIN, {"agent": "{agent}", "access": "read"}),
    get("memory/agents/", STAFF),
    post("memory/agents/", ADMIN, {"agent": "{agent}", "kinds": "outcome"}),
    # Incidents
    get("incidents/", STAFF),
    get("incidents/sources/", SECURITY, {"uri": PAGE}),
    get("incidents/new/", SECURITY, RECORD),
    get("incidents/new/", SECURITY, {"kind": "uri", "value": PAGE}),
    post("incidents/new/", SECURITY, {"reason": "Bad."}, query=RECORD),
    get("incidents/report/{queued}/", REVIEWER),
    post("incidents/report/{queued}/", REVIEWER, {"version": 1, "suspect": "{source}", **WHY}),
    get("incidents/erase/", SECURITY, RECORD),
    get("incidents/erase/{erasure}/", SECURITY),
    post("incidents/erase/", SECURITY, {"reason": "Asked.", "understood": "on"}, query=RECORD),
    get("incidents/policies/", ADMIN + SECURITY),
    post("incidents/policies/", ADMIN, {"save": "release", "required": "on"}),
    post("incidents/policies/", SECURITY, {"save": "retention", "run_days": 30}),
    get("incidents/{case}/", STAFF),
    get("incidents/{case}/progress", SECURITY),
    post("incidents/{case}/report", SECURITY),
    get("incidents/{case}/release/", SECURITY),
    post("incidents/{case}/release/", SECURITY, WHY),
    get("incidents/{uri_case}/lift/", SECURITY),
    post("incidents/{uri_case}/lift/", SECURITY, MENDED),
    get("incidents/{case}/confirm/", SECURITY),
    post("incidents/{case}/confirm/", SECURITY, WHY),
    get("incidents/{case}/effects/{effect}/", SECURITY),
    post("incidents/{case}/effects/{effect}/", SECURITY, {"outcome": "stands", "evidence": "a"}),
    get("incidents/{case}/impact/records/", SECURITY),
    post("incidents/{case}/impact/records/", SECURITY, {**WHY, "records": "{follower}"}),
    # Tools
    get("tools/", STAFF),
    get("tools/tool/calculate/", STAFF),
    post("tools/tool/calculate/", ADMIN, LABEL),
    get("tools/unlabelled/", ADMIN),
    post("tools/unlabelled/", ADMIN, ANSWERS),
    get("tools/file/", STAFF),
    post("tools/file/", ADMIN, {"file": b"[tools.new]\nsource = true\n"}),
    post("tools/file/", ADMIN, {"labels": "[tools.new]\nsource = true\n"}),
    get("tools/file/labels.toml", STAFF),
    post("tools/file/test", ADMIN, {"file": CASES.encode()}),
    get("tools/tool/calculate/try/", STAFF),
    post("tools/tool/calculate/try/", STAFF),
    get("tools/audiences/", STAFF),
    get("tools/audiences/new/", ADMIN),
    post("tools/audiences/new/", ADMIN, {"name": "new", "members": "a@example.com"}),
    get("tools/audiences/named/{audience}/", ADMIN),
    post("tools/audiences/named/{audience}/", ADMIN, {"members": "b@example.com"}),
    post("tools/audiences/named/{audience}/delete", ADMIN),
    get("tools/stores/", STAFF),
    get("tools/stores/drafts/", STAFF),
    post("tools/stores/drafts/emptied", ADMIN),
    get("tools/grants/", STAFF),
    post("tools/grants/{users_grant}/revoke", SECURITY, refusals=(404,)),
    get("tools/plans/", STAFF),
    get("tools/plans/new/", ADMIN),
    post(
        "tools/plans/new/",
        ADMIN,
        {"name": "a", "tool": "send_email", "uses": 1, **RULES},
    ),
    get("tools/plans/{plan}/", STAFF),
    post("tools/plans/{plan}/retire", ADMIN + SECURITY),
    get("tools/connectors/", ADMIN),
    get("tools/connectors/new/webhook/", ADMIN),
    post("tools/connectors/new/webhook/", ADMIN, CONNECTOR),
    post("tools/connectors/new/smtp/", ADMIN, {**SMTP, "timeout_seconds": 10}),
    get("tools/connectors/{connector}/", ADMIN),
    post("tools/connectors/{connector}/", ADMIN, CONNECTOR),
    post("tools/connectors/{connector}/test", ADMIN),
    post("tools/connectors/{connector}/delete", ADMIN),
    get("budgets/", STAFF),
    get("budgets/crm_lookup/1/", STAFF),
    get("insights/", STAFF),
    # Keys and people. To a reviewer, only their own keys exist.
    get("keys/", STAFF),
    post("keys/", ADMIN, {"for": "agent", "name": "new", "days": 30, "writers": "user"}),
    post("keys/", ADMIN, {"for": "app", "name": "new", "days": 30, "user": "user-1"}),
    post("keys/", REVIEWER, {"for": "me", "role": "reviewer", "days": 30}, refusals=(400,)),
    get("keys/{key}/", ADMIN + SECURITY, refusals=(404,)),
    post("keys/{key}/", ADMIN, {"hours": 0}, refusals=(403, 404)),
    post("keys/{key}/revoke", ADMIN, refusals=(403, 404)),
    post("keys/{reviewers_key}/", REVIEWER, {"hours": 0}, refusals=(403, 409)),
    post("keys/{reviewers_key}/revoke", REVIEWER + ADMIN),
    get("people/", ADMIN + SECURITY),
    post("people/", ADMIN, {"name": "Kim", "roles": "reviewer"}),
    get("people/{member}/", ADMIN + SECURITY),
    post("people/{member}/", ADMIN, {"roles": "admin"}),
    post("people/{member}/invite", ADMIN),
    get("people/groups/", ADMIN + SECURITY),
    get("people/groups/new/", ADMIN),
    post("people/groups/new/", ADMIN, {"name": "legal", "members": "{member}"}),
    get("people/groups/{group}/", ADMIN),
    post("people/groups/{group}/", ADMIN, {"name": "legal", "members": "{member}"}),
    post("people/groups/{group}/delete", ADMIN, {"group": "all"}),
    get("people/notifications/", ADMIN),
    get("people/notifications/new/", ADMIN),
    post("people/notifications/new/", ADMIN, CHANNEL),
    get("people/notifications/{channel}/", ADMIN),
    post("people/notifications/{channel}/", ADMIN, CHANNEL),
    post("people/notifications/{channel}/test", ADMIN),
    post("people/notifications/{channel}/delete", ADMIN),
    get("restore/", ADMIN + SECURITY),
    post("restore/", ADMIN, {"reason": "Checked."}, status=409),  # a call is still in doubt
    get("restore/changes/", ADMIN + SECURITY),
    post("restore/decide", ADMIN, {"call": "{queued}", "sent": "no"}),
    get("audit/export", SECURITY),
    get("audit/", ADMIN + SECURITY),
    get("audit/", ADMIN + SECURITY, {"subject": "{queued}"}),
]

PASSWORDS = {"password1": "a new long phrase", "password2": "a new long phrase"}

get, post = _rows("")
OUTSIDE_TENANTS = [
    get("/healthz", ANYONE),
    get("/readyz", ANYONE, status=503 if settings.REDIS_URL else 200),  # sockets are blocked
    get("/api/docs", ANYONE),
    get("/api/v1/openapi.json", ANYONE),
    get("/api/nothing", ANYONE, status=404),
    post("/api/nothing", ANYONE, status=404),
    get("/", SIGNED_IN),
    get("/join/{invitation}", ANYONE),
    post("/join/{invitation}", ANYONE, {"username": "kim", **PASSWORDS}),
    get("/approve", ANYONE, {"token": "{link}"}),
    post("/approve", ANYONE, {"action": "approve"}, query={"token": "{link}"}),
    get("/approve", ANYONE, {"token": "{link}a"}, status=404),
    post("/approve", ANYONE, {"action": "approve"}, query={"token": "{link}a"}, status=404),
    get("/approve/grants", ANYONE, {"token": "{link}"}, status=404),  # it has its own token
    post("/approve/grants", ANYONE, {"revoke": "a"}, query={"token": "{link}"}, status=404),
    get("/metrics", ANYONE, status=404),  # off until it is given a token
    get("/accounts/sso/login/", ANYONE, status=404),  # off until a provider is configured
    get("/accounts/sso/callback/", ANYONE, status=404),
    get("/accounts/login/", ANYONE),
    post("/accounts/login/", ANYONE, {"login": "kim", "password": "wrong"}),
    get("/accounts/logout/", ANYONE),
    post("/accounts/logout/", ANYONE),
    get("/accounts/inactive/", ANYONE),
    get("/accounts/reauthenticate/", SIGNED_IN),
    post("/accounts/reauthenticate/", SIGNED_IN, {"password": "wrong"}),
    get("/accounts/password/change/", SIGNED_IN),
    post("/accounts/password/change/", SIGNED_IN, {"oldpassword": "wrong", **PASSWORDS}),
    # Second factors. The signed-in person has none yet.
    get("/accounts/security/", SIGNED_IN),
    get("/accounts/security/authenticate/", ANYONE),
    post("/accounts/security/authenticate/", ANYONE, {"code": "1"}),
    get("/accounts/security/reauthenticate/", SIGNED_IN),
    get("/accounts/security/totp/activate/", SIGNED_IN),
    post("/accounts/security/totp/activate/", SIGNED_IN, {"code": "1"}),
    post("/accounts/security/totp/deactivate/", SIGNED_IN, status=404),
    get("/accounts/security/recovery-codes/", SIGNED_IN, status=404),
    get("/accounts/security/recovery-codes/download/", SIGNED_IN, status=404),
    post("/accounts/security/recovery-codes/generate/", SIGNED_IN),
    get("/accounts/security/webauthn/", ANYONE),  # only a redirect
    post("/accounts/security/webauthn/add/", SIGNED_IN, {"credential": "{}"}),
    get("/accounts/security/webauthn/reauthenticate/", SIGNED_IN),
    post("/accounts/security/webauthn/keys/1/remove/", SIGNED_IN),
    post("/accounts/security/webauthn/keys/1/edit/", SIGNED_IN, {"name": "a"}),
    post("/accounts/security/webauthn/login/", ANYONE, {"credential": "{}"}),
]

IN_TENANT = KEYED + PAGES
TABLE = IN_TENANT + OUTSIDE_TENANTS
