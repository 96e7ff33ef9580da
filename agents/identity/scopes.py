"""The parts of the API that a key can be limited to. Its role still applies within them.

An operation that no scope lists is closed to every scoped key, so a new route widens none.
"""

from collections.abc import Iterable

from agents.errors import Forbidden, Invalid
from agents.models import Role


class Scope:
    def __init__(
        self,
        summary: str,
        *operations: str,
        agents: bool = False,
        apps: bool = False,
        people: bool = False,
    ):
        self.summary, self.for_people = summary, people
        self.for_role = {Role.AGENT.value: agents, Role.APP.value: apps}
        self.operations = frozenset(" ".join(operations).split())


# A key that can act in a run can always say what the run has read. Otherwise it would stay clean.
_RUN = "start_run get_run end_run report_message report_content report_result mark_run"

SCOPES = {
    "calls": Scope(
        "runs, tool calls, plans and readers",
        _RUN,
        "register_tools list_run_tools propose_call propose_calls list_calls get_call claim_call",
        "preview_call cancel_call rerequest_call list_events declare_plan list_plans",
        "start_reader answer_planner resolve_handles get_label_pack begin_turn begin_thread_turn",
        agents=True,
    ),
    "memory": Scope(
        "runs, remembering, recall and snapshots",
        _RUN,
        "propose_memory recall list_attributes list_confirmations confirm_memory forget_memory",
        "settle_dispute_as_user save_snapshot list_snapshots restore_snapshot take_material",
        "list_blots",
        agents=True,
    ),
    "approvals": Scope(
        "users' waiting calls, verdicts, links and grants",
        "list_events list_approvals review_call link_call list_grants revoke_grant",
        apps=True,
    ),
    "memories": Scope(
        "listing, confirming, correcting and forgetting users' memories",
        "list_users_memories confirm_users_memory decline_users_memory correct_users_memory",
        "forget_users_memory",
        apps=True,
    ),
    "review": Scope(
        "deciding calls, records and disputes",
        "get_run list_plans list_calls get_call review_call cancel_call rerequest_call",
        "settle_call report_call review_memory settle_dispute",
        "get_triage reserve_call unreserve_call get_grant_offer list_grants revoke_grant",
        people=True,
    ),
    "incidents": Scope(
        "quarantines and their impact",
        "get_run end_run list_calls get_call cancel_call settle_call find_sources list_revisions",
        "preview_quarantine open_quarantine list_quarantines get_quarantine export_quarantine",
        "release_quarantine confirm_quarantine revalidate_memories get_quarantine_policy",
        "get_impact list_impact get_impact_graph reconcile_effect reconcile_effect_by_asking",
        "list_snapshots lift_quarantine list_grants revoke_grant",
        people=True,
    ),
    "erasure": Scope(
        "erasure and retention",
        "preview_erasure get_erasure erase get_retention set_retention",
        people=True,
    ),
    "settings": Scope(
        "agents' modes, plans and the release policy",
        "list_agents set_agent_mode list_standing_plans create_standing_plan retire_standing_plan",
        "get_quarantine_policy set_quarantine_policy list_attributes",
        people=True,
    ),
    "policy": Scope(
        "exporting, importing and testing the policy file",
        "export_policy import_policy test_policy get_label_pack",
        people=True,
    ),
    "audit": Scope("exporting the audit log", "export_audit", people=True),
    "render": Scope("rendering markdown safely", "render", agents=True, people=True),
}


def offered(role: str) -> list[str]:
    return [name for name, scope in SCOPES.items() if scope.for_role.get(role, scope.for_people)]


def checked(names: Iterable[str], role: str) -> list[str]:
    wanted, known = set(names), offered(role)
    if not wanted <= set(known):
        raise Invalid(f"The scopes of a key with the {role} role are {', '.join(known)}.")
    return [name for name in known if name in wanted]


def require(held: list[str], operation: str) -> None:
    """Refuse an operation outside the key's scopes. A key with none is limited only by role."""
    if held and not any(operation in SCOPES[name].operations for name in held if name in SCOPES):
        raise Forbidden(
            f"This key's scopes ({', '.join(held)}) do not include {operation}.",
            code="out_of_scope",
        )
