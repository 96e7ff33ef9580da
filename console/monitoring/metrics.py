"""Prometheus metrics. No process counts anything, so each one gives the whole install's figures.

Every query reads unfinished work through an index: the cost does not grow with history.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Min, Q
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError

from agents.api.problems import problem
from agents.gate import approvers
from agents.models import AuditEvent, Call, DecisionTally, Tenant
from console.monitoring import heartbeat

logger = logging.getLogger(__name__)
State = Call.State
_OPEN = (State.QUEUED, State.APPROVED, State.HELD, State.DISPATCHED, State.UNKNOWN)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return problem(404, "not_found", "Metrics are off. Set PRATIQUE_METRICS_TOKEN.")
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token, settings.METRICS_TOKEN):
        refusal = problem(401, "not_authenticated", "Send the metrics token as a bearer token.")
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    text = generate_latest(_Install())
    return HttpResponse(text, content_type="text/plain; version=0.0.4; charset=utf-8")


class _Install(Collector):
    def __init__(self) -> None:
        self.tenants = dict(Tenant.objects.values_list("id", "slug"))
        self.now = timezone.now()

    def collect(self) -> Iterator[Metric]:
        yield self._decisions()
        yield from self._calls()
        yield from self._workers()

    def _decisions(self) -> Metric:
        family = CounterMetricFamily(
            "pratique_decisions", "The gate's decisions.", labels=["tenant", "decision", "rule"]
        )
        for tally in DecisionTally.objects.filter(tenant__in=self.tenants):
            for decision, by_rule in tally.counts.items():
                for rule, count in by_rule.items():
                    family.add_metric([self.tenants[tally.tenant_id], decision, rule], count)
        return family

    def _calls(self) -> Iterator[Metric]:
        calls = Call.objects.filter(tenant__in=self.tenants)
        for_users = Q(state=State.QUEUED, approver=approvers.USER)
        family = GaugeMetricFamily(
            "pratique_calls_for_users", "Calls that wait for their user alone.", labels=["tenant"]
        )
        theirs = dict(calls.filter(for_users).values_list("tenant").annotate(n=Count("*")))
        for tenant, slug in self.tenants.items():
            family.add_metric([slug], theirs.get(tenant, 0))
        yield family
        calls = calls.exclude(for_users)  # so that no alert on the queue fires for them
        by_state = (
            calls.filter(state__in=_OPEN).values_list("tenant", "state").annotate(n=Count("*"))
        )
        counts = {(tenant, state): count for tenant, state, count in by_state}
        family = GaugeMetricFamily(
            "pratique_calls", "Calls that are not in a final state.", labels=["tenant", "state"]
        )
        for tenant, slug in self.tenants.items():
            for state in _OPEN:
                family.add_metric([slug, state.value], counts.get((tenant, state), 0))
        yield family
        queued = calls.filter(state=State.QUEUED).values_list("tenant").annotate(Min("created_at"))
        yield self._ages("queue_age", "Age of the oldest call awaiting review.", dict(queued))
        unsent = calls.filter(state=State.APPROVED).exclude(executor="harness")
        since = unsent.values_list("tenant").annotate(at=Min(Coalesce("reviewed_at", "created_at")))
        yield self._ages("dispatch_lag", "Longest wait of an approved send.", dict(since))

    def _workers(self) -> Iterator[Metric]:
        try:
            last = heartbeat.last()
        except RedisError as error:  # the other figures matter all the more
            logger.warning("The workers' heartbeat cannot be read: %s", error)
            last = None
        behind: dict[str, datetime] = defaultdict(timezone.now)
        for case, since in heartbeat.propagating(last):
            behind[case.tenant_id] = min(since, behind[case.tenant_id])
        yield self._ages("propagation_lag", "Age of the oldest unfinished propagation.", behind)
        yield GaugeMetricFamily(
            "pratique_audit_unsealed_rows",
            "Audit rows that are not yet in a hash chain.",
            AuditEvent.objects.filter(sequence=None).count(),
        )
        yield GaugeMetricFamily(
            "pratique_worker_up", "1 if a worker has swept lately.", int(bool(last and last.recent))
        )

    def _ages(self, name: str, meaning: str, since: Mapping[str, datetime]) -> Metric:
        family = GaugeMetricFamily(f"pratique_{name}_seconds", meaning, labels=["tenant"])
        for tenant, slug in self.tenants.items():
            age = self.now - since.get(tenant, self.now)
            family.add_metric([slug], max(0, age.total_seconds()))
        return family
