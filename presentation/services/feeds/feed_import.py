"""Adds a feed together with the entries that another feed reader holds for it."""

from collections.abc import Callable
from dataclasses import replace

from db.connection import Connection
from db.errors import DaybriefError
from db.feeds.visibility import Visibility
from db.queue.jobs import Priority
from db.reading.imports import ImportResult
from db.users.accounts import User
from db.users.readers import find_feed_option
from presentation.services.feeds.feed_addition import AddedFeed, FeedEntry, add_feed
from presentation.services.reading.interests import change_feed_choice


def import_feed_with_entries(
    conn: Connection, user: User, feed_entry: FeedEntry, store_entries: Callable[[int], ImportResult]
) -> tuple[AddedFeed, ImportResult]:
    """Adds the feed as `user`, and follows it unless they have muted it.

    `store_entries` is called with the feed's id in the same transaction, so that the first poll adds no duplicates.
    A plain reader's feed is private, because a personal feed would show their entries to its other subscribers.
    """
    if not user.has_min_role("operator"):
        feed_entry = replace(feed_entry, visibility=Visibility.PRIVATE)
    with conn.transaction():
        added_feed = add_feed(conn, user, feed_entry, priority=Priority.BACKFILL)
        if added_feed.feed.visibility == Visibility.PERSONAL:
            raise DaybriefError("You have this feed already, and it takes entries only from its publisher.")
        import_result = store_entries(added_feed.feed.id)
    option = find_feed_option(conn, user.id, added_feed.feed.id)
    if option and option.opt_in and not option.choice:
        change_feed_choice(conn, user, option.id, "follow")
    return added_feed, import_result
