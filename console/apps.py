from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        from console.checks import configuration, deployment, services
        from console.serving.database import configure_session
        from console.serving.failover import check_connection
        from console.signin import factors  # noqa: F401 - it connects its signal receivers

        connection_created.connect(configure_session)
        connection_created.connect(check_connection)
        checks.register(configuration)
        checks.register(services)
        checks.register(deployment, checks.Tags.security, deploy=True)
