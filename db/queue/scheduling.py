"""The scheduler's queries on the job queue."""

from dataclasses import dataclass

from db.connection import Connection, fetch_column, fetch_scalar
from db.queue.heartbeats import HEARTBEAT_INTERVAL_SECONDS, HEARTBEAT_TIMEOUT_SECONDS, SCHEDULER_ROLE
from db.queue.jobs import JOB_NOTIFY_CHANNEL, JobType, Priority, enqueue_jobs
from db.queue.tiers import Tier

_SCHEDULER_LOCK_ID = 0x44425343


@dataclass(frozen=True)
class TierDemand:
    tier: Tier
    live_worker_count: int
    due_in_seconds: float | None  # until a job can be claimed; None if no job is scheduled


def register_scheduler(conn: Connection) -> None:
    """Subscribes `conn` to job notifications, and holds the lock that `is_scheduler_running` checks until it closes."""
    conn.execute(t"SELECT pg_advisory_lock_shared({_SCHEDULER_LOCK_ID})")
    conn.execute(t"LISTEN {JOB_NOTIFY_CHANNEL:i}")


def is_scheduler_running(conn: Connection) -> bool:
    query = t"""
        SELECT EXISTS (
            SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = 0 AND objid = {_SCHEDULER_LOCK_ID}
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        )
    """
    return bool(fetch_scalar(conn, query))


def list_tier_demand(conn: Connection) -> list[TierDemand]:
    rows = conn.execute(
        t"""
        SELECT t.name,
            (SELECT count(*) FROM workers
             WHERE role = t.name AND heartbeat_at > now() - make_interval(secs => {HEARTBEAT_TIMEOUT_SECONDS})
            ) AS live_worker_count,
            extract(epoch FROM CASE WHEN t.disk_full THEN (
                SELECT coalesce(leased_until, not_before) FROM jobs
                WHERE tier = t.name AND job_type = 'prune' AND dead_lettered_at IS NULL
            ) ELSE least(
                (SELECT min(not_before) FROM jobs
                 WHERE tier = t.name AND lease_token IS NULL AND dead_lettered_at IS NULL),
                (SELECT min(leased_until) FROM jobs WHERE tier = t.name AND lease_token IS NOT NULL)
            ) END - now())::float AS due_in_seconds
        FROM tiers t WHERE NOT t.paused
        """
    )
    return [TierDemand(Tier(row.name), row.live_worker_count, row.due_in_seconds) for row in rows]


def list_idle_worker_names(conn: Connection) -> list[str]:
    """Lists the workers with no recent heartbeat. An idle worker records one only when it is sent a task."""
    query = t"""
        SELECT name FROM workers
        WHERE role <> {SCHEDULER_ROLE}
            AND heartbeat_at < now() - make_interval(secs => {HEARTBEAT_INTERVAL_SECONDS / 2})
    """
    return fetch_column(conn, query)


def set_disk_full(conn: Connection, is_full: bool) -> bool:
    """Sets every tier's `disk_full` flag, which blocks all jobs but pruning. Returns whether the flag changed."""
    has_changed = conn.execute(t"UPDATE tiers SET disk_full = {is_full} WHERE disk_full <> {is_full}").rowcount > 0
    if has_changed and is_full:
        enqueue_jobs(conn, JobType.PRUNE, priority=Priority.REPROCESS, has_input_changed=False)
    return has_changed


def delete_expired_worker_records(conn: Connection) -> None:
    """Deletes the heartbeats of dead workers, and job statistics older than the charts show."""
    conn.execute(
        """
        UPDATE tiers t SET last_worker_at = w.heartbeat_at
        FROM (SELECT role, max(heartbeat_at) AS heartbeat_at FROM workers GROUP BY role) w
        WHERE w.role = t.name AND w.heartbeat_at > coalesce(t.last_worker_at, '-infinity')
        """
    )
    conn.execute("DELETE FROM workers WHERE heartbeat_at < now() - interval '15 minutes'")
    conn.execute("DELETE FROM job_statistics WHERE minute < now() - interval '25 hours'")


def count_unfinished_jobs(conn: Connection) -> dict[str, int]:
    """Counts the due and running jobs by job type."""
    rows = conn.execute(
        """
        SELECT job_type, count(*) FROM jobs
        WHERE lease_token IS NOT NULL OR lease_token IS NULL AND dead_lettered_at IS NULL AND not_before <= now()
        GROUP BY job_type
        """
    )
    return dict(rows.fetchall())
