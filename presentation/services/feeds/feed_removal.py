"""Removes feeds and ends subscriptions. Neither takes a feed from a reader who added it for themselves."""

from collections.abc import Iterable

from db.analysis.categories import enqueue_category_refit
from db.connection import Connection
from db.feeds.feed_urls import has_possible_secret
from db.feeds.feeds import Feed, find_feed, sync_personal_feed_polling
from db.feeds.personal_feeds import delete_hidden_feed_filters, detach_subscribers, unshare_feed
from db.feeds.removal import FeedRemovalPreview, delete_feed, delete_personal_subscription, preview_feed_removal
from db.feeds.retention import lock_articles
from db.feeds.subscriptions import clear_added_url, delete_subscription, load_added_urls
from db.feeds.url_secrets import find_companion_feed_id
from db.feeds.visibility import Visibility
from db.users.readers import is_feed_followed_by_others
from presentation.digest.briefing_access import is_feed_used_by_briefing
from presentation.services.actors import Actor, User
from presentation.services.errors import PermissionDeniedError
from presentation.services.feeds.feed_queries import get_feed, get_feeds, get_managed_feeds
from presentation.services.feeds.folders import can_change_defaults
from presentation.services.reading.interests import change_feed_choice

__all__ = ["FeedRemovalPreview", "preview_removal", "remove_feeds", "unsubscribe_from_feed"]


def preview_removal(conn: Connection, actor: Actor, feed_id: int) -> FeedRemovalPreview:
    return preview_feed_removal(conn, get_managed_feeds(conn, actor, [feed_id])[0].id)


def remove_feeds(conn: Connection, actor: Actor, feed_ids: Iterable[int]) -> None:
    """Removes feeds for everyone if `actor` is an operator. A plain reader can only leave their own feeds."""
    with conn.transaction():
        lock_articles(conn)
        for feed in get_feeds(conn, actor, feed_ids):
            if isinstance(actor, User) and feed.is_own and not can_change_defaults(actor, feed):
                unsubscribe_from_feed(conn, actor, feed.id)
            elif feed.can_manage:
                _remove_feed(conn, actor, feed)
            else:
                raise PermissionDeniedError(
                    f"{feed.name} is there for every reader, so removing it is for operators. You can mute it."
                )


def unsubscribe_from_feed(conn: Connection, user: User, feed_id: int) -> None:
    """Stops following a feed. It is deleted only if `user` owns it, and nobody else has a use for it."""
    with conn.transaction():
        lock_articles(conn)
        feed = get_feed(conn, user, feed_id)
        if feed.visibility == Visibility.PERSONAL:
            delete_personal_subscription(conn, user.id, feed.id)
        elif feed.visibility == Visibility.PRIVATE and feed.is_own:
            delete_feed(conn, feed.id)
        else:
            change_feed_choice(conn, user, feed.id, None if feed.visibility == Visibility.OPT_IN else "mute")
            clear_added_url(conn, user.id, feed.id)
            if feed.can_manage and feed.is_owned and not _is_feed_in_use(conn, user, feed):
                _remove_feed(conn, user, feed)


def _is_feed_in_use(conn: Connection, user: User, feed: Feed) -> bool:
    return is_feed_followed_by_others(conn, user.id, feed.id) or is_feed_used_by_briefing(conn, feed.id)


def _remove_feed(conn: Connection, actor: Actor, feed: Feed) -> None:
    if actor.id:
        delete_subscription(conn, actor.id, feed.id)
    stored_feed = find_feed(conn, feed.id, None) or feed  # with its URL unredacted
    if (
        feed.visibility == Visibility.PRIVATE
        or not load_added_urls(conn, feed.id)
        or find_companion_feed_id(conn, feed.id)
        or has_possible_secret(stored_feed.url or "", feed.address_public)
    ):
        detach_subscribers(conn, feed.id)
        delete_feed(conn, feed.id)
        return
    unshare_feed(conn, feed.id)
    delete_hidden_feed_filters(conn, feed.id)
    sync_personal_feed_polling(conn, [feed.id])
    if feed.category:
        enqueue_category_refit(conn)
