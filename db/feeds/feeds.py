"""Loads and changes feeds.

`viewer_id` is a user's id, or None for the command line, which sees every feed but the personal ones.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from string.templatelib import Template
from typing import Literal

from psycopg.types.json import Jsonb

from db.analysis.categories import enqueue_category_refit
from db.connection import Connection, fetch_column, fetch_records, fetch_scalar
from db.feeds.deduplication import update_article_scope
from db.feeds.feed_urls import FeedUrl, extract_host, has_possible_secret, redact_url
from db.feeds.retention import lock_articles
from db.feeds.visibility import Visibility
from db.messages import Message, MessageCode, parse_message, parse_message_column
from db.queue.jobs import JobType, Priority, cancel_jobs, enqueue_jobs

# The polling status. Daybrief itself pauses a "stopped" feed, and a "suspended" one while its owner is disabled.
FeedState = Literal["waiting", "healthy", "failing", "stopped", "suspended"]


@dataclass(frozen=True, slots=True)
class Feed:
    id: int
    source_type: Literal["feed", "saved"]
    name: str  # the viewer's own title, else the default
    url: str | None  # None if it is hidden from the viewer
    host: str
    site_url: str | None
    custom_title: str  # the operator's title
    own_title: str
    folder: str  # the path of the viewer's folder
    folder_id: int | None
    default_folder: str
    visibility: str
    previous_visibility: str | None  # set if it was made private because its items leak a secret from its URL
    address_public: bool  # the owner has declared that the URL holds no secret
    owner_id: int | None
    category: str | None
    language: str | None
    feed_text_only: bool
    selector: str | None
    poll_minutes: int | None  # None derives the interval from the publishing rate
    paused: bool
    state: FeedState
    health: Message  # the result of the last poll
    failures: int
    items_per_day: float | None
    polled_at: datetime | None
    succeeded_at: datetime | None
    next_poll: datetime | None
    choice: Literal["follow", "always", "mute"] | None
    followed: bool
    added_at: datetime | None  # when the viewer added it
    added_url: str | None  # as entered, if the viewer added it for themselves
    withheld_count: int  # articles that only the viewer sees, because they repeat a possible secret of the URL
    is_own: bool  # the viewer added it for themselves, or it is their private feed
    is_owned: bool  # the viewer may change its URL
    is_orphaned: bool  # its owner's account is deleted, and its URL may hold their secret
    can_manage: bool  # the viewer may pause, resume, refresh and remove it


@dataclass(frozen=True, slots=True)
class NewFeed:
    parsed_url: FeedUrl
    title: str = ""
    folder: str = ""
    visibility: str = Visibility.SHARED
    category: str | None = None
    selector: str | None = None
    poll_minutes: int | None = None
    feed_text_only: bool = False
    address_public: bool = False
    paused: bool = False


def _select_feeds(conn: Connection, viewer_id: int | None, condition: Template) -> list[Feed]:
    """Loads the sources that match `condition` and that `viewer_id` may see."""
    viewer_feeds = (
        t"SELECT feed_id, title, folder_id, folder_path, is_followed FROM reader_feeds({viewer_id})"
        if viewer_id
        else t"SELECT id, name, NULL::bigint, folder, false FROM feeds WHERE visibility <> 'personal'"
    )
    query = t"""
        SELECT f.id, f.source_type, r.title AS name, f.url, f.host, f.site_url, f.custom_title,
            coalesce(s.title, '') AS own_title, r.is_followed AS followed,
            r.folder_path AS folder, r.folder_id, f.folder AS default_folder, f.visibility, f.owner_id, f.category,
            f.language, f.feed_text_only, f.selector, f.health, f.failures, f.polled_at, f.succeeded_at,
            f.state, f.previous_visibility, f.address_public, f.poll_minutes, f.items_per_day::numeric::float,
            CASE f.visibility WHEN 'personal' THEN s.paused OR f.state = 'stopped' ELSE f.paused END AS paused,
            CASE WHEN s.paused IS NOT TRUE THEN w.not_before END AS next_poll, s.choice, s.added_url,
            coalesce(s.added_at, CASE WHEN f.owner_id = u.id THEN f.created_at END) AS added_at,
            CASE WHEN c.id IS NOT NULL AND (u.id IS NULL OR coalesce(c.owner_id = u.id, u.role = 'admin'))
                THEN (SELECT count(*) FROM articles WHERE feed_id = c.id) ELSE 0 END AS withheld_count,
            s.added_url IS NOT NULL OR (f.visibility = 'private' AND f.owner_id = u.id) IS TRUE AS is_own,
            u.id IS NULL OR f.visibility = 'personal' OR coalesce(o.id = u.id, u.role = 'admin') AS is_owned,
            f.owner_id IS NOT NULL AND o.id IS NULL AS is_orphaned,
            u.id IS NULL OR u.role <> 'reader' OR f.visibility IN ('personal', 'private') AS can_manage
        FROM ({viewer_feeds:q}) r (feed_id, title, folder_id, folder_path, is_followed)
        JOIN feeds f ON f.id = r.feed_id
        LEFT JOIN users u ON u.id = {viewer_id}
        LEFT JOIN users o ON o.id = f.owner_id
        LEFT JOIN feeds c ON c.parent_feed_id = f.id
        LEFT JOIN subscriptions s ON s.user_id = {viewer_id} AND s.feed_id = f.id
        LEFT JOIN jobs w ON w.job_type = 'poll' AND w.subject_id = f.id
        WHERE {condition:q}
        ORDER BY lower(r.folder_path), lower(r.title), f.id
    """
    feeds = [Feed(**parse_message_column(row, "health")) for row in fetch_records(conn, dict, query)]
    return [_redact_feed(feed) for feed in feeds] if viewer_id else feeds


def _redact_feed(feed: Feed) -> Feed:
    """Removes what the viewer must not learn: another user's secret, or that a personal feed was polled for others."""
    url = feed.url or ""
    if feed.visibility == Visibility.PERSONAL:
        is_polled_for_viewer = feed.polled_at and feed.added_at and feed.polled_at >= feed.added_at
        return feed if is_polled_for_viewer else _reset_poll_state(feed)
    if feed.is_owned and feed.is_orphaned:
        return replace(feed, url=redact_url(url), site_url=None)
    if feed.is_owned or (feed.can_manage and not has_possible_secret(url, feed.address_public)):
        return feed
    return replace(feed, url=feed.added_url, site_url=None)


def _reset_poll_state(feed: Feed) -> Feed:
    """Returns `feed` as it would be if the viewer had been the first to add it."""
    host = extract_host(feed.added_url or "")
    return replace(
        feed,
        name=feed.own_title or host,
        url=feed.added_url,
        host=host,
        site_url=None,
        language=None,
        state="waiting",
        health=Message(MessageCode.AWAITING_FIRST_POLL),
        failures=0,
        items_per_day=None,
        polled_at=None,
        succeeded_at=None,
        next_poll=None if feed.paused else feed.added_at,
    )


def list_feeds(conn: Connection, viewer_id: int | None, feed_ids: Sequence[int] | None = None) -> list[Feed]:
    """Lists the feeds that `viewer_id` may see, or those among `feed_ids`, ordered by folder and name."""
    id_condition = t"true" if feed_ids is None else t"f.id = ANY({feed_ids}::bigint[])"
    return _select_feeds(conn, viewer_id, t"f.source_type = 'feed' AND {id_condition:q}")


def list_sources(conn: Connection, viewer_id: int, source_id: int | None = None) -> list[Feed]:
    """Like `list_feeds`, but includes the source that holds the viewer's imported stars."""
    id_condition = t"true" if source_id is None else t"f.id = {source_id}"
    return _select_feeds(conn, viewer_id, t"f.source_type IN ('feed', 'saved') AND {id_condition:q}")


def find_feed(conn: Connection, feed_id: int, viewer_id: int | None) -> Feed | None:
    """Returns the feed, or None if it is missing or hidden from `viewer_id`."""
    return next(iter(list_feeds(conn, viewer_id, [feed_id])), None)


def load_hidden_feed_ids(conn: Connection, viewer_id: int) -> set[int]:
    """Loads the ids of other users' private feeds, including removed ones."""
    return set(fetch_column(conn, t"SELECT feed_id FROM hidden_feeds({viewer_id})"))


def load_private_feed_ids(conn: Connection) -> set[int]:
    """Loads the ids of all private feeds, including removed ones."""
    query = "SELECT id FROM feeds WHERE visibility = 'private' UNION SELECT feed_id FROM removed_private_feeds"
    return set(fetch_column(conn, query))


def list_failing_feeds(conn: Connection, feed_ids: Sequence[int]) -> list[tuple[str, Message]]:
    """Lists the name and health message of each of `feed_ids` that is failing or stopped, except personal feeds."""
    query = t"""
        SELECT name, health FROM feeds
        WHERE id = ANY({feed_ids}) AND state IN ('failing', 'stopped') AND visibility <> 'personal' ORDER BY name
    """
    return [(name, parse_message(health)) for name, health in conn.execute(query)]


def find_feed_ids_by_url(conn: Connection, urls: list[str], owner_id: int | None) -> list[int | None]:
    """Finds the shared, opt-in or `owner_id`'s private feed whose current or original URL is each of `urls`."""
    return fetch_column(
        conn,
        t"""
        WITH requested AS (
            SELECT hash_url(url) AS key, input_index
            FROM unnest({urls}::text[]) WITH ORDINALITY AS g (url, input_index)
        )
        SELECT (
            SELECT id FROM feeds
            WHERE (hash_url(url) = key OR hash_url(original_url) = key)
                AND source_type = 'feed' AND (
                    visibility IN ('shared', 'opt-in')
                    OR visibility = 'private' AND owner_id IS NOT DISTINCT FROM {owner_id}
                )
            ORDER BY hash_url(url) = key DESC, id LIMIT 1
        )
        FROM requested ORDER BY input_index
        """,
    )


def insert_feed(conn: Connection, new_feed: NewFeed, owner_id: int | None) -> int:
    """Inserts a shared, opt-in or private feed, and returns its id. Nothing is enqueued."""
    columns = t"""
        host, is_scheme_inferred, folder, visibility, category, selector, feed_text_only, address_public, poll_minutes,
        paused
    """
    query = t"""
        INSERT INTO feeds (url, original_url, custom_title, owner_id, {columns:q})
        SELECT url, url, title, {owner_id}, {columns:q}
        FROM jsonb_populate_record(NULL::feeds, {Jsonb(asdict(new_feed) | asdict(new_feed.parsed_url))}) RETURNING id
    """
    feed_id: int = fetch_scalar(conn, query)
    return feed_id


def update_feed(conn: Connection, old_feed: Feed, new_feed: Feed) -> None:
    """Stores the settings of `new_feed`, and changes its articles' scope if it becomes or ceases to be private."""
    conn.execute(
        t"""
        UPDATE feeds SET custom_title = {new_feed.custom_title}, owner_id = {new_feed.owner_id},
            category = {new_feed.category}, visibility = {new_feed.visibility},
            feed_text_only = {new_feed.feed_text_only}, selector = {new_feed.selector},
            previous_visibility = {new_feed.previous_visibility}, address_public = {new_feed.address_public},
            poll_minutes = {new_feed.poll_minutes}
        WHERE id = {new_feed.id}
        """
    )
    if new_feed.poll_minutes != old_feed.poll_minutes:
        enqueue_feed_poll(conn, new_feed.id)
    if new_feed.visibility != old_feed.visibility:
        subscribe_owners_to_opt_in_feeds(conn, [new_feed.id])
    is_private = new_feed.visibility == Visibility.PRIVATE
    if has_scope_changed := is_private != (old_feed.visibility == Visibility.PRIVATE):
        update_article_scope(conn, new_feed.id, is_private=is_private)
    if new_feed.category != old_feed.category or has_scope_changed:
        enqueue_category_refit(conn)


def set_default_folder(conn: Connection, feed_ids: Sequence[int], path: str) -> None:
    conn.execute(t"""
        UPDATE feeds SET folder = {path}
        WHERE (id = ANY({feed_ids}::bigint[]) OR parent_feed_id = ANY({feed_ids}::bigint[])) AND folder <> {path}
    """)


def subscribe_owners_to_opt_in_feeds(conn: Connection, feed_ids: list[int]) -> None:
    query = t"""
        INSERT INTO subscriptions (user_id, feed_id, choice)
        SELECT u.id, f.id, 'follow' FROM feeds f JOIN users u ON u.id = f.owner_id
        WHERE f.id = ANY({feed_ids}::bigint[]) AND f.visibility = 'opt-in'
        ON CONFLICT (user_id, feed_id) DO UPDATE SET choice = coalesce(subscriptions.choice, 'follow')
    """
    conn.execute(query)


def set_feed_url(conn: Connection, feed_id: int, feed_url: FeedUrl) -> None:
    """Changes the URL and polls it. That ends a stop, which was caused by the old URL, but not an operator's pause."""
    conn.execute(
        t"""
        UPDATE feeds SET url = {feed_url.url}, original_url = {feed_url.url}, host = {feed_url.host},
            is_scheme_inferred = {feed_url.is_scheme_inferred},
            etag = NULL, last_modified = NULL, document_hash = NULL, items_hash = NULL, last_full_fetch_at = NULL,
            failures = 0, paused = paused AND state <> 'stopped',
            state = CASE state WHEN 'suspended' THEN state ELSE 'waiting' END
        WHERE id = {feed_id}
        """
    )
    enqueue_feed_polls(conn, [feed_id], Priority.URGENT, has_feed_changed=True)


def pause_feed(conn: Connection, feed_id: int) -> None:
    with conn.transaction():
        cancel_jobs(conn, [JobType.POLL], [feed_id])
        conn.execute(t"UPDATE feeds SET paused = true WHERE id = {feed_id}")


def resume_feed(conn: Connection, feed_id: int) -> None:
    with conn.transaction():
        lock_articles(conn)
        query = t"UPDATE feeds SET paused = false, failures = 0, state = 'waiting' WHERE id = {feed_id} AND paused"
        conn.execute(query)
        enqueue_feed_poll(conn, feed_id)


def suspend_private_feeds(conn: Connection, owner_id: int) -> None:
    """Stops polling the feeds of `owner_id` that are private, have credentials in their URL, or only they added."""
    query = t"""
        UPDATE feeds SET paused = true, state = 'suspended'
        WHERE owner_id = {owner_id} AND source_type = 'feed' AND NOT paused
            AND (visibility = 'private' OR url ~ '^\\w+://[^/?#]*@')
        RETURNING id
    """
    lock_articles(conn)
    cancel_jobs(conn, [JobType.POLL], fetch_column(conn, query))
    sync_personal_feed_polling(conn, _list_subscribed_feed_ids(conn, owner_id), disabled_user_id=owner_id)


def resume_suspended_feeds(conn: Connection, owner_id: int) -> None:
    for feed_id in fetch_column(conn, t"SELECT id FROM feeds WHERE owner_id = {owner_id} AND state = 'suspended'"):
        resume_feed(conn, feed_id)
    lock_articles(conn)
    sync_personal_feed_polling(conn, _list_subscribed_feed_ids(conn, owner_id), enabled_user_id=owner_id)


def _list_subscribed_feed_ids(conn: Connection, user_id: int) -> list[int]:
    return fetch_column(conn, t"SELECT feed_id FROM subscriptions WHERE user_id = {user_id}")


def sync_personal_feed_polling(
    conn: Connection,
    feed_ids: Sequence[int],
    priority: int = Priority.BACKFILL,
    *,
    enabled_user_id: int | None = None,
    disabled_user_id: int | None = None,
) -> None:
    """Pauses each personal feed that has no enabled, unpaused subscriber, and resumes the others unless stopped.

    `enabled_user_id` and `disabled_user_id` name an account whose `disabled_at` is about to change.
    """
    rows = conn.execute(t"""
        UPDATE feeds f SET paused = NOT paused
        WHERE id = ANY({feed_ids}::bigint[]) AND visibility = 'personal' AND state <> 'stopped' AND paused = EXISTS (
            SELECT FROM subscriptions s JOIN users u ON u.id = s.user_id
            WHERE s.feed_id = f.id AND s.added_url IS NOT NULL AND NOT s.paused
                AND (u.disabled_at IS NULL OR u.id = {enabled_user_id}) AND u.id IS DISTINCT FROM {disabled_user_id}
        )
        RETURNING id, paused
    """).fetchall()
    cancel_jobs(conn, [JobType.POLL], [row.id for row in rows if row.paused])
    enqueue_feed_polls(conn, [row.id for row in rows if not row.paused], priority)


def enqueue_feed_poll(conn: Connection, feed_id: int) -> None:
    """Enqueues an urgent poll, unless the feed is paused."""
    enqueue_feed_polls(conn, [feed_id], Priority.URGENT)


def enqueue_all_feed_polls(conn: Connection) -> list[int]:
    """Makes every active feed's poll due immediately, keeping its priority. Returns the ids, except personal ones."""
    enqueue_feed_polls(conn, None, Priority.BACKFILL)
    return fetch_column(conn, "SELECT id FROM feeds WHERE NOT paused AND visibility <> 'personal' ORDER BY id")


def enqueue_feed_polls(
    conn: Connection, feed_ids: Sequence[int] | None, priority: int, *, has_feed_changed: bool = False
) -> None:
    """Enqueues a poll of each of `feed_ids` that is not paused, or of all feeds if it is None."""
    condition = t"true" if feed_ids is None else t"f.id = ANY({feed_ids}::bigint[])"
    rows = conn.execute(
        t"""
        SELECT f.id, f.host, w.dead_lettered_at IS NOT NULL AS is_dead_lettered
        FROM feeds f LEFT JOIN jobs w ON w.job_type = 'poll' AND w.subject_id = f.id
        WHERE NOT f.paused AND {condition:q} ORDER BY f.id
        """
    ).fetchall()
    # A running poll is sufficient, unless the feed has changed. A dead-lettered poll is requeued.
    with conn.transaction():
        lock_articles(conn)  # avoids a deadlock: the crawler's commits lock the same rows in another order
        for has_input_changed in (False, True):
            hosts_by_id = {
                row.id: row.host for row in rows if (has_feed_changed or row.is_dead_lettered) == has_input_changed
            }
            enqueue_jobs(
                conn,
                JobType.POLL,
                hosts_by_id,
                hosts=hosts_by_id.values(),
                priority=priority,
                has_input_changed=has_input_changed,
            )
