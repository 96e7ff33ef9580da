from django.db import models


class Fingerprint(models.Model):
    """Identifies the install's secret key or its digest key, without revealing it."""

    name = models.CharField(max_length=16, primary_key=True)  # "secret" or "digest"
    value = models.CharField(max_length=64)
