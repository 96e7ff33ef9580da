from django.apps import AppConfig
from django.db.backends.signals import connection_created


class MemoryConfig(AppConfig):
    name = "memory"

    def ready(self) -> None:
        from agents.runs import preconditions
        from memory import waiting
        from memory.eligibility.lineage import turn_off_jit
        from memory.recall.support import check

        preconditions.register(check)
        waiting.register_topics()
        connection_created.connect(turn_off_jit)
