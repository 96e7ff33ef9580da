from django.db import models


class SealedForm(models.Model):
    """What the console keeps of a form for some hours: its answer, or what was typed into it.

    The text is encrypted with a key that only the sender's browser can supply.
    """

    digest = models.CharField(max_length=64, primary_key=True)
    sealed = models.TextField(default="")
    created_at = models.DateTimeField(db_index=True)
