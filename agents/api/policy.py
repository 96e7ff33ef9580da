"""The whole policy as one TOML file, for a team's CI."""

from typing import Any

from rest_framework import serializers

from agents import packs
from agents.api.base import AGENTS_AND_STAFF, Body, Endpoint, operation
from agents.api.parsing import Content, Guarded, Id, Shape
from agents.insights import policy_reports
from agents.models import Role
from agents.policy.file import NOUNS, read_policy

ADMIN = (Role.ADMIN,)


def _texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class PolicyExport(Shape):
    toml = serializers.CharField()
    version = serializers.CharField(help_text="It changes whenever `toml` does.")


class PolicyImport(Guarded):
    lookalikes = {"dry_run": "dry|preview", "if_version": "version"}

    toml = Content()
    dry_run = serializers.BooleanField(default=False, help_text="Save nothing.")
    if_version = Id(
        required=False, help_text="`version` from an export or a dry run. 409 if it has changed."
    )


class PolicyChange(Shape):
    section = serializers.ChoiceField(list(NOUNS))
    name = serializers.CharField()
    action = serializers.ChoiceField(["added", "changed", "retired"])
    summary = serializers.CharField()
    effects = _texts(help_text="What no longer holds and what holds now, in plain sentences.")
    details = _texts(help_text="A line for each field that differs.")


class ReplayedCall(Shape):
    id = serializers.CharField()
    tool = serializers.CharField()
    before = serializers.CharField(help_text="The deciding rule under the present policy.")
    after = serializers.CharField(help_text="The deciding rule under the file.")


class ReplayGroup(Shape):
    title = serializers.CharField()
    alarming = serializers.BooleanField(help_text="These were stopped, and would go through.")
    calls = ReplayedCall(many=True)
    unlisted = serializers.IntegerField()


class Replay(Shape):
    headline = serializers.CharField()
    notes = _texts()
    groups = ReplayGroup(many=True)


class PolicyImportAnswer(Shape):
    summary = serializers.CharField()
    changes = PolicyChange(many=True)
    warnings = _texts()
    replay = Replay(help_text="The recent decisions that the changes would have altered.")
    version = serializers.CharField(help_text="Of the policy that is now in force.")


class PolicyTest(Guarded):
    lookalikes = {"toml": "toml|policy|label"}

    cases = Content(help_text="A TOML file of cases.")
    toml = Content(required=False, help_text="Test the policy as if this file had been imported.")


class FailedCase(Shape):
    case = serializers.IntegerField(help_text="Its number in the file, from 1.")
    title = serializers.CharField()
    reason = serializers.CharField()


class PolicyTestAnswer(Shape):
    cases = serializers.IntegerField()
    failures = FailedCase(many=True)


class PackQuery(Shape):
    prefix = Content(required=False, help_text="What the tools' names start with. Default: NAME__")


class PackAnswer(Shape):
    toml = serializers.CharField(help_text="A policy file, with the reasons as comments.")


class Policy(Endpoint):
    @operation("export_policy", roles=ADMIN, answer=PolicyExport)
    def get(self, data: Body) -> Body:
        """Audiences, labels, standing plans and agents' settings."""
        return policy_reports.export(actor=self.actor)

    @operation("import_policy", roles=ADMIN, takes=PolicyImport, answer=PolicyImportAnswer)
    def post(self, data: Body) -> Body:
        """Import all of a file, or none of it. A mistake's problem document has its `line`."""
        file, version = read_policy(_encoded(data["toml"])), data.get("if_version", "")
        if data["dry_run"]:
            return policy_reports.dry_run(actor=self.actor, file=file, if_version=version)
        # The replay comes first, so that no call waits for it behind the import's locks.
        answer = policy_reports.dry_run(actor=self.actor, file=file)

        def apply() -> Body:
            answer.update(policy_reports.apply(actor=self.actor, file=file, if_version=version))
            return {**answer, "changes": [_without_addresses(each) for each in answer["changes"]]}

        kept = self.once(apply)
        return kept if self.replayed else answer


class TestPolicy(Endpoint):
    @operation("test_policy", roles=ADMIN, takes=PolicyTest, answer=PolicyTestAnswer)
    def post(self, data: Body) -> Body:
        """Check a table of expected decisions. Nothing is saved."""
        return policy_reports.run_cases(
            actor=self.actor,
            case_file=_encoded(data["cases"]),
            policy_file=_encoded(data["toml"]) if "toml" in data else None,
        )


class LabelPack(Endpoint):
    @operation("get_label_pack", roles=AGENTS_AND_STAFF, takes=PackQuery, answer=PackAnswer)
    def get(self, data: Body, name: str) -> Body:
        """The labels that Pratique ships for a host's or an MCP server's tools."""
        return {"toml": packs.named(name).as_toml(data.get("prefix"))}


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # the file's reader then names the line


def _without_addresses(change: Body) -> Body:
    """Return a change as it is kept for a repeated request, where erasure could not reach it."""
    return {**change, "effects": [], "details": []} if change["section"] == "audiences" else change
