from django.conf import settings

from console.wsgi import application

settings.ROOT_URLCONF = "tests.benchmarks.floor"

__all__ = ["application"]
