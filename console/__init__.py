# Importing the Celery app here binds every `shared_task` to it, in any process that loads Django.
from console.celery import app as celery_app

__all__ = ["celery_app"]
