"""Reports the state of the job queue to admins, and applies their retry, discard and pause actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from db.connection import Connection, fetch_records, fetch_scalar
from db.queue.heartbeats import HEARTBEAT_TIMEOUT_SECONDS, SCHEDULER_ROLE
from db.queue.jobs import JobType, notify_scheduler
from db.queue.scheduling import is_scheduler_running
from db.queue.tiers import Tier

THROUGHPUT_WINDOW_MINUTES = 5
# Polls, digests, briefings and instance-wide jobs schedule their own next run, so their rows must never be discarded.
RECURRING_JOB_TYPES = [
    job_type.value
    for job_type in JobType
    if job_type in (JobType.POLL, JobType.DIGEST, JobType.BRIEFING) or job_type.subject_type is None
]
_TIER_NAMES = [tier.value for tier in Tier]


@dataclass(frozen=True)
class QueueStatus:
    tier: str
    paused: bool
    disk_full: bool
    waiting_count: int  # due, with no active lease
    expired_lease_count: int  # the waiting jobs whose lease has expired
    running_count: int
    retrying_count: int  # failed, and backing off
    dead_letter_count: int
    oldest_wait_seconds: float | None  # how long the oldest waiting job has been due
    recent_completed_count: int  # in the last THROUGHPUT_WINDOW_MINUTES
    jobs_per_minute: float
    seconds_per_job: float | None
    seconds_without_worker: float | None  # since the tier's last heartbeat; None if it never had a worker


@dataclass(frozen=True)
class ProcessStatus:
    name: str
    role: str
    host: str
    started_at: datetime
    heartbeat_age_seconds: float
    leased_job_count: int
    report: dict[str, Any]

    @property
    def is_alive(self) -> bool:
        return self.heartbeat_age_seconds < HEARTBEAT_TIMEOUT_SECONDS


@dataclass(frozen=True)
class QueueSnapshot:
    taken_at: datetime
    queues: list[QueueStatus]
    processes: list[ProcessStatus]
    is_scheduler_connected: bool

    def list_live_processes(self, role: str) -> list[ProcessStatus]:
        return [process for process in self.processes if process.role == role and process.is_alive]

    @property
    def scheduler_report(self) -> dict[str, Any]:
        """The latest broker and disk status from a live scheduler, or {} if there is none."""
        schedulers = self.list_live_processes(SCHEDULER_ROLE) if self.is_scheduler_connected else []
        return min(schedulers, key=lambda process: process.heartbeat_age_seconds).report if schedulers else {}


@dataclass(frozen=True)
class DeadLetter:
    id: int
    tier: str
    job_type: str
    subject_id: int
    label: str | None  # the feed's name, the article's title or the user's email; None if the subject is private
    attempts: int
    error: str
    dead_lettered_at: datetime


def load_queue_snapshot(conn: Connection) -> QueueSnapshot:
    return QueueSnapshot(
        fetch_scalar(conn, "SELECT now()"),
        _list_queue_statuses(conn),
        _list_process_statuses(conn),
        is_scheduler_running(conn),
    )


def _list_queue_statuses(conn: Connection) -> list[QueueStatus]:
    query = t"""
        SELECT t.name AS tier, t.paused, t.disk_full, w.*, d.*,
            extract(epoch FROM now() - greatest(
                t.last_worker_at, (SELECT max(heartbeat_at) FROM workers WHERE role = t.name)
            ))::float AS seconds_without_worker
        FROM tiers t, LATERAL (
            SELECT count(*) FILTER (WHERE due_at <= now()) AS waiting_count,
                count(*) FILTER (WHERE due_at <= now() AND lease_token IS NOT NULL) AS expired_lease_count,
                count(*) FILTER (WHERE due_at > now() AND lease_token IS NOT NULL) AS running_count,
                count(*) FILTER (WHERE due_at > now() AND lease_token IS NULL AND attempts > 0) AS retrying_count,
                count(dead_lettered_at) AS dead_letter_count,
                extract(epoch FROM now() - min(due_at) FILTER (WHERE due_at <= now()))::float AS oldest_wait_seconds
            FROM jobs, LATERAL (
                SELECT CASE WHEN dead_lettered_at IS NULL THEN coalesce(leased_until, not_before) END AS due_at
            ) d
            WHERE tier = t.name
        ) w, LATERAL (
            SELECT coalesce(sum(job_count), 0) AS recent_completed_count,
                coalesce(sum(job_count) * 60 / greatest(extract(epoch FROM now() - min(minute)), 60), 0)
                    ::float AS jobs_per_minute,
                sum(busy_seconds) / nullif(sum(job_count), 0) AS seconds_per_job
            FROM job_statistics
            WHERE tier = t.name
                AND minute >= date_trunc('minute', now()) - make_interval(mins => {THROUGHPUT_WINDOW_MINUTES})
        ) d
        ORDER BY array_position({_TIER_NAMES}, t.name)
    """
    return fetch_records(conn, QueueStatus, query)


def _list_process_statuses(conn: Connection) -> list[ProcessStatus]:
    query = t"""
        SELECT name, role, host, started_at, report,
            extract(epoch FROM now() - heartbeat_at)::float AS heartbeat_age_seconds,
            (SELECT count(*) FROM jobs
             WHERE tier = role AND lease_token IS NOT NULL AND worker = name
                 AND leased_until > now()) AS leased_job_count
        FROM workers ORDER BY array_position({_TIER_NAMES}, role), name
    """
    return fetch_records(conn, ProcessStatus, query)


def load_database_size_bytes(conn: Connection) -> int:
    return int(fetch_scalar(conn, "SELECT pg_database_size(current_database())"))


def load_throughput_history(conn: Connection, bucket_duration: timedelta, bucket_count: int) -> dict[str, list[int]]:
    """Counts each tier's completed jobs in the last `bucket_count` intervals of `bucket_duration`, oldest first."""
    counts_by_tier = {tier.value: [0] * bucket_count for tier in Tier}
    rows = conn.execute(
        t"""
        SELECT tier, floor(extract(epoch FROM now() - minute) / {bucket_duration.total_seconds()})::int
            AS buckets_ago, sum(job_count) AS job_count
        FROM job_statistics WHERE minute > now() - {bucket_duration * bucket_count} AND minute <= now()
        GROUP BY 1, 2
        """
    )
    for row in rows:
        counts_by_tier[row.tier][-1 - row.buckets_ago] = row.job_count
    return counts_by_tier


def list_dead_letters(conn: Connection, limit: int, viewer_id: int | None = None) -> list[DeadLetter]:
    """Lists dead letters, newest first. Private feeds and articles are labelled only if `viewer_id` may see them.

    The jobs of other readers' personal feeds, and of articles that only those list, are omitted.
    """
    query = t"""
        WITH visible AS (SELECT feed_id FROM visible_feeds({viewer_id}))
        SELECT w.id, w.tier, w.job_type, w.subject_id, w.attempts, w.error, w.dead_lettered_at, CASE
            WHEN w.job_type = ANY({_list_job_types("feed")})
                THEN (SELECT name FROM feeds WHERE id = w.subject_id AND id IN (TABLE visible))
            WHEN w.job_type = ANY({_list_job_types("article")}) THEN
                (SELECT title FROM articles WHERE id = w.subject_id AND (scope = 0 OR scope IN (TABLE visible)))
            WHEN w.job_type = ANY({_list_job_types("user")}) THEN (SELECT email FROM users WHERE id = w.subject_id)
            ELSE '' END AS label
        FROM jobs w WHERE w.dead_lettered_at IS NOT NULL AND (
            SELECT bool_and(f.visibility = 'personal' AND f.id NOT IN (TABLE visible)) FROM feeds f WHERE f.id IN (
                SELECT w.subject_id WHERE w.job_type = ANY({_list_job_types("feed")})
                UNION ALL SELECT feed_id FROM items
                WHERE article_id = w.subject_id AND w.job_type = ANY({_list_job_types("article")})
                UNION ALL SELECT i.feed_id FROM pictures p JOIN items i USING (article_id)
                WHERE p.id = w.subject_id AND w.job_type = 'picture'
            )
        ) IS NOT TRUE
        ORDER BY w.dead_lettered_at DESC, w.id LIMIT {limit}
    """
    return fetch_records(conn, DeadLetter, query)


def _list_job_types(subject_type: str) -> list[str]:
    return [job_type.value for job_type in JobType if job_type.subject_type == subject_type]


def retry_dead_letters(conn: Connection, job_ids: Sequence[int] | None = None) -> int:
    """Requeues the dead letters in `job_ids`, or all if it is None, with their attempts reset. Returns the count."""
    retried_count = conn.execute(
        t"""
        UPDATE jobs SET dead_lettered_at = NULL, attempts = 0, error = NULL, not_before = now()
        WHERE dead_lettered_at IS NOT NULL AND ({job_ids}::bigint[] IS NULL OR id = ANY({job_ids}))
        """
    ).rowcount
    notify_scheduler(conn)
    return retried_count


def discard_dead_letters(conn: Connection, job_ids: Sequence[int]) -> int:
    """Deletes the dead letters in `job_ids`, but postpones recurring jobs by a day instead. Returns the count."""
    with conn.transaction():
        postponed_count = conn.execute(
            t"""
            UPDATE jobs SET dead_lettered_at = NULL, attempts = 0, error = NULL, not_before = now() + interval '1 day'
            WHERE dead_lettered_at IS NOT NULL AND id = ANY({job_ids}) AND job_type = ANY({RECURRING_JOB_TYPES})
            """
        ).rowcount
        deleted_count = conn.execute(
            t"DELETE FROM jobs WHERE dead_lettered_at IS NOT NULL AND id = ANY({job_ids})"
        ).rowcount
    return postponed_count + deleted_count


def set_tier_paused(conn: Connection, tier: Tier, is_paused: bool) -> None:
    conn.execute(t"UPDATE tiers SET paused = {is_paused} WHERE name = {tier.value}")
    notify_scheduler(conn)
