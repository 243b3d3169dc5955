from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from daybrief.instance import connect_to_instance
from db import migrate
from db.backup import restore_backup
from db.connection import fetch_column, fetch_scalar, open_connection
from db.errors import DaybriefError
from db.migrate import MIGRATION_PATHS, load_schema_version, migrate_database
from tests.support.factories import create_test_user
from tests.support.processes import create_shared_directory
from tests.support.schema_dump import SCHEMA_PATH, dump_schema, parse_schema_comments


@pytest.fixture
def add_migration(monkeypatch, tmp_path):
    """A function that registers `sql` as the migration after the latest one."""

    def register_migration(sql):
        (tmp_path / "next.sql").write_text(sql)
        version = migrate.LATEST_SCHEMA_VERSION + 1
        monkeypatch.setitem(MIGRATION_PATHS, version, tmp_path / "next.sql")
        monkeypatch.setattr("db.migrate.LATEST_SCHEMA_VERSION", version)
        monkeypatch.setattr("db.backup.LATEST_SCHEMA_VERSION", version)

    return register_migration


def test_concurrent_processes_apply_each_migration_once(conn, database_url):
    conn.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")

    def run_migrations(_):
        with open_connection(database_url) as thread_conn:
            migrate_database(thread_conn)

    with ThreadPoolExecutor() as executor:
        list(executor.map(run_migrations, range(3)))
    assert fetch_column(conn, "SELECT version FROM migrations ORDER BY 1") == list(MIGRATION_PATHS)


def test_newer_schema_is_rejected_with_both_versions(conn):
    conn.execute("INSERT INTO migrations (version) VALUES (999)")
    with pytest.raises(DaybriefError, match=f"version 999.*up to {migrate.LATEST_SCHEMA_VERSION}"):
        migrate_database(conn)


def test_failed_migration_is_rolled_back(conn, add_migration):
    add_migration("ALTER TABLE users ADD nickname text; SELECT 1 / 0")
    with pytest.raises(psycopg.DataError):
        migrate_database(conn)
    assert load_schema_version(conn) == migrate.LATEST_SCHEMA_VERSION - 1


def test_embedded_database_gets_restorable_backup_before_upgrade(conn, add_migration, monkeypatch):
    with create_shared_directory() as home:
        monkeypatch.setenv("DAYBRIEF_HOME", str(home))
        with connect_to_instance() as embedded_conn:
            create_test_user(embedded_conn, "kept@example.org")
            add_migration("ALTER TABLE users ADD nickname text DEFAULT 'none'")
            with connect_to_instance():
                (backup_path,) = (home / "backups").iterdir()
        restore_backup(conn, backup_path)
    assert fetch_scalar(conn, "SELECT email || ' ' || nickname FROM users") == "kept@example.org none"


def test_schema_file_is_current(conn):
    expected = SCHEMA_PATH.read_text()
    assert dump_schema(conn, parse_schema_comments(expected)) == expected, "run `make schema`"
