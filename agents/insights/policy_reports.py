"""Exporting, importing and testing a policy, with the answer that the API gives.

`pratique labels` prints these answers, so its output is the same with and without `--url`.
"""

from collections.abc import Iterator
from typing import Any

from agents.actors import Actor
from agents.insights.replay import cases
from agents.insights.replay.dry_run import try_policy
from agents.insights.replay.report import Report
from agents.models import Role
from agents.policy import checks, importing, stored
from agents.policy.exporting import as_written, dump_policy, version_of
from agents.policy.file import PolicyFile, read_policy
from agents.policy.importing import Preview
from agents.policy.value import Policy

Answer = dict[str, Any]


def export(*, actor: Actor) -> Answer:
    actor.require(Role.ADMIN)
    policy = stored.current(actor.tenant_id)
    return {"toml": dump_policy(policy), "version": version_of(policy)}


def dry_run(*, actor: Actor, file: PolicyFile, if_version: str = "") -> Answer:
    """Say what an import would change, in the policy and in recent decisions. Nothing is saved."""
    found = importing.preview(actor=actor, file=file, if_version=if_version)
    replay = _replay(try_policy(actor=actor, policy=file.policy))
    return {**_changes(file, found, "Would change", found.before), "replay": replay}


def apply(*, actor: Actor, file: PolicyFile, if_version: str = "") -> Answer:
    """Import a file, and say what that changed in the policy."""
    found = importing.import_policy(actor=actor, file=file, if_version=if_version)
    return _changes(file, found, "Changed", found.after)


def run_cases(*, actor: Actor | None, case_file: bytes, policy_file: bytes | None = None) -> Answer:
    """Run cases against the actor's policy, as it would be after an import of `policy_file`.

    With no actor, the file is the whole policy, and no database is needed.
    """
    policy, file = Policy(), None if policy_file is None else read_policy(policy_file)
    if actor:
        actor.require(Role.ADMIN)
        policy = (
            importing.preview(actor=actor, file=file).after
            if file
            else stored.current(actor.tenant_id)
        )
    elif file:
        checks.check(file, checks.Surroundings())
        policy = policy.updated_by(file.policy)
    parsed = cases.parse_cases(case_file)
    failures = [
        {"case": case.number, "title": case.title, "reason": reason}
        for case in parsed
        if (reason := cases.failure(case, policy))
    ]
    return {"cases": len(parsed), "failures": failures}


def _changes(file: PolicyFile, found: Preview, verb: str, in_force: Policy) -> Answer:
    return {
        "summary": "\n".join(_summary(file, found, verb)) or f"{verb} nothing.",
        "changes": [
            {**vars(each), "summary": each.summary, "details": list(each.details.values())}
            for each in found.changes
        ],
        "warnings": found.warnings,
        "version": version_of(in_force),
    }


def _summary(file: PolicyFile, found: Preview, verb: str) -> Iterator[str]:
    for section, entries in as_written(file.policy).items():
        changed = found.changed(section)
        if total := len({*entries, *changed}):
            noun = "labels" if section == "tools" else section
            names = f": {', '.join(changed)}" if changed else ""
            yield f"{verb} {len(changed)} of {total} {noun}{names}."


def _replay(report: Report) -> Answer:
    groups = [
        {
            "title": group.title,
            "alarming": group.alarming,
            "calls": [
                {
                    "id": each.call,
                    "tool": each.tool,
                    "before": each.before.rule,
                    "after": each.after.rule,
                }
                for each in group.listed
            ],
            "unlisted": group.unlisted,
        }
        for group in report.groups
    ]
    return {"headline": report.headline, "notes": list(report.notes()), "groups": groups}
