"""Stores what one reader has set for a feed: that they added it, and their own title, folder and pause."""

from collections.abc import Sequence
from dataclasses import dataclass

from db.connection import Connection, fetch_record


@dataclass(frozen=True, slots=True)
class NewSubscription:
    added_url: str | None  # None follows the feed without making it one of the reader's own
    title: str
    folder: str
    paused: bool = False


@dataclass(frozen=True, slots=True)
class OwnFeedQuota:
    limit: int
    used_count: int


def upsert_subscription(conn: Connection, user_id: int, feed_id: int, subscription: NewSubscription) -> None:
    """Follows the feed. An empty title or folder keeps the current one."""
    conn.execute(t"""
        INSERT INTO subscriptions AS s
            (user_id, feed_id, choice, added_url, added_at, title, has_own_folder, folder_id, paused)
        VALUES (
            {user_id}, {feed_id}, 'follow', {subscription.added_url}, now(), {subscription.title},
            {bool(subscription.folder)}, ensure_folder({user_id}, {subscription.folder}), {subscription.paused}
        )
        ON CONFLICT (user_id, feed_id) DO UPDATE SET
            choice = CASE s.choice WHEN 'always' THEN 'always' ELSE 'follow' END,
            added_url = coalesce(s.added_url, excluded.added_url), added_at = coalesce(s.added_at, excluded.added_at),
            title = coalesce(nullif(excluded.title, ''), s.title),
            has_own_folder = s.has_own_folder OR excluded.has_own_folder,
            folder_id = coalesce(excluded.folder_id, s.folder_id)
    """)


def set_own_title(conn: Connection, user_id: int, feed_ids: Sequence[int], title: str) -> None:
    """Sets the reader's title of each feed. An empty `title` selects the feed's name."""
    conn.execute(t"""
        INSERT INTO subscriptions (user_id, feed_id, title) SELECT {user_id}, unnest({feed_ids}::bigint[]), {title}
        ON CONFLICT (user_id, feed_id) DO UPDATE SET title = excluded.title
    """)


def set_own_folder(conn: Connection, user_id: int, feed_ids: Sequence[int], path: str | None) -> None:
    """Files each feed for the reader. An empty `path` means no folder, and None the feed's default folder."""
    conn.execute(t"""
        INSERT INTO subscriptions (user_id, feed_id, has_own_folder, folder_id)
        SELECT {user_id}, unnest({feed_ids}::bigint[]), {path is not None}, (SELECT ensure_folder({user_id}, {path}))
        ON CONFLICT (user_id, feed_id) DO UPDATE
        SET has_own_folder = excluded.has_own_folder, folder_id = excluded.folder_id
    """)


def set_subscription_paused(conn: Connection, user_id: int, feed_id: int, is_paused: bool) -> None:
    conn.execute(t"UPDATE subscriptions SET paused = {is_paused} WHERE user_id = {user_id} AND feed_id = {feed_id}")


def clear_added_url(conn: Connection, user_id: int, feed_id: int) -> None:
    """Makes the feed no longer one of the reader's own."""
    query = t"""
        UPDATE subscriptions SET added_url = NULL, added_at = NULL WHERE user_id = {user_id} AND feed_id = {feed_id}
    """
    conn.execute(query)


def delete_subscription(conn: Connection, user_id: int, feed_id: int) -> None:
    conn.execute(t"DELETE FROM subscriptions WHERE user_id = {user_id} AND feed_id = {feed_id}")


def move_feed_references(conn: Connection, user_id: int, feed_id: int, new_feed_id: int) -> None:
    """Points the reader's filters and briefings at `new_feed_id` in place of `feed_id`."""
    conn.execute(t"UPDATE filters SET feed_id = {new_feed_id} WHERE user_id = {user_id} AND feed_id = {feed_id}")
    conn.execute(t"""
        UPDATE briefings SET feeds = array_replace(feeds, {feed_id}::bigint, {new_feed_id}::bigint)
        WHERE owner_id = {user_id} AND {feed_id} = ANY(feeds)
    """)


def load_added_urls(conn: Connection, feed_id: int) -> dict[int, str]:
    """Maps each reader who added `feed_id` for themselves to the URL that they entered."""
    query = t"SELECT user_id, added_url FROM subscriptions WHERE feed_id = {feed_id} AND added_url IS NOT NULL"
    return dict(conn.execute(query).fetchall())


def load_own_feed_quota(conn: Connection, user_id: int) -> OwnFeedQuota:
    query = t"""
        SELECT own_feed_limit AS limit, (
            SELECT count(*) FROM (
                SELECT feed_id FROM subscriptions JOIN visible_feeds({user_id}) USING (feed_id)
                WHERE user_id = {user_id} AND added_url IS NOT NULL
                UNION SELECT id FROM feeds
                WHERE visibility = 'private' AND owner_id = {user_id} AND source_type = 'feed'
            ) own
        ) AS used_count
        FROM readers WHERE user_id = {user_id}
    """
    return fetch_record(conn, OwnFeedQuota, query) or OwnFeedQuota(0, 0)


def load_own_feed_limits_by_user(conn: Connection) -> dict[int, int]:
    return dict(conn.execute("SELECT user_id, own_feed_limit FROM readers").fetchall())


def set_own_feed_limit(conn: Connection, user_id: int, limit: int) -> bool:
    """Returns False if there is no such user."""
    return bool(conn.execute(t"UPDATE readers SET own_feed_limit = {limit} WHERE user_id = {user_id}").rowcount)
