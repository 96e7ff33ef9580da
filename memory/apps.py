from django.apps import AppConfig
from django.db.backends.signals import connection_created


class MemoryConfig(AppConfig):
    name = "memory"

    def ready(self) -> None:
        from agents.insights.replay import reported
        from agents.runs import context, preconditions
        from memory import waiting
        from memory.eligibility.lineage import turn_off_jit
        from memory.eligibility.quarantines import none_binding
        from memory.recall import replaying
        from memory.recall.support import check

        preconditions.register(check)
        context.no_quarantine = none_binding()
        reported.register(replaying.gains)
        waiting.register_topics()
        connection_created.connect(turn_off_jit)
