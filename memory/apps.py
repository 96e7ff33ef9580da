from django.apps import AppConfig


class MemoryConfig(AppConfig):
    name = "memory"

    def ready(self) -> None:
        from agents.runs import standing
        from memory.recall.support import check

        standing.register(check)
