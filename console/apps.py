from django.apps import AppConfig
from django.core import checks


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        from console.checks import configuration

        checks.register(configuration)
