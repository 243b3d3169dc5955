"""Loads readers for the digest job: their settings, and the state of their newest digest."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from db.connection import Connection, fetch_column, fetch_scalar
from db.digests.digests import DigestListItem, find_latest_digest
from db.queue.jobs import Priority, notify_scheduler
from db.reading.interests import ReaderInterests, load_reader_interests
from db.reading.mutes import Mutes, load_mutes
from db.users.readers import ReaderPreferences, load_reader_preferences
from db.users.watches import Watch, list_watches


@dataclass(frozen=True, slots=True)
class Subscriber:
    id: int
    preferences: ReaderPreferences
    interests: ReaderInterests
    mutes: Mutes
    watches: list[Watch]
    feed_ids: list[int]  # followed
    always_feed_ids: list[int] = field(default_factory=list)
    is_provisional: bool = False  # the newest digest is rebuilt as articles arrive
    is_rebuild_requested: bool = False
    first_sign_in_at: datetime | None = None  # None if it is in the future, as after the clock was set back
    deferred_since: datetime | None = None  # since when a due digest has waited for the upstream tiers
    latest_digest: DigestListItem | None = None


def load_subscribers(conn: Connection, user_ids: Iterable[int], now: datetime) -> dict[int, Subscriber]:
    """Loads the users in `user_ids` whose accounts are enabled."""
    query = t"""
        SELECT u.id, coalesce(r.provisional_until > {now}, false) AS is_provisional, r.is_rebuild_requested,
            CASE WHEN r.first_sign_in_at <= {now} THEN r.first_sign_in_at END AS first_sign_in_at, r.deferred_since,
            ARRAY(SELECT feed_id FROM followed_feeds(u.id)) AS feed_ids,
            ARRAY(SELECT feed_id FROM followed_feeds(u.id) WHERE always) AS always_feed_ids
        FROM readers r JOIN users u ON u.id = r.user_id
        WHERE u.id = ANY({list(user_ids)}::bigint[]) AND u.disabled_at IS NULL
    """
    rows = conn.execute(query, binary=True).fetchall()
    return {
        row.id: Subscriber(
            preferences=load_reader_preferences(conn, row.id),
            interests=load_reader_interests(conn, row.id),
            mutes=load_mutes(conn, row.id),
            watches=[watch for watch in list_watches(conn, row.id) if watch.in_today],
            latest_digest=find_latest_digest(conn, row.id),
            **row._asdict(),
        )
        for row in rows
    }


def has_analysed_articles(conn: Connection, subscriber: Subscriber) -> bool:
    query = t"""
        SELECT EXISTS (
            SELECT FROM items JOIN analyses USING (article_id) WHERE feed_id = ANY({subscriber.feed_ids}::bigint[])
        )
    """
    return bool(fetch_scalar(conn, query))


def find_latest_feed_creation_time(conn: Connection, subscriber: Subscriber) -> datetime | None:
    query = t"SELECT max(created_at) FROM feeds WHERE id = ANY({subscriber.feed_ids})"
    created_at: datetime | None = fetch_scalar(conn, query)
    return created_at


def list_provisional_digest_user_ids(conn: Connection) -> list[int]:
    """Lists the enabled users whose first digest is still provisional."""
    query = "SELECT id FROM readers JOIN users ON id = user_id WHERE provisional_until > now() AND disabled_at IS NULL"
    return fetch_column(conn, query)


def enqueue_delayed_digests(conn: Connection, user_ids: list[int], delay: timedelta) -> None:
    """Enqueues digest jobs after `delay`. Unlike with `enqueue_jobs`, the rerun of a leased job is delayed too."""
    conn.execute(t"""
        INSERT INTO jobs AS w (tier, job_type, subject_id, priority, not_before)
        SELECT 'presentation', 'digest', id, {int(Priority.NORMAL)}, now() + {delay}
        FROM unnest({user_ids}::bigint[]) AS id ORDER BY id
        ON CONFLICT (job_type, subject_id) DO UPDATE SET revision = w.revision + 1, not_before = excluded.not_before
        WHERE w.lease_token IS NOT NULL OR w.not_before > excluded.not_before
    """)
    notify_scheduler(conn)


def set_provisional_deadline(conn: Connection, user_id: int, deadline: datetime, *, should_extend: bool) -> None:
    """Sets when a first digest stops being provisional. An existing deadline is replaced only with `should_extend`."""
    query = t"""
        UPDATE readers SET provisional_until = {deadline}
        WHERE user_id = {user_id} AND ({should_extend} OR provisional_until = 'infinity')
    """
    conn.execute(query)


def clear_provisional_state(conn: Connection, user_id: int) -> None:
    conn.execute(t"UPDATE readers SET provisional_until = NULL WHERE user_id = {user_id}")
