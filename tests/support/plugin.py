"""The pytest plugin: which database a run uses, what a skip means, and the shared fixtures."""

import gc
import os
import sys
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support import services, waiting

pytest_plugins = ["tests.support.browser", "tests.support.sinks", "tests.support.stack"]
pytest.register_assert_rewrite(*(f"tests.support.{name}" for name in ("pages", "rendering")))

# Without cached bytecode, each of the many processes that tests start would compile the source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# At Python's default of 700, the garbage collector takes a quarter of the tests' time.
gc.set_threshold(50_000)

settings.register_profile(
    "pratique",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("pratique")

MISSING = pytest.StashKey[str]()
# A test with one of these markers runs only with `-m MARKER`, as .ci/full asks for it.
ON_REQUEST = ("install", "pgvector", "schemathesis", "slow", "soak")


def pytest_addoption(parser):
    parser.addoption(
        "--database",
        choices=["sqlite", "postgresql"],
        default="sqlite",
        help="postgresql starts a throwaway PostgreSQL and Redis, and runs the tests on them",
    )


@pytest.hookimpl(tryfirst=True)  # before pytest-django reads the settings
def pytest_load_initial_conftests(early_config):
    if "PYTEST_XDIST_WORKER" not in os.environ:
        os.environ.pop(services.VARIABLE, None)
    if early_config.known_args_namespace.database == "sqlite" or services.Services.current():
        return
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    try:
        stack.enter_context(services.running_services())
    except services.MissingProgram as error:
        early_config.stash[MISSING] = str(error)


def pytest_configure(config):
    config.addinivalue_line("markers", "postgresql: runs only with --database=postgresql")
    for marker in ON_REQUEST:
        config.addinivalue_line("markers", f"{marker}: runs only with -m {marker}; see .ci/full")


def pytest_collection_modifyitems(config, items):
    if MISSING in config.stash:
        for item in items:
            item.add_marker(pytest.mark.skip(reason=config.stash[MISSING]))
        return
    lacking = {"postgresql"} if config.getoption("database") == "sqlite" else set()
    lacking |= set(ON_REQUEST) - {config.getoption("markexpr")}
    left_out = {item for item in items if any(map(item.get_closest_marker, lacking))}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    gc.freeze()  # The modules and tests live to the end, so the collector need not walk them.


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    in_ci = os.environ.get("CI", "").lower() in ("true", "1")
    if in_ci and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _flush_past_the_audit_guard():
    """Django empties SQLite with DELETE. Its flush then signals, which puts the guard back."""
    from django.db.backends.sqlite3.base import DatabaseOperations

    flush = DatabaseOperations.execute_sql_flush
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            DatabaseOperations,
            "execute_sql_flush",
            lambda self, sql: flush(self, ["DROP TRIGGER IF EXISTS audit_no_delete", *sql]),
        )
        yield


@pytest.fixture(autouse=True)
def _forget_rate_limits():
    from django.core.cache import cache

    cache.clear()


@pytest.fixture(scope="session")
def eventually():
    return waiting.eventually
