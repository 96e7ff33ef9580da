import sys
from pathlib import Path

# Importing the Celery app here binds every `shared_task` to it, in any process that loads Django.
from console.celery import app as celery_app

__all__ = ["celery_app"]

# The wheel's own copy of the client, for the demo. A checkout has none.
if (_bundled := Path(__file__).with_name("_bundled")).is_dir():
    sys.path.insert(0, str(_bundled))
