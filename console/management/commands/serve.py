from typing import Any

from django.core.management import CommandParser

from console.checks import configuration
from console.management import base
from console.serving.supervisor import Supervisor


class Command(base.Command):
    help = "Run the web server and a worker. The first start creates the database and a login."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks one")
        parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
        parser.add_argument(
            "--workers", type=base.count, default=1, metavar="N", help="web processes; default: 1"
        )
        parser.add_argument(
            "--no-worker", action="store_true", help="leave tasks to a separate `pratique worker`"
        )

    def run(self, **options: Any) -> None:
        with Supervisor(
            say=self.say,
            host=options["host"],
            port=options["port"],
            workers=options["workers"],
            worker=not options["no_worker"],
        ) as stack:
            for finding in configuration():
                self.note(f"Warning: {finding.msg} {finding.hint}")
            stack.wait()
