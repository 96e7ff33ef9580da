from django.apps import AppConfig
from django.core import checks


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        from console.checks import configuration, deployment
        from console.signin import factors  # noqa: F401 - it connects its signal receivers

        checks.register(configuration)
        checks.register(deployment, checks.Tags.security, deploy=True)
