"""Shared fixtures: one real Postgres and Redis server per test session, and a new database per test."""

import itertools
import os
from pathlib import Path

import pytest
from hypothesis import settings

from daybrief.services.home import Home
from daybrief.threads import limit_numeric_threads
from db.connection import open_connection
from db.migrate import migrate_database
from db.queue.heartbeats import WorkerIdentity
from db.queue.worker_session import WorkerSession
from tests.support.processes import LOOPBACK_ENVIRONMENT, create_shared_directory, run_cli_command

PROJECT_ROOT = Path(__file__).parent.parent

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

for name in list(os.environ):
    is_daybrief_setting = name.startswith("DAYBRIEF_") and name not in ("DAYBRIEF_CACHE", "DAYBRIEF_MODEL_FOLDER")
    if is_daybrief_setting or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ["PYTHONPATH"] = os.pathsep.join([str(PROJECT_ROOT / "tests/offline"), str(PROJECT_ROOT)])
limit_numeric_threads()

_id_counter = itertools.count()


@pytest.fixture(scope="session")
def home():
    with create_shared_directory() as directory, Home(directory).acquire_services() as home:
        with open_connection(home.postgres.url) as conn:
            conn.execute("ALTER SYSTEM SET fsync = off")
            conn.execute("SELECT pg_reload_conf()")
            conn.execute("CREATE DATABASE migrated")
        with open_connection(build_database_url(home, "migrated")) as conn:
            migrate_database(conn)
        yield home


def build_database_url(home, database_name):
    return home.postgres.url.replace("@/postgres", f"@/{database_name}")


@pytest.fixture
def database_url(home):
    database_name = f"test_{next(_id_counter)}"
    with open_connection(home.postgres.url) as admin_conn:
        admin_conn.execute(f"CREATE DATABASE {database_name} TEMPLATE migrated")
        yield build_database_url(home, database_name)
        admin_conn.execute(f"DROP DATABASE {database_name} WITH (FORCE)")


@pytest.fixture
def conn(database_url):
    with open_connection(database_url) as conn:
        yield conn


@pytest.fixture
def session_factory(conn):
    """Returns a function that creates a `WorkerSession` for `tier`.

    `crawler.tier.run_jobs(session_factory("crawler"))` runs the real worker code in the test process.
    """
    return lambda tier, lease_seconds=60: WorkerSession(
        conn, WorkerIdentity(f"{tier}-{next(_id_counter)}", tier), lease_seconds
    )


@pytest.fixture
def environment(home, database_url):
    """Environment variables that point a subprocess at this test's database and allow it to reach loopback servers."""
    return (
        os.environ
        | LOOPBACK_ENVIRONMENT
        | {"DAYBRIEF_DATABASE_URL": database_url, "DAYBRIEF_REDIS_URL": home.redis.url}
    )


@pytest.fixture
def cli(environment):
    """Returns a function that runs `daybrief` in a subprocess and asserts that its exit code equals `status`."""
    return lambda *args, status=0, **variables: run_cli_command(environment | variables, *args, expected_status=status)
