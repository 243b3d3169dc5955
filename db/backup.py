"""Writes and restores backups: a zip of every table in COPY's text format, with its schema version.

Unlike pg_dump's output, the file needs no matching client program and loads into any supported Postgres version.
"""

import fcntl
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, cast

import orjson
import psycopg

from db.connection import Connection, build_column_list, fetch_column, fetch_scalar
from db.errors import DaybriefError
from db.migrate import (
    LATEST_SCHEMA_VERSION,
    apply_migrations,
    check_server_compatibility,
    load_schema_version,
    reject_newer_schema,
)

BACKUP_FORMAT_VERSION = 1
MANIFEST_FILENAME = "daybrief.json"
TEMP_FILE_PREFIX = "daybrief-unfinished-"
EXCLUDED_TABLES = {"migrations", "workers"}
COPY_CHUNK_BYTES = 1 << 20

type ProgressTracker = Callable[[Sequence[str]], Iterable[str]]  # wraps the table names, to report progress


def build_backup_filename(prefix: str) -> str:
    return f"{prefix}-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.zip"


def write_backup(conn: Connection, path: Path, track_progress: ProgressTracker = iter) -> None:
    """Writes a consistent snapshot of the database, which may be in use, and atomically renames it to `path`."""
    try:
        _delete_stale_temp_files(path.parent)
        # A temporary file has mode 0600, which protects the password hashes and feed credentials in it.
        with tempfile.NamedTemporaryFile(
            dir=path.parent, prefix=TEMP_FILE_PREFIX, suffix=".part", delete=False
        ) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    _dump_database(conn, archive, track_progress)
                file.flush()
                os.fsync(file.fileno())
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise DaybriefError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def _delete_stale_temp_files(directory: Path) -> None:
    """Deletes the temporary files of killed backups. A running backup holds a lock on its file."""
    for temp_path in directory.glob(f"{TEMP_FILE_PREFIX}*.part"):
        with suppress(OSError), temp_path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            temp_path.unlink()


def _dump_database(conn: Connection, archive: zipfile.ZipFile, track_progress: ProgressTracker) -> None:
    included_tables = _list_daybrief_tables(conn) - EXCLUDED_TABLES
    with conn.transaction():
        conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        conn.execute("SET LOCAL datestyle = 'ISO'; SET LOCAL intervalstyle = 'postgres'")
        columns_by_table = {
            name: columns for name, columns in _load_table_columns(conn).items() if name in included_tables
        }
        for table in track_progress(list(columns_by_table)):
            columns = build_column_list(columns_by_table[table])
            with (
                conn.cursor().copy(t"COPY {table:i} ({columns:q}) TO STDOUT") as copy,
                archive.open(f"{table}.tsv", "w", force_zip64=True) as member,
            ):
                for row in copy:
                    member.write(row)
        sequences = conn.execute(
            "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema() AND last_value > 0"
        )
        manifest = {
            "format": BACKUP_FORMAT_VERSION,
            "schema": load_schema_version(conn),
            "made_at": datetime.now(UTC),
            "tables": columns_by_table,
            "sequences": dict(sequences.fetchall()),
        }
        archive.writestr(MANIFEST_FILENAME, orjson.dumps(manifest, option=orjson.OPT_INDENT_2))


def has_user_data(conn: Connection) -> bool:
    query = "SELECT EXISTS (TABLE users) OR EXISTS (TABLE feeds) OR EXISTS (TABLE articles)"
    return bool(load_schema_version(conn) and fetch_scalar(conn, query))


def restore_backup(conn: Connection, path: Path, track_progress: ProgressTracker = iter) -> None:
    """Replaces the whole database with the backup at `path` and migrates it, in one transaction."""
    check_server_compatibility(conn)
    with _open_backup(path) as archive, conn.transaction():
        manifest = orjson.loads(archive.read(MANIFEST_FILENAME))
        if manifest["format"] > BACKUP_FORMAT_VERSION:
            raise DaybriefError(f"{path} was made by a newer Daybrief. Upgrade this one first.")
        reject_newer_schema(manifest["schema"])
        _reset_schema(conn)
        apply_migrations(conn, 0, manifest["schema"])
        columns_by_table: dict[str, list[str]] = manifest["tables"]
        with _suspend_constraints_and_triggers(conn):
            for table in track_progress(list(columns_by_table)):
                conn.execute(t"TRUNCATE {table:i}")  # drop the rows that migrations inserted
                columns = build_column_list(columns_by_table[table])
                with (
                    conn.cursor().copy(t"COPY {table:i} ({columns:q}) FROM STDIN") as copy,
                    archive.open(f"{table}.tsv") as member,
                ):
                    shutil.copyfileobj(member, cast(IO[bytes], copy), COPY_CHUNK_BYTES)
        for sequence, last_value in manifest["sequences"].items():
            conn.execute(t"SELECT setval(to_regclass(quote_ident({sequence})), {last_value})")
        apply_migrations(conn, manifest["schema"], LATEST_SCHEMA_VERSION)
        _clear_leases(conn)
    conn.execute("ANALYZE")


def _clear_leases(conn: Connection) -> None:
    conn.execute("UPDATE jobs SET lease_token = NULL, leased_until = NULL WHERE lease_token IS NOT NULL")


@contextmanager
def _open_backup(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise DaybriefError(f"Cannot read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, psycopg.DataError) as error:
        raise DaybriefError(
            f"{path} is damaged, or is not a file that `daybrief backup` wrote ({error}). Nothing was changed."
        ) from error


def _reset_schema(conn: Connection) -> None:
    if not load_schema_version(conn):
        return
    if unrelated_tables := _load_table_columns(conn).keys() - _list_daybrief_tables(conn):
        raise DaybriefError(
            f"The database also holds tables that are not Daybrief's ({', '.join(sorted(unrelated_tables))}). "
            "Restore into a database of its own."
        )
    schema = fetch_scalar(conn, "SELECT current_schema()")
    conn.execute(t"DROP SCHEMA {schema:i} CASCADE; CREATE SCHEMA {schema:i}")


@contextmanager
def _suspend_constraints_and_triggers(conn: Connection) -> Iterator[None]:
    """Drops foreign keys and disables triggers, so that tables load in any order. The keys are validated on exit."""
    tables = list(_load_table_columns(conn))
    foreign_keys: list[Any] = conn.execute(
        """
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS drop_statement,
               format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
                   AS add_statement
        FROM pg_constraint WHERE contype = 'f' AND connamespace = current_schema()::regnamespace
        """
    ).fetchall()
    for foreign_key in foreign_keys:
        conn.execute(foreign_key.drop_statement)
    for table in tables:
        conn.execute(t"ALTER TABLE {table:i} DISABLE TRIGGER USER")
    yield
    for table in tables:
        conn.execute(t"ALTER TABLE {table:i} ENABLE TRIGGER USER")
    for foreign_key in foreign_keys:
        conn.execute(foreign_key.add_statement)


def _list_daybrief_tables(conn: Connection) -> set[str]:
    """Lists the tables that Daybrief owns, by building its schema in a scratch namespace and rolling that back."""
    version = load_schema_version(conn)
    with conn.transaction(force_rollback=True):
        conn.execute("CREATE SCHEMA daybrief_scratch; SET LOCAL search_path = daybrief_scratch")
        apply_migrations(conn, 0, version)
        return set(_load_table_columns(conn))


def _load_table_columns(conn: Connection) -> dict[str, list[str]]:
    """Maps each table in the current schema to its columns, except generated ones."""
    tables = fetch_column(conn, "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1")
    return {table: _list_column_names(conn, table) for table in tables}


def _list_column_names(conn: Connection, table: str) -> list[str]:
    query = t"""
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = quote_ident({table})::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        ORDER BY attnum
    """
    return fetch_column(conn, query)
