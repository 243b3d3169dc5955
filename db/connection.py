"""Opens autocommit connections and runs queries. Statements that must be atomic go inside `conn.transaction()`."""

from collections.abc import Iterable
from functools import cache
from string.templatelib import Template
from typing import Any, cast

import orjson
import psycopg
from psycopg.abc import Params, Query, QueryNoTemplate
from psycopg.rows import class_row, namedtuple_row
from psycopg.sql import SQL, Identifier
from psycopg.types.json import set_json_dumps, set_json_loads

Connection = psycopg.Connection[Any]

CONNECTION_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "row_factory": namedtuple_row,
    "client_encoding": "utf8",
    # Detect an unreachable server within 30 seconds.
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}

set_json_dumps(orjson.dumps)
set_json_loads(orjson.loads)


def configure_connection(conn: Connection) -> None:
    # JIT compilation takes far longer than any of Daybrief's queries takes to run.
    conn.execute("SET timezone = 'UTC'; SET jit = off")


def open_connection(url: str) -> Connection:
    conn: Connection = psycopg.connect(url, **CONNECTION_OPTIONS)
    configure_connection(conn)
    return conn


def fetch_scalar(conn: Connection, query: Query, params: Params | None = None) -> Any:
    """Returns the first column of the first row, or None if there is no row."""
    row = _execute_query(conn.cursor(), query, params).fetchone()
    return row[0] if row else None


def fetch_column(conn: Connection, query: Query, params: Params | None = None) -> list[Any]:
    return [row[0] for row in _execute_query(conn.cursor(), query, params)]


def fetch_records[RecordT](
    conn: Connection,
    record_type: type[RecordT],
    query: Query,
    params: Params | None = None,
    *,
    prepare: bool | None = None,
) -> list[RecordT]:
    """Returns the rows as `record_type` instances, matching columns to fields by name."""
    with conn.cursor(row_factory=class_row(record_type), binary=True) as cursor:
        return _execute_query(cursor, query, params, prepare).fetchall()


def fetch_record[RecordT](
    conn: Connection, record_type: type[RecordT], query: Query, params: Params | None = None
) -> RecordT | None:
    return next(iter(fetch_records(conn, record_type, query, params)), None)


def _execute_query[RowT](
    cursor: psycopg.Cursor[RowT], query: Query, params: Params | None, prepare: bool | None = None
) -> psycopg.Cursor[RowT]:
    # No overload of `execute` accepts the union type. It raises TypeError if a Template comes with `params`.
    return cursor.execute(cast(QueryNoTemplate, query), params, prepare=prepare)


def build_column_list(column_names: Iterable[str], table_alias: str | None = None) -> Template:
    """Builds a comma-separated list of quoted columns, to interpolate with `:q`."""
    return _render_column_list(tuple(column_names), table_alias)


@cache
def _render_column_list(column_names: tuple[str, ...], table_alias: str | None) -> Template:
    """Renders the list as constant text. Quoting 20 identifiers at every query would add about 50 microseconds."""
    qualifier = [table_alias] if table_alias else []
    return Template(SQL(", ").join(Identifier(*qualifier, name) for name in column_names).as_string())
