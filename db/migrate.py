"""Applies the numbered files in `migrations/` to bring the schema up to date."""

import runpy
from collections.abc import Callable
from pathlib import Path

from db.connection import Connection, fetch_scalar
from db.errors import DaybriefError

MIGRATION_PATHS = {int(path.name[:3]): path for path in sorted(Path(__file__).with_name("migrations").glob("[0-9]*"))}
LATEST_SCHEMA_VERSION = max(MIGRATION_PATHS)
MIN_POSTGRES_VERSION = 15


def load_schema_version(conn: Connection) -> int:
    if not fetch_scalar(conn, "SELECT to_regclass('migrations')"):
        return 0
    version: int = fetch_scalar(conn, "SELECT coalesce(max(version), 0) FROM migrations")
    return version


def reject_newer_schema(version: int) -> None:
    if version > LATEST_SCHEMA_VERSION:
        raise DaybriefError(
            f"The database has schema version {version}, and this Daybrief knows only up to {LATEST_SCHEMA_VERSION}. "
            "Upgrade Daybrief, or restore a backup made with this version."
        )


def check_server_compatibility(conn: Connection) -> None:
    if conn.info.server_version < MIN_POSTGRES_VERSION * 10_000:
        raise DaybriefError(f"Daybrief needs Postgres {MIN_POSTGRES_VERSION} or later. Upgrade the server.")
    if (encoding := conn.info.parameter_status("server_encoding")) != "UTF8":
        raise DaybriefError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")


def migrate_database(conn: Connection, before_upgrade: Callable[[int], None] | None = None) -> None:
    """Applies all pending migrations in one transaction.

    `before_upgrade` is called first with the current schema version, unless the database is empty.
    """
    if load_schema_version(conn) == LATEST_SCHEMA_VERSION:
        return
    check_server_compatibility(conn)
    with conn.transaction():
        conn.execute("SELECT pg_advisory_xact_lock(hashtext('daybrief migrations'))")
        current_version = load_schema_version(conn)
        reject_newer_schema(current_version)
        if 0 < current_version < LATEST_SCHEMA_VERSION and before_upgrade:
            before_upgrade(current_version)
        apply_migrations(conn, current_version, LATEST_SCHEMA_VERSION)


def apply_migrations(conn: Connection, from_version: int, to_version: int) -> None:
    conn.execute(
        "CREATE TABLE IF NOT EXISTS migrations (version int PRIMARY KEY, applied_at timestamptz DEFAULT now())"
    )
    for version, path in MIGRATION_PATHS.items():
        if from_version < version <= to_version:
            if path.suffix == ".py":
                runpy.run_path(str(path))["apply"](conn)
            else:
                conn.execute(path.read_bytes())
            conn.execute(t"INSERT INTO migrations (version) VALUES ({version})")
