"""Lists the feeds and folders by which a reader can narrow a list, a search or a filter."""

from db.connection import Connection
from db.reading.sources import load_unlisted_sources
from db.users.accounts import User
from db.users.readers import FeedOption, find_feed_option, list_feed_options
from presentation.services.errors import NotFoundError

__all__ = ["FeedOption"]


def list_visible_feed_options(conn: Connection, user: User) -> list[FeedOption]:
    return list_feed_options(conn, user.id)


def get_feed_option(conn: Connection, user: User, feed_id: int) -> FeedOption:
    if not (feed := find_feed_option(conn, user.id, feed_id)):
        raise NotFoundError("feed")
    return feed


def is_imported_stars_source(conn: Connection, user: User, source_id: int) -> bool:
    return source_id in load_unlisted_sources(conn, user.id).saved_ids
