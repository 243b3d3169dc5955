"""Deletes articles when they expire or when their feed is removed."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from string.templatelib import Template

from db.analysis.stories import delete_empty_stories, lock_stories
from db.connection import Connection, fetch_column
from db.feeds.revisions import delete_unused_revisions
from db.queue.jobs import JobType, Priority, cancel_jobs, enqueue_jobs

MIN_RETAINED_ARTICLES_PER_FEED = 20
CLOCK_JUMP_CONFIRMATION_DAYS = 7
UNLISTED_ITEM_RETENTION = timedelta(days=90)  # a feed may drop an item and list it again later


def _build_starred_or_corrected_condition(article_alias: str) -> Template:
    return t"""(
        EXISTS (SELECT FROM reactions r WHERE r.article_id = {article_alias:i}.id AND r.reaction_type = 'star')
        OR EXISTS (SELECT FROM corrections c WHERE c.article_id = {article_alias:i}.id)
    )"""


def _build_kept_unread_condition(article_alias: str) -> Template:
    return t"""EXISTS (
        SELECT FROM unread_overrides k WHERE k.article_id = {article_alias:i}.id AND NOT EXISTS (
            SELECT FROM reactions WHERE (user_id, article_id, reaction_type) = (k.user_id, {article_alias:i}.id, 'read')
        )
    )"""


def lock_articles(conn: Connection) -> None:
    """Locks all articles until the transaction ends. Call it before taking other locks, to add, delete or move any."""
    conn.execute("SELECT pg_advisory_xact_lock(hashtext('articles'))")


def advance_retention_clock(conn: Connection, now: datetime) -> datetime:
    """Records that pruning ran today, and returns the reference time for computing article age.

    A gap in the recorded days may mean that the clock is wrong. After one, the reference time is from before the gap,
    until pruning has run on `CLOCK_JUMP_CONFIRMATION_DAYS` consecutive days.
    """
    today = now.astimezone(UTC).date()
    conn.execute(t"INSERT INTO prune_days VALUES ({today}) ON CONFLICT DO NOTHING")
    query = t"SELECT day FROM prune_days WHERE day <= {today} ORDER BY day DESC LIMIT {CLOCK_JUMP_CONFIRMATION_DAYS}"
    days = fetch_column(conn, query)
    conn.execute(t"DELETE FROM prune_days WHERE day NOT BETWEEN {days[-1]} AND {today}")
    return now if (today - days[-1]).days < len(days) else datetime.combine(days[-1], time(), UTC)


def list_expired_article_ids(conn: Connection, seen_before: datetime, limit: int) -> list[int]:
    return fetch_column(
        conn,
        t"""
        WITH newest AS MATERIALIZED (
            SELECT i.article_id FROM feeds f, LATERAL (
                SELECT article_id FROM items WHERE feed_id = f.id AND published IS NOT NULL
                ORDER BY published DESC, article_id DESC LIMIT {MIN_RETAINED_ARTICLES_PER_FEED}
            ) i
        )
        SELECT id FROM articles a
        WHERE first_seen < {seen_before} AND NOT EXISTS (SELECT FROM newest WHERE article_id = a.id)
            AND NOT {_build_starred_or_corrected_condition("a"):q} AND NOT {_build_kept_unread_condition("a"):q}
        ORDER BY first_seen LIMIT {limit}
        """,
    )


def list_exclusive_article_ids(conn: Connection, feed_id: int) -> list[int]:
    """Lists the articles that only `feed_id` lists, and that are neither starred nor corrected."""
    return fetch_column(
        conn,
        t"""
        SELECT a.id FROM items i JOIN articles a ON a.id = i.article_id
        WHERE i.feed_id = {feed_id} AND NOT {_build_starred_or_corrected_condition("a"):q}
            AND NOT EXISTS (SELECT FROM items o WHERE o.article_id = a.id AND o.feed_id <> i.feed_id)
        """,
    )


def record_removed_private_feed(conn: Connection, feed_id: int) -> None:
    """Keeps a private feed hidden after its removal from the users who read it while it was shared."""
    conn.execute(
        t"""
        INSERT INTO removed_private_feeds (feed_id, owner_id)
        SELECT id, owner_id FROM feeds WHERE id = {feed_id} AND visibility = 'private'
        """
    )


def record_starred_article_owners(conn: Connection, feed_id: int) -> None:
    """Sets `retained_for` on a removed feed's articles to the users who starred them and may see them.

    Only they still see them. Of a private feed, other users' stars keep only their headlines.
    """
    rows = conn.execute(t"""
        UPDATE articles a SET retained_for = ARRAY(
            SELECT user_id FROM reactions r WHERE article_id = a.id AND reaction_type = 'star'
                AND (a.scope = 0 OR EXISTS (SELECT FROM visible_feeds(r.user_id) v WHERE v.feed_id = {feed_id}))
        )
        WHERE feed_id = {feed_id}
        RETURNING id, scope <> 0 AND retained_for = '{{}}' AS is_hidden_from_all
    """)
    _erase_articles(conn, [row.id for row in rows if row.is_hidden_from_all])


def purge_private_articles(conn: Connection, owner_id: int) -> None:
    """Deletes the retained articles of the removed private feeds of `owner_id`. Others' stars keep their headlines."""
    query = t"""
        SELECT a.id FROM articles a JOIN removed_private_feeds f ON f.feed_id = a.scope WHERE f.owner_id = {owner_id}
    """
    article_ids = fetch_column(conn, query)
    conn.execute(t"DELETE FROM reactions WHERE user_id = {owner_id} AND article_id = ANY({article_ids}::bigint[])")
    _erase_articles(conn, article_ids)


def _erase_articles(conn: Connection, article_ids: Sequence[int]) -> None:
    """Deletes articles that nobody may see. Of a starred one it keeps only the id, the date and the starred titles."""
    if not article_ids:
        return
    delete_unstarred_articles(conn, article_ids)
    starred_ids = fetch_column(conn, t"SELECT id FROM articles WHERE id = ANY({article_ids}::bigint[])")
    delete_article_analyses(conn, starred_ids)
    # Each star gets a new revision, because a star on another article may share the old one.
    conn.execute(t"""
        WITH stars AS (
            SELECT r.user_id, r.article_id, coalesce(v.title, a.title) AS title,
                nextval(pg_get_serial_sequence('article_revisions', 'id')) AS revision_id
            FROM reactions r JOIN articles a ON a.id = r.article_id
            LEFT JOIN article_revisions v ON v.id = r.revision_id
            WHERE a.id = ANY({starred_ids}::bigint[]) AND r.reaction_type = 'star'
        ), headlines AS (
            INSERT INTO article_revisions (id, title) OVERRIDING SYSTEM VALUE SELECT revision_id, title FROM stars
        ), updated_stars AS (
            UPDATE reactions r SET revision_id = s.revision_id FROM stars s
            WHERE (r.user_id, r.article_id, r.reaction_type) = (s.user_id, s.article_id, 'star')
        ), deleted_pictures AS (
            DELETE FROM pictures WHERE article_id = ANY({starred_ids}::bigint[])
        ), deleted_corrections AS (
            DELETE FROM corrections WHERE article_id = ANY({starred_ids}::bigint[])
        )
        UPDATE articles SET title = '', text = '', html = '', text_source = 'feed', tags = '{{}}',
            retained_for = '{{}}', paragraph_hashes = '{{}}', url = NULL, author = NULL, image_url = NULL,
            enclosure_url = NULL, discussion_url = NULL, publisher = NULL, publisher_url = NULL, page_key = NULL,
            site_key = NULL
        WHERE id = ANY({starred_ids}::bigint[])
    """)
    delete_unused_revisions(conn)


def delete_articles(conn: Connection, article_ids: Sequence[int]) -> None:
    """Deletes `article_ids` with their reactions. Unless the stars have moved, use `delete_unstarred_articles`."""
    delete_article_analyses(conn, article_ids)
    cancel_jobs(conn, [JobType.PAGE], article_ids)
    conn.execute(t"DELETE FROM articles WHERE id = ANY({article_ids}::bigint[])")


def delete_unstarred_articles(conn: Connection, article_ids: Sequence[int]) -> None:
    """Deletes `article_ids`, except starred ones: a reader may have starred one since the caller listed it."""
    if not article_ids:
        return
    delete_article_analyses(conn, article_ids)
    cancel_jobs(conn, [JobType.PAGE], article_ids)
    # The row locks wait for concurrent stars, which the next statement then sees.
    locked_ids = fetch_column(
        conn, t"SELECT id FROM articles WHERE id = ANY({article_ids}::bigint[]) ORDER BY id FOR UPDATE"
    )
    query = t"""
        DELETE FROM articles a WHERE id = ANY({locked_ids}::bigint[])
            AND NOT EXISTS (SELECT FROM reactions WHERE article_id = a.id AND reaction_type = 'star')
        RETURNING id
    """
    if starred_ids := set(locked_ids).difference(fetch_column(conn, query)):
        enqueue_jobs(conn, JobType.PREPROCESS, starred_ids, priority=Priority.BACKFILL)


def delete_article_analyses(conn: Connection, article_ids: Sequence[int]) -> None:
    """Removes articles from the preprocess and analyse queues, their stories and the term statistics."""
    if article_ids:
        # Lock order: job rows, then stories, as in the workers that commit these jobs.
        cancel_jobs(conn, [JobType.PREPROCESS], article_ids)
        cancel_jobs(conn, [JobType.ANALYSE], article_ids)
        lock_stories(conn)
        story_ids = fetch_column(
            conn, t"DELETE FROM analyses WHERE article_id = ANY({article_ids}::bigint[]) RETURNING story_id"
        )
        conn.execute(t"DELETE FROM documents WHERE article_id = ANY({article_ids}::bigint[])")
        delete_empty_stories(conn, story_ids)


def delete_expired_crawler_records(conn: Connection, now: datetime) -> None:
    """Deletes expired records of pruned items, host state, 403 responses and robots.txt files."""
    conn.execute(t"DELETE FROM items WHERE article_id IS NULL AND unlisted_at < {now - UNLISTED_ITEM_RETENTION}")
    conn.execute(t"DELETE FROM hosts WHERE greatest(next_request_at, throttled_until) < {now - timedelta(days=1)}")
    conn.execute(t"DELETE FROM forbidden_responses WHERE last_response_at < {now - timedelta(days=1)}")
    conn.execute(t"DELETE FROM robots WHERE fetched_at < {now - timedelta(days=7)}")
