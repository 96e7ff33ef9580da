"""The product's settings, on a throwaway home and the servers that tests/support started."""

import atexit
import os
import shutil
import tempfile

from tests.support.services import Services

for name in list(os.environ):  # A developer's own install is never touched.
    if name.startswith(("PRATIQUE_", "DATABASE_URL", "REDIS_URL", "CELERY_", "GRANIAN_")):
        del os.environ[name]
os.environ["PRATIQUE_HOME"] = tempfile.mkdtemp(prefix="pratique-tests-")
atexit.register(shutil.rmtree, os.environ["PRATIQUE_HOME"], ignore_errors=True)
if services := Services.current():
    os.environ["DATABASE_URL"] = services.database_url("pratique")
    os.environ["REDIS_URL"] = services.new_redis_url()

from console.settings import *  # noqa: E402, F403 - read after the environment is set
from console.settings import DATABASES  # noqa: E402 - as above

os.environ.pop("DATABASE_URL", None)  # A process that a test starts gets its own.
os.environ.pop("REDIS_URL", None)

DATABASES["default"]["CONN_MAX_AGE"] = 0
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or every new test client would index all the static files
