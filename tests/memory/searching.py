"""Records put straight into the index, for tests of search alone."""

from django.db import transaction

from agents.ids import new_id
from memory.models import Record
from memory.search import index, query


class Shelf:
    """A namespace. The index never reads a record's row, so none is saved."""

    def __init__(self, *texts):
        self.id = new_id("nsp")
        self.texts = {}
        self.add(*texts)

    def add(self, *texts):
        records = [Record(namespace_id=self.id, text=text) for text in texts]
        with transaction.atomic():
            index.add([(record, record.text) for record in records])
        self.texts |= {record.id: record.text for record in records}
        return [record.id for record in records]

    def find(self, words):
        return [self.texts[id] for id in query.ranked([self.id], words)]
