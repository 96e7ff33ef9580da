"""Plans: a run's own, and an admin's standing ones."""

from rest_framework import serializers

from agents import access, limits
from agents.api.base import (
    AGENTS_AND_STAFF,
    Body,
    Endpoint,
    Page,
    PageQuery,
    operation,
    page,
    shaped,
)
from agents.api.parsing import Id, Object, Shape
from agents.api.runs import AGENT, Decided, RunEndpoint, decided
from agents.gate.conditions import blanks_in
from agents.gate.grammar import TESTS
from agents.models import STAFF_ROLES, Plan, Role, StandingPlan
from agents.plans import declaring, standing, using
from agents.runs.ancestry import ancestors
from agents.tools import registry

_RULES = (
    "A table of tests for each argument, such as {equals: V} or {above: 0, max: 50}. The tests are "
    f"{', '.join(TESTS)}."
)


class Terms(Shape):
    tool = Id()
    arguments = Object(help_text=_RULES)
    uses = serializers.IntegerField(min_value=1, max_value=limits.PLAN_USES, default=1)


class NewPlan(Terms):
    seconds = serializers.IntegerField(
        min_value=1, max_value=limits.MAX_PLAN_SECONDS, default=limits.PLAN_SECONDS
    )


class PlanAnswer(Terms):
    id = serializers.CharField()
    run = serializers.CharField()
    standing = serializers.CharField(allow_null=True, help_text="The standing plan it fills in.")
    used = serializers.IntegerField()
    expires_at = serializers.DateTimeField(allow_null=True)


class Declared(Decided):
    plan = PlanAnswer(allow_null=True)


class PlanPage(Page):
    plans = PlanAnswer(many=True)


class NewStandingPlan(Terms):
    name = Id()
    agent = Id(default=None, allow_null=True, help_text="By name. Without one, every agent.")
    expires_at = serializers.DateTimeField(default=None, allow_null=True)  # the year 9999 too


class StandingAnswer(NewStandingPlan):
    id = serializers.CharField()
    values = serializers.ListField(
        child=serializers.CharField(), help_text="The `plan_values` that a run needs for it."
    )
    live = serializers.BooleanField(help_text="Neither retired nor expired.")


class StandingPage(Page):
    standing_plans = StandingAnswer(many=True)


class Planning(Endpoint):
    def rules(self, plan: Plan | StandingPlan) -> Body:
        """Return the plan's rules, with secret arguments masked if the actor is staff."""
        if not self.actor.is_staff:
            return dict(plan.arguments)
        return using.shown(plan.arguments, registry.tool_named(plan.tenant_id, plan.tool).label)

    def plan_answer(self, plan: Plan) -> Body:
        return shaped(PlanAnswer, plan, arguments=self.rules(plan))

    def standing_answer(self, id: str) -> Body:
        plan = access.one(access.in_tenant(StandingPlan, self.actor), id)
        agent, values = plan.agent and plan.agent.name, blanks_in(plan.arguments)
        return shaped(StandingAnswer, plan, arguments=self.rules(plan), agent=agent, values=values)


class RunPlans(Planning, RunEndpoint):
    @operation("declare_plan", roles=AGENT, takes=NewPlan, answer=Declared)
    def post(self, data: Body, id: str) -> Body:
        """Say, while the run is clean, what a later call will be. One that fits needs no review."""
        run = self.run(id)

        def declare() -> Body:
            verdict, plan = declaring.declare(actor=self.actor, run=run, **data)
            return {**decided(verdict), "plan": plan and plan.id}

        outcome = self.once(declare, keep=lambda outcome: bool(outcome["plan"]))
        plan = outcome["plan"] and self.plan_answer(Plan.objects.get(id=outcome["plan"]))
        return {**outcome, "plan": plan}

    @operation("list_plans", roles=AGENTS_AND_STAFF, takes=PageQuery, answer=PlanPage)
    def get(self, data: Body, id: str) -> Body:
        """The run's plans and those it inherits. A standing one is listed from its first use."""
        # Grants are left out: they can pin the text of a handle, or of a user's own call.
        rows = Plan.objects.filter(run__in=list(ancestors(self.run(id))), grantor="")
        plans, cursor = page(rows, data)
        return {"plans": [self.plan_answer(plan) for plan in plans], "next": cursor}


class StandingPlans(Planning):
    @operation(
        "create_standing_plan",
        roles=(Role.ADMIN,),
        takes=NewStandingPlan,
        answer=StandingAnswer,
        status=201,
    )
    def post(self, data: Body) -> Body:
        """A value, list or bound written "{{name}}" is filled from each run's `plan_values`."""
        outcome = self.once(lambda: {"plan": standing.create(actor=self.actor, **data).id})
        return self.standing_answer(outcome["plan"])

    @operation("list_standing_plans", roles=STAFF_ROLES, takes=PageQuery, answer=StandingPage)
    def get(self, data: Body) -> Body:
        plans, cursor = page(access.in_tenant(StandingPlan, self.actor).only("id"), data)
        return {"standing_plans": [self.standing_answer(each.id) for each in plans], "next": cursor}


class RetirePlan(Planning):
    @operation("retire_standing_plan", roles=(Role.ADMIN, Role.SECURITY), answer=StandingAnswer)
    def post(self, data: Body, id: str) -> Body:
        """It lets nothing more through, even in runs that have begun."""
        plan = access.one(access.in_tenant(StandingPlan, self.actor), id)
        self.once(lambda: standing.retire(actor=self.actor, plan=plan))
        return self.standing_answer(id)
