"""Deletes feeds, and transfers or deletes the feeds of a deleted account."""

from dataclasses import dataclass

from db.analysis.categories import enqueue_category_refit
from db.connection import Connection, fetch_column, fetch_scalar
from db.feeds.deduplication import reassign_shared_articles
from db.feeds.feed_urls import has_possible_secret
from db.feeds.feeds import sync_personal_feed_polling
from db.feeds.personal_feeds import delete_hidden_feed_filters, load_personal_feed_ids
from db.feeds.retention import (
    delete_unstarred_articles,
    list_exclusive_article_ids,
    lock_articles,
    purge_private_articles,
    record_removed_private_feed,
    record_starred_article_owners,
)
from db.feeds.subscriptions import delete_subscription, load_added_urls
from db.feeds.url_secrets import find_companion_feed_id
from db.queue.jobs import JobType, cancel_jobs


@dataclass(frozen=True, slots=True)
class FeedRemovalPreview:
    deleted_count: int  # articles deleted with the feed
    retained_count: int  # articles kept because they are starred, corrected or also in another feed


def count_feed_articles(conn: Connection, feed_id: int, limit: int | None = None) -> int:
    query = t"""
        SELECT count(*) FROM (SELECT FROM items WHERE feed_id = {feed_id} AND article_id IS NOT NULL LIMIT {limit}) i
    """
    article_count: int = fetch_scalar(conn, query)
    return article_count


def preview_feed_removal(conn: Connection, feed_id: int) -> FeedRemovalPreview:
    """Counts the articles that `delete_feed` would delete and retain."""
    deleted_count = len(list_exclusive_article_ids(conn, feed_id))
    return FeedRemovalPreview(deleted_count, count_feed_articles(conn, feed_id) - deleted_count)


def delete_feed(conn: Connection, feed_id: int) -> None:
    with conn.transaction():
        lock_articles(conn)
        if companion_id := find_companion_feed_id(conn, feed_id):
            delete_feed(conn, companion_id)
        cancel_jobs(conn, [JobType.POLL], [feed_id])
        record_removed_private_feed(conn, feed_id)
        delete_unstarred_articles(conn, list_exclusive_article_ids(conn, feed_id))
        reassign_shared_articles(conn, feed_id)
        record_starred_article_owners(conn, feed_id)
        if fetch_scalar(conn, t"DELETE FROM feeds WHERE id = {feed_id} RETURNING category"):
            enqueue_category_refit(conn)


def delete_personal_subscription(conn: Connection, user_id: int, feed_id: int) -> None:
    """Ends a reader's subscription to a personal feed. The last subscriber's departure deletes the feed."""
    lock_articles(conn)
    delete_subscription(conn, user_id, feed_id)
    if load_added_urls(conn, feed_id):
        delete_hidden_feed_filters(conn, feed_id)
        sync_personal_feed_polling(conn, [feed_id])
    else:
        delete_feed(conn, feed_id)


def transfer_feeds_to_admins(conn: Connection, owner_id: int) -> None:
    """Transfers the feeds of `owner_id` to the admins, except those whose URL may hold that user's secret."""
    feeds = conn.execute(t"SELECT id, url, address_public FROM feeds WHERE owner_id = {owner_id}")
    transferable_ids = [feed.id for feed in feeds if not has_possible_secret(feed.url, feed.address_public)]
    conn.execute(t"UPDATE feeds SET owner_id = NULL WHERE id = ANY({transferable_ids}::bigint[])")


def delete_private_feeds(conn: Connection, owner_id: int) -> None:
    """Deletes the private feeds of `owner_id` and leaves their personal feeds. Call it before deleting the user."""
    with conn.transaction():
        lock_articles(conn)
        for feed_id in load_personal_feed_ids(conn, owner_id):
            delete_personal_subscription(conn, owner_id, feed_id)
        for feed_id in fetch_column(
            conn, t"SELECT id FROM feeds WHERE owner_id = {owner_id} AND visibility = 'private'"
        ):
            delete_feed(conn, feed_id)
        purge_private_articles(conn, owner_id)
