import os
import warnings
from threading import Thread
from typing import Any

from celery import beat, signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connections

from console.celery import app
from console.management import base


class Command(base.Command):
    help = "Run a worker: it sends approved calls and sweeps for overdue work. Several may run."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--concurrency", type=base.count, default=4, metavar="N", help="threads; default: 4"
        )
        parser.add_argument("--quiet", action="store_true", help="do not announce the start")

    def run(self, **options: Any) -> None:
        def on_ready(**_: Any) -> None:
            # Beat is a thread with no state file, so a killed worker leaves nothing behind.
            clock = beat.Service(app, max_interval=1, scheduler_cls=beat.Scheduler)
            Thread(target=clock.start, name="beat", daemon=True).start()
            if not options["quiet"]:
                self.say("The worker is ready.")

        signals.worker_ready.connect(on_ready, weak=False)
        heartbeat = settings.HOME / "heartbeat"  # for a container's health check
        signals.task_success.connect(lambda **_: heartbeat.touch(), weak=False)
        signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Django's LOGGING
        os.environ["CELERY_SKIP_CHECKS"] = "1"
        # Its warning about running as root advises an option that this command does not have.
        warnings.simplefilter("ignore", SecurityWarning)
        connections.close_all()
        worker = app.Worker(
            pool_cls="threads",
            concurrency=options["concurrency"],
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        worker.start()
        if worker.exitcode:
            raise CommandError(f"The worker stopped with status {worker.exitcode}.")
