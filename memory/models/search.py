"""The search index. It all derives from `SearchEntry.text`, and includes ineligible records."""

from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from agents.models.base import IdField

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


class SearchEntry(models.Model):
    """A record's searchable text. The ids are not foreign keys, which would lock their rows."""

    record_id = IdField(unique=True)
    namespace_id = IdField()
    text = models.TextField()
    length = models.IntegerField()  # in words
    terms = models.BinaryField()  # its postings' keys, so removal works if the stemmer changes
    embedded_by = models.CharField(max_length=16, default="")  # a model's fingerprint

    class Meta:
        indexes = [
            models.Index(fields=["namespace_id", "length"], name="entry_by_namespace"),
            models.Index(fields=["embedded_by", "id"], name="entry_by_model"),
        ]


class Posting(models.Model):
    """One term of one entry. The migration stores these rows in key order on both databases."""

    pk = models.CompositePrimaryKey("term", "entry_id")
    term = models.BigIntegerField()  # see memory.search.postings.key
    entry_id = models.BigIntegerField()
    occurrences = models.IntegerField()
    length = models.IntegerField()  # copied from the entry, so that scoring needs no join


class VectorField(_Field):
    """32-bit floats: on PostgreSQL an array, which pgvector can read."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "real[]" if connection.vendor == "postgresql" else "blob"


class Embedding(models.Model):
    entry = models.OneToOneField(SearchEntry, models.CASCADE, primary_key=True, related_name="+")
    shelf = models.CharField(max_length=48)  # see memory.search.vectors.shelf
    packed = models.BinaryField()  # a vector of length 1, as little-endian 32-bit floats
    vector = VectorField(null=True)  # a copy for pgvector, where that is installed

    class Meta:
        indexes = [models.Index(fields=["shelf", "entry"], name="embedding_by_shelf")]
