"""A throwaway install in this process, for the recall benchmarks."""

import os
from contextlib import ExitStack, contextmanager

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from tests.support.services import running_services


def add_options(parser):
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--model", help="also measure hybrid search with this name or folder")


@contextmanager
def install(database):
    """Yields a description of the database. pgvector is used if the server has it."""
    with ExitStack() as stack:
        if database == "postgresql":
            stack.enter_context(running_services()).sql("CREATE DATABASE pratique")
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
        django.setup()
        settings.ALLOWED_HOSTS = ["testserver"]
        stack.callback(connection.close)
        call_command("migrate", verbosity=0)
        name = f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"
        if database == "postgresql" and sql(
            "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
        ):
            sql("CREATE EXTENSION vector")
            name += " with pgvector"
        yield name


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None


def use_model(name):
    """Turn hybrid search on, and embed every record as a worker would."""
    from memory.search import backlog, model

    loaded = model.load(name)  # fails here, with the cause, rather than measure keywords again
    while backlog.embed_some(loaded):
        pass
    settings.EMBEDDING_MODEL, model.PATIENCE_SECONDS = name, 600
    assert model.current()


def observe(run, text, uri):
    source = run.read(text, uri=uri)
    answer = run.post("memories", kind="observation", source=source, passage=text)
    assert answer.decision in ("admitted", "repaired"), answer
    return answer.record.id
