"""The status of the feeds and tiers that supply the articles for digests."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from db.connection import Connection, fetch_records, fetch_scalar
from db.queue.jobs import Priority


class FeedStatus(NamedTuple):
    id: int
    name: str
    site: str
    folder: str
    items_per_day: float | None
    failures: int
    succeeded_at: datetime | None


def load_analysis_watermark(conn: Connection) -> datetime:
    """Returns the time before which every analysis is committed: the start of the oldest open transaction.

    `analysed_at` is the start time of the analysis's transaction. The result is at most one hour ago.
    """
    query = """
        SELECT now() - least(coalesce(max(clock_timestamp() - xact_start), '0'), '1 hour') FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    """
    watermark: datetime = fetch_scalar(conn, query)
    return watermark


def load_feed_statuses(conn: Connection, feed_ids: Iterable[int]) -> dict[int, FeedStatus]:
    query = t"""
        SELECT id, name, site, folder, items_per_day, succeeded_at,
            CASE WHEN paused THEN 0 ELSE failures END AS failures
        FROM feeds WHERE id = ANY({list(feed_ids)}::bigint[])
    """
    return {feed.id: feed for feed in fetch_records(conn, FeedStatus, query)}


def has_pending_article_jobs(conn: Connection) -> bool:
    query = """
        SELECT EXISTS (
            SELECT FROM jobs
            WHERE job_type IN ('page', 'words', 'analyse') AND dead_lettered_at IS NULL AND not_before <= now()
        )
    """
    return bool(fetch_scalar(conn, query))


def find_oldest_pending_job_time(conn: Connection, now: datetime) -> datetime | None:
    """Returns the earliest `not_before` of the due poll and article jobs of normal or more urgent priority."""
    query = t"""
        SELECT min(not_before) FROM jobs WHERE job_type IN ('poll', 'page', 'words', 'analyse')
            AND priority <= {int(Priority.NORMAL)} AND dead_lettered_at IS NULL AND not_before <= {now}
    """
    due_at: datetime | None = fetch_scalar(conn, query)
    return due_at


def is_upstream_tier_paused(conn: Connection) -> bool:
    return bool(fetch_scalar(conn, "SELECT EXISTS (SELECT FROM tiers WHERE paused AND name <> 'presentation')"))
