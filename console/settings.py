"""Settings, all read from the environment. docs/operators/configuration.md lists them."""

import json
import ssl
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext

from agents import limits
from console import environment as env

django_stubs_ext.monkeypatch()

VERSION = version("pratique")
HOME = env.home()
SECRET_KEY = env.secret_key(HOME / "secret")
SECRET_KEY_FALLBACKS = env.words("PRATIQUE_SECRET_KEY_FALLBACKS")
DIGEST_KEY = env.text("PRATIQUE_DIGEST_KEY") or SECRET_KEY
DEBUG = False

PUBLIC_URL = env.public_url(HOME / "address")
_host = urlsplit(PUBLIC_URL).hostname or ""
ALLOWED_HOSTS = [
    f"[{_host}]" if ":" in _host else _host,
    *("127.0.0.1", "localhost", "[::1]"),
    *env.words("PRATIQUE_ALLOWED_HOSTS"),
]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
CSRF_FAILURE_VIEW = "console.refusals.expired_form"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https:")
if SESSION_COOKIE_SECURE:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
# The TLS proxy redirects plain HTTP, and HSTS for a whole domain is its owner's decision.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W008", "security.W021"]
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY_BYTES

INSTALLED_APPS = [
    "console",
    "agents",
    "memory",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
ROOT_URLCONF = "console.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
AUTH_USER_MODEL = "agents.Person"
TIME_ZONE = "UTC"
USE_I18N = False

DATABASES = {"default": env.database(HOME / "pratique.sqlite3")}
REDIS_URL = env.redis_url()
REDIS_PREFIX = env.redis_prefix(DIGEST_KEY, DATABASES["default"]["NAME"])
SWEEP_SECONDS = env.seconds("PRATIQUE_SWEEP_SECONDS", 5)
RATE_LIMIT = env.number(
    "PRATIQUE_RATE_LIMIT", limits.REQUESTS_PER_MINUTE, limits.MAX_REQUESTS_PER_MINUTE
)
METRICS_TOKEN = env.text("PRATIQUE_METRICS_TOKEN")
AUDIT_ARCHIVE = env.text("PRATIQUE_AUDIT_ARCHIVE")
EMBEDDING_MODEL = env.text("PRATIQUE_EMBEDDING_MODEL")
RERANK_MODEL = env.text("PRATIQUE_RERANK_MODEL")
CLASSIFIER = env.text("PRATIQUE_CLASSIFIER")

# A message only wakes a worker, and the sweep makes up for a lost one. So publishing never
# retries: a request does not wait for a broker that is down.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "pratique"
CELERY_BROKER_CONNECTION_MAX_RETRIES = None  # a worker waits for its broker for ever
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 64  # a full window stalls a threaded worker for seconds
CELERY_IMPORTS = [  # besides each app's `tasks`
    "agents.detection.tasks",
    "agents.notifications.tasks",
    "memory.importing.tasks",
    "memory.search.tasks",
    "console.monitoring.heartbeat",
    "console.backup.audit_archive",
]
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": SWEEP_SECONDS, "options": {"expires": max(SWEEP_SECONDS, 2)}}
    for task in [
        *("agents.sweep", "agents.notify", "agents.scan", "console.pulse"),
        *("memory.propagate", "memory.retention", "memory.mask_secrets", "memory.import"),
        "memory.erase",
        "memory.prune",
        *(["console.archive_audit"] if AUDIT_ARCHIVE else []),
        *(["memory.embed"] if EMBEDDING_MODEL else []),
        *(["agents.classify"] if CLASSIFIER else []),
    ]
}
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"max_retries": 0}

# Login rate limits are counted in the cache, so every web process must see the same one.
CACHES: dict[str, dict[str, Any]]
if REDIS_URL:
    _timeouts = {"socket_connect_timeout": 1, "socket_timeout": 3}
    CELERY_BROKER_URL = REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS |= _timeouts | {"global_keyprefix": REDIS_PREFIX}
    if REDIS_URL.startswith("rediss:"):  # kombu's default is to accept any certificate
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    CACHES = {
        "default": {
            "BACKEND": "django.core.cache.backends.redis.RedisCache",
            "LOCATION": REDIS_URL,
            "KEY_PREFIX": f"{REDIS_PREFIX}cache",
            # Not pickle, with which whoever can write to a shared Redis could run code here.
            "OPTIONS": {**_timeouts, "serializer": json},
        }
    }
else:
    CELERY_BROKER_TRANSPORT = "console.serving.broker:Transport"
    CELERY_BROKER_URL = "localhost"  # unused, but kombu warns without a host
    CELERY_BROKER_TRANSPORT_OPTIONS |= {"folder": str(HOME / "broker"), "polling_interval": 0.05}
    CACHES = {
        "default": {
            "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
            "LOCATION": HOME / "cache",
            "OPTIONS": {"MAX_ENTRIES": 10_000},
        }
    }

LOG_LEVEL = env.choice("PRATIQUE_LOG_LEVEL", "warning", "info", "error").upper()
LOG_FORMAT = env.choice("PRATIQUE_LOG_FORMAT", "json", "text")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "console.monitoring.logs.JsonFormatter"},
        "text": {"()": "console.monitoring.logs.Formatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": LOG_LEVEL},
    "loggers": {
        "django": {"handlers": [], "level": LOG_LEVEL},
        "django.request": {"level": "ERROR"},  # a 4xx is the caller's to read
        "httpx": {"level": "WARNING"},  # it logs whole URLs, which can hold secrets
    },
}

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "console.middleware.content_security",
    "console.middleware.storable_cookies",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "console.monitoring.health.CommonMiddlewareExceptProbes",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "console.signin.sessions.fixed_end",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "console.pages.common.sending.guard_forms",
    "console.signin.factors.require_second_factor",
    "console.signin.outage.RedisOutage",
    "django_htmx.middleware.HtmxMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS: list[dict[str, Any]] = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
SESSION_COOKIE_AGE = 12 * 3600
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
ACCOUNT_ADAPTER = "console.signin.pages.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
# Behind the TLS proxy, one guesser would otherwise use up everybody's attempts.
ALLAUTH_TRUSTED_PROXY_COUNT = 1 if SESSION_COOKIE_SECURE else 0
SECOND_FACTOR_REQUIRED = env.choice("PRATIQUE_SECOND_FACTOR", "optional", "required") == "required"
MFA_ADAPTER = "console.signin.factors.Adapter"
MFA_SUPPORTED_TYPES = ["totp", "webauthn", "recovery_codes"]
MFA_PASSKEY_LOGIN_ENABLED = True
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = "Pratique"
MFA_TOTP_TOLERANCE = 1  # the code before and the code after, for a slow hand or clock
SOCIALACCOUNT_ADAPTER = "console.signin.oidc.Adapter"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": env.oidc_apps()}}
SOCIALACCOUNT_LOGIN_ON_GET = True  # the CSP's form-action would stop a form's redirect
OIDC_GROUPS_CLAIM = env.text("PRATIQUE_OIDC_GROUPS_CLAIM", "groups")
OIDC_ROLES = env.oidc_roles()
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # a form has a field for each value of a call

# A checkout keeps templates and static files at its root; the wheel has them inside `console`.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["console.templatetags.stamps"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "agents.api.problems.handle",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Pratique",
    "DESCRIPTION": "Decides an agent's tool calls by where the text in its context came from.",
    "VERSION": VERSION,
    "COMPONENT_SPLIT_REQUEST": True,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    # Choices stay inline: named after their fields, a run's and a call's `state` would collide.
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}
