"""Stores personal feeds: public URLs that readers added for themselves, each polled once for all of them.

Every caller that changes one must hold `lock_articles`, which also keeps a URL from being inserted twice.
"""

import secrets
from collections.abc import Sequence
from dataclasses import asdict

from psycopg.types.json import Jsonb

from db.connection import Connection, fetch_column
from db.feeds.feed_urls import FeedUrl, extract_host, has_possible_secret
from db.feeds.feeds import NewFeed, enqueue_feed_polls, sync_personal_feed_polling
from db.feeds.subscriptions import move_feed_references
from db.queue.jobs import JobType, Priority, cancel_jobs

# Ids are random, because a sequential id would tell a reader whether the feed existed before they added it.
PERSONAL_FEED_ID_RANGE = range(10**9, 2**31)


def load_personal_feed_ids(conn: Connection, user_id: int) -> set[int]:
    query = t"SELECT id FROM visible_feed_rows({user_id}) WHERE visibility = 'personal'"
    return set(fetch_column(conn, query))


def find_personal_feed_id(conn: Connection, url: str) -> int | None:
    """Finds the personal feed whose current or original URL is `url`. The result must not reach a non-subscriber."""
    query = t"""
        SELECT id FROM feeds
        WHERE visibility = 'personal' AND (hash_url(url) = hash_url({url}) OR hash_url(original_url) = hash_url({url}))
        ORDER BY hash_url(original_url) = hash_url({url}) DESC, created_at LIMIT 1
    """
    return next(iter(fetch_column(conn, query)), None)


def find_subscribed_feed_id(conn: Connection, user_id: int, url: str) -> int | None:
    """Finds the personal feed of `user_id` whose current or original URL is `url`."""
    query = t"""
        SELECT id FROM feeds f JOIN subscriptions s ON s.feed_id = f.id AND s.user_id = {user_id}
        WHERE (hash_url(f.url) = hash_url({url}) OR hash_url(f.original_url) = hash_url({url}))
            AND f.visibility = 'personal' AND s.added_url IS NOT NULL
    """
    return next(iter(fetch_column(conn, query)), None)


def ensure_personal_feed(conn: Connection, feed_url: FeedUrl) -> int:
    """Returns the id of the personal feed for `feed_url`, inserting it if it is missing. Nothing is enqueued."""
    while not (feed_id := find_personal_feed_id(conn, feed_url.url)):  # repeats if the random id is taken
        conn.execute(t"""
            INSERT INTO feeds (id, url, original_url, host, is_scheme_inferred, visibility, address_public)
            OVERRIDING SYSTEM VALUE
            VALUES (
                {secrets.choice(PERSONAL_FEED_ID_RANGE)}, {feed_url.url}, {feed_url.url}, {feed_url.host},
                {feed_url.is_scheme_inferred}, 'personal', true
            )
            ON CONFLICT (id) DO NOTHING
        """)
    return feed_id


def restart_personal_feeds(conn: Connection, feed_ids: Sequence[int], priority: int) -> None:
    """Clears the failures of each feed, including a stop, and polls it if a subscriber is active."""
    conn.execute(t"""
        UPDATE feeds SET failures = 0, state = CASE state WHEN 'stopped' THEN 'waiting' ELSE state END
        WHERE id = ANY({feed_ids}::bigint[])
    """)
    sync_personal_feed_polling(conn, feed_ids, priority)
    enqueue_feed_polls(conn, feed_ids, priority, has_feed_changed=True)


def share_personal_feed(conn: Connection, feed_id: int, new_feed: NewFeed, owner_id: int | None) -> None:
    """Turns a personal feed into `new_feed`. Its poll state is reset, so that it reads like a newly added feed."""
    columns = t"folder, visibility, category, selector, feed_text_only, address_public, poll_minutes, paused"
    conn.execute(t"""
        UPDATE feeds SET ({columns:q}) = (
                SELECT {columns:q} FROM jsonb_populate_record(NULL::feeds, {Jsonb(asdict(new_feed))})
            ),
            custom_title = {new_feed.title}, owner_id = {owner_id}, url = {new_feed.parsed_url.url},
            original_url = {new_feed.parsed_url.url}, host = {new_feed.parsed_url.host}, title = '', site_url = NULL,
            state = 'waiting', health = DEFAULT, failures = 0, items_per_day = NULL, created_at = now(),
            polled_at = NULL, succeeded_at = NULL, last_full_fetch_at = NULL, etag = NULL, last_modified = NULL,
            document_hash = NULL, items_hash = NULL
        WHERE id = {feed_id}
    """)
    conn.execute(t"UPDATE subscriptions SET paused = false, choice = 'mute' WHERE feed_id = {feed_id} AND paused")
    cancel_jobs(conn, [JobType.POLL], [feed_id])


def unshare_feed(conn: Connection, feed_id: int) -> None:
    """Makes a shared or opt-in feed a personal feed of the readers who added it. They keep its title and folder."""
    conn.execute(t"DELETE FROM subscriptions WHERE feed_id = {feed_id} AND added_url IS NULL")
    conn.execute(t"""
        UPDATE subscriptions s SET title = coalesce(nullif(s.title, ''), f.custom_title), has_own_folder = true,
            folder_id = (SELECT r.folder_id FROM reader_feeds(s.user_id) r WHERE r.feed_id = s.feed_id)
        FROM feeds f WHERE f.id = s.feed_id AND f.id = {feed_id}
    """)
    conn.execute(t"""
        UPDATE feeds SET visibility = 'personal', custom_title = '', folder = '', owner_id = NULL, category = NULL,
            selector = NULL, feed_text_only = false, poll_minutes = NULL, address_public = true
        WHERE id = {feed_id}
    """)


def detach_subscribers(conn: Connection, feed_id: int) -> None:
    """Gives the readers who added a shared or opt-in feed a personal feed of the URL that they entered.

    Call it before the feed becomes private or is deleted. A URL with a possible secret is not copied.
    """
    query = t"""
        SELECT s.user_id, s.added_url, r.folder_id FROM subscriptions s JOIN feeds f ON f.id = s.feed_id
        JOIN LATERAL reader_feeds(s.user_id) r ON r.feed_id = f.id
        WHERE f.id = {feed_id} AND f.visibility IN ('shared', 'opt-in') AND s.added_url IS NOT NULL
            AND s.user_id IS DISTINCT FROM f.owner_id
    """
    for user_id, url, folder_id in conn.execute(query).fetchall():
        if has_possible_secret(url):
            continue
        personal_id = ensure_personal_feed(conn, FeedUrl(url, extract_host(url), is_scheme_inferred=False))
        conn.execute(t"""
            UPDATE subscriptions SET feed_id = {personal_id}, has_own_folder = true, folder_id = {folder_id}
            WHERE user_id = {user_id} AND feed_id = {feed_id}
                AND NOT EXISTS (SELECT FROM subscriptions WHERE user_id = {user_id} AND feed_id = {personal_id})
        """)
        move_feed_references(conn, user_id, feed_id, personal_id)
        restart_personal_feeds(conn, [personal_id], Priority.NORMAL)


def delete_hidden_feed_filters(conn: Connection, feed_id: int) -> None:
    """Deletes the filters on a personal feed of the readers who no longer have it."""
    conn.execute(t"""
        DELETE FROM filters WHERE feed_id = {feed_id}
            AND user_id NOT IN (SELECT user_id FROM subscriptions WHERE feed_id = {feed_id} AND added_url IS NOT NULL)
    """)
