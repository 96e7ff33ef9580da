import os
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from agents.models import Role
from console.demo import articles, inbox, incident, memory, office, research, tenant, tools, web
from console.demo.stage import Stage
from console.management import base
from console.serving.supervisor import Supervisor
from pratique_client import App, Pratique, PratiqueError

# Each returns things for the person to try.
SCENES = (research.play, memory.play, incident.play, office.play)


class Command(base.Command):
    help = "Run the web server and a worker, with a worked example in the tenant `demo`."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks one")

    def run(self, **options: Any) -> None:
        # A person reads the child processes' warnings, between the lines of the demo.
        if "PRATIQUE_LOG_FORMAT_FILE" not in os.environ:
            os.environ.setdefault("PRATIQUE_LOG_FORMAT", "text")
        supervisor = Supervisor(say=self.say, port=options["port"])
        with web.serving() as site, inbox.receiving() as mail:
            operator = tenant.prepare(smtp_port=mail.port)
            # The app's key outlives the scenes: revoking it ends the links that it made.
            with supervisor as stack, tenant.key_for(operator, Role.APP) as app_key:
                with (
                    tenant.key_for(operator, Role.AGENT) as key,
                    Pratique(stack.local_url, key, timeout=60, trust_env=False) as pratique,
                    App(stack.local_url, app_key, timeout=60, trust_env=False) as app,
                ):
                    tools.equip(pratique, articles.publish(site))
                    tips = self.play(Stage(pratique, app, operator, site, self.say))
                self.invite(stack, site.publish("/", mail.html), tips)
                stack.wait()

    def play(self, stage: Stage) -> list[str]:
        tips = []
        try:
            for left_over in stage.pratique.list_calls(state="queued"):
                stage.pratique.cancel(left_over)
            for scene in SCENES:
                self.say("")
                tips += scene(stage)
        except PratiqueError as error:
            raise CommandError(f"The demo's agent was stopped. {error}") from error
        return tips

    def invite(self, stack: Supervisor, inbox_url: str, tips: list[str]) -> None:
        login = stack.login
        lines = [
            "",
            f"Review queue: {stack.url}/t/{tenant.SLUG}/queue/",
            f"Sign in as:   {login.username}, password {login.password}"
            if login
            else f"Sign in as before. Data is in PRATIQUE_HOME={settings.HOME}",
            f"Inbox:        {inbox_url}",
            "",
            "Try this:",
            *(f"  {number}. {tip}" for number, tip in enumerate(tips, 1)),
            "",
            "The demo is ready. Ctrl-C stops it.",
        ]
        self.say("\n".join(lines))
