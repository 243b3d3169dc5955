"""Loads the titles and folders under which one reader sees feeds."""

from typing import NamedTuple

from db.connection import Connection


class FeedLabel(NamedTuple):
    title: str
    folder: str  # a path, or "" for none


def load_feed_labels(conn: Connection, user_id: int) -> dict[int, FeedLabel]:
    rows = conn.execute(t"SELECT feed_id, title, folder_path FROM reader_feeds({user_id})")
    return {feed_id: FeedLabel(title, folder) for feed_id, title, folder in rows}
