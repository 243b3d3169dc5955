"""Calls the feed services by user id, or as the command line if the id is None."""

from db.queue.jobs import Priority
from db.users.accounts import find_user
from presentation.services.actors import COMMAND_LINE
from presentation.services.feeds import feed_addition, feed_changes


def load_actor(conn, user_id):
    return find_user(conn, user_id) if user_id else COMMAND_LINE


def add_feed(conn, url, *, owner_id=None, priority=Priority.URGENT, **fields):
    """Adds a feed as the command line does, on behalf of `owner_id`."""
    owner = owner_id and find_user(conn, owner_id)
    return feed_addition.add_feed(
        conn, COMMAND_LINE, feed_addition.FeedEntry(url, **fields), priority=priority, owner=owner
    )


def import_opml_feeds(conn, data, *, owner_id=None, **options):
    return feed_addition.import_opml(conn, COMMAND_LINE, data, owner=owner_id and find_user(conn, owner_id), **options)


def change_feed(conn, feed_id, *, viewer_id=None, **changes):
    return feed_changes.change_feed(conn, load_actor(conn, viewer_id), feed_id, feed_changes.FeedChanges(**changes))


def move_feeds_to_folder(conn, feeds, folder, viewer_id):
    feed_changes.move_feeds(conn, load_actor(conn, viewer_id), [feed.id for feed in feeds], folder)
