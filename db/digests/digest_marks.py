"""Stores the read and starred marks that client apps set on digests, which they display as items."""

from typing import Literal, NamedTuple

from db.connection import Connection, fetch_records


class DigestMarks(NamedTuple):
    digest_id: int
    read: bool | None  # None means that the digest's age decides
    starred: bool | None


def load_digest_marks(conn: Connection, user_id: int) -> dict[int, DigestMarks]:
    query = t"""
        SELECT digest_id, read, starred FROM digest_marks JOIN digests ON id = digest_id WHERE user_id = {user_id}
    """
    return {marks.digest_id: marks for marks in fetch_records(conn, DigestMarks, query)}


def set_digest_marks(
    conn: Connection, user_id: int, digest_ids: list[int], mark_type: Literal["read", "starred"], is_marked: bool
) -> None:
    conn.execute(t"""
        INSERT INTO digest_marks (digest_id, {mark_type:i})
        SELECT id, {is_marked} FROM digests WHERE user_id = {user_id} AND id = ANY({digest_ids}::bigint[]) ORDER BY id
        ON CONFLICT (digest_id) DO UPDATE SET {mark_type:i} = excluded.{mark_type:i}
    """)
