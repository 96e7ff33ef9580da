from typing import Any

from django.conf import settings
from django.core.management import CommandError

from console.management import base
from memory.search import index, model


class Command(base.Command):
    help = (
        "Rebuild the keyword index, and embed records that lack a vector. The server can stay up."
    )

    def run(self, **_: Any) -> None:
        self.say(f"Records indexed by keyword: {index.rebuild():,}")
        try:
            if name := settings.RERANK_MODEL:  # to download it, or say why it cannot be used
                model.load_cross_encoder(name)
            if not (name := settings.EMBEDDING_MODEL):
                return
            loaded = model.load(name)
        except Exception as error:
            raise CommandError(model.explain(name, error)) from error
        from memory.search.backlog import embed_some
        from memory.search.vectors import copy_for_pgvector

        self.say(f"Records newly embedded: {sum(iter(lambda: embed_some(loaded), 0)):,}")
        if copied := copy_for_pgvector():
            self.say(f"Vectors copied for pgvector: {copied:,}")
