"""Serializes concurrent changes to one reader's settings."""

from db.connection import Connection


def lock_reader(conn: Connection, user_id: int) -> None:
    """Locks the `readers` row until the transaction ends. Take it before writing any of the reader's `jobs` rows."""
    conn.execute(t"SELECT FROM readers WHERE user_id = {user_id} FOR NO KEY UPDATE")
