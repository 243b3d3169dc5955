"""Writes docs/schema.sql from a migrated database: `make schema`."""

import re
from pathlib import Path

from db.connection import fetch_column
from tests.support.temporary_instance import create_temporary_database

SCHEMA_PATH = Path(__file__).parents[2] / "docs/schema.sql"
SCHEMA_HEADER = """\
-- The whole schema, as the migrations leave it. It is for reading: nothing runs it.
-- `make schema` writes it, and keeps the comments that you put after a table's or a column's line.
"""
PUBLIC_NAMESPACE_SQL = "'public'::regnamespace"
TABLES_QUERY = f"""
    SELECT oid, relname, relpersistence FROM pg_class
    WHERE relnamespace = {PUBLIC_NAMESPACE_SQL} AND relkind = 'r' ORDER BY oid
"""
COLUMNS_QUERY = """
    SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'NOT NULL' END, CASE
        WHEN attidentity <> '' THEN 'GENERATED ALWAYS AS IDENTITY'
        WHEN attgenerated <> '' THEN format('GENERATED ALWAYS AS (%%s) STORED', pg_get_expr(adbin, adrelid, true))
        ELSE 'DEFAULT ' || pg_get_expr(adbin, adrelid, true)
    END)
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
CONSTRAINTS_QUERY = """
    SELECT pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conrelid = %s AND contype <> 'n'
    ORDER BY contype <> 'p', contype DESC, 1
"""
INDEXES_AND_TRIGGERS_QUERY = """
    SELECT pg_get_indexdef(indexrelid, 0, true) FROM pg_index
    WHERE indrelid = %(table)s AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')
    UNION ALL SELECT pg_get_triggerdef(oid, true) FROM pg_trigger WHERE tgrelid = %(table)s AND NOT tgisinternal
    ORDER BY 1
"""
VIEWS_AND_FUNCTIONS_QUERY = f"""
    SELECT format(E'CREATE VIEW %s AS\\n%s', relname, pg_get_viewdef(oid, true)) FROM pg_class
    WHERE relnamespace = {PUBLIC_NAMESPACE_SQL} AND relkind = 'v'
    UNION ALL SELECT rtrim(pg_get_functiondef(oid), E'\\n') || ';' FROM pg_proc
    WHERE pronamespace = {PUBLIC_NAMESPACE_SQL}
    ORDER BY 1
"""


def parse_schema_comments(text):
    """Returns the trailing comments in `text`, keyed by table name and the first word of the commented line."""
    comments, table = {}, None
    for line in text.splitlines():
        table = match[1] if (match := re.match(r"CREATE (?:UNLOGGED )?TABLE (\w+)", line)) else table
        code, _, comment = line.partition("  -- ")
        if comment and code.strip():
            comments[table, code.split()[0]] = comment
    return comments


def dump_schema(conn, comments):
    blocks = []
    for table in conn.execute(TABLES_QUERY).fetchall():
        definitions = fetch_column(conn, COLUMNS_QUERY, [table.oid])
        definitions += fetch_column(conn, CONSTRAINTS_QUERY, [table.oid])
        create_clause = f"CREATE {'UNLOGGED ' * (table.relpersistence == 'u')}TABLE {table.relname} (\n    "
        lines = [
            f"{line}  -- {comment}" if (comment := comments.get((table.relname, line.split()[0]))) else line
            for line in (create_clause + ",\n    ".join(definitions)).split("\n")
        ]
        statements = fetch_column(conn, INDEXES_AND_TRIGGERS_QUERY, {"table": table.oid})
        blocks.append("\n".join([*lines, ");", *(f"{statement};" for statement in statements)]))
    text = "\n\n".join([*blocks, *fetch_column(conn, VIEWS_AND_FUNCTIONS_QUERY)])
    for old_text, new_text in (("timestamp with time zone", "timestamptz"), (" USING btree", ""), ("public.", "")):
        text = text.replace(old_text, new_text)
    return f"{SCHEMA_HEADER}\n{text}\n"


if __name__ == "__main__":
    with create_temporary_database() as conn:
        SCHEMA_PATH.write_text(dump_schema(conn, parse_schema_comments(SCHEMA_PATH.read_text())))
