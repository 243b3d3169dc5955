"""Stores since when a due digest has waited for the upstream tiers."""

from datetime import datetime

from db.connection import Connection, fetch_scalar


def set_reader_deferred_since(conn: Connection, user_id: int, deferred_since: datetime | None) -> None:
    conn.execute(t"UPDATE readers SET deferred_since = {deferred_since} WHERE user_id = {user_id}")


def set_briefing_deferred_since(conn: Connection, briefing_id: int, deferred_since: datetime | None) -> None:
    conn.execute(t"UPDATE briefings SET deferred_since = {deferred_since} WHERE id = {briefing_id}")


def find_briefing_deferred_since(conn: Connection, briefing_id: int) -> datetime | None:
    query = t"SELECT deferred_since FROM briefings WHERE id = {briefing_id}"
    deferred_since: datetime | None = fetch_scalar(conn, query)
    return deferred_since
