"""Reads the database clock, and reschedules work after that clock has been set back.

A corrected fast clock is indistinguishable from a slow one, so recovery deletes nothing: it only makes work due.
"""

from datetime import datetime, timedelta

from db.connection import Connection, fetch_scalar
from db.digests.digests import CLOCK_SKEW_TOLERANCE
from db.queue.jobs import notify_scheduler

MAX_SCHEDULE_HORIZON = timedelta(days=32)

# The (table, column) pairs whose future values would delay work or extend a timeout.
_CLAMPED_COLUMNS = [
    ("readers", "provisional_until"),
    ("readers", "deferred_since"),
    ("briefings", "deferred_since"),
    ("hosts", "next_request_at"),
    ("hosts", "throttled_until"),
    ("forbidden_responses", "last_response_at"),
    ("robots", "fetched_at"),
    ("password_attempts", "attempted_at"),
    ("workers", "heartbeat_at"),
    ("workers", "started_at"),
    ("tiers", "last_worker_at"),
]


def load_database_time(conn: Connection) -> datetime:
    """Returns the database's current time, which determines when jobs are due."""
    now: datetime = fetch_scalar(conn, "SELECT now()")
    return now


def recover_from_clock_jump(conn: Connection) -> bool:
    """Clamps scheduling timestamps to the current time if the clock has been set back. Returns whether it has."""
    if not _has_clock_jumped_back(conn):
        return False
    # Each statement is idempotent and commits separately, so that recovery never holds locks in two tables.
    for table, column in _CLAMPED_COLUMNS:
        conn.execute(t"UPDATE {table:i} SET {column:i} = now() WHERE {column:i} > now() AND isfinite({column:i})")
    # The next digest's window starts at `until`, and a draft keeps the length of its review period.
    conn.execute(t"""
        UPDATE digests SET history = history || jsonb_build_object('until', now() - {CLOCK_SKEW_TOLERANCE}),
            send_at = CASE WHEN send_at IS NOT NULL THEN least(send_at, now() + (send_at - made_at)) END
        WHERE made_at > now() + {CLOCK_SKEW_TOLERANCE}
    """)
    # A job that runs early reschedules itself.
    conn.execute(t"""
        UPDATE jobs SET not_before = least(not_before, now()),
            leased_until = CASE WHEN lease_token IS NOT NULL
                THEN least(leased_until, now() + {CLOCK_SKEW_TOLERANCE}) END
        WHERE greatest(not_before, leased_until) > now()
    """)
    # Shifted instead of clamped, because `minute` is part of the primary key.
    conn.execute("""
        UPDATE job_statistics SET minute = minute - ((SELECT max(minute) FROM job_statistics) - now())
        WHERE minute > now()
    """)
    notify_scheduler(conn)
    return True


def _has_clock_jumped_back(conn: Connection) -> bool:
    query = t"""
        SELECT greatest((SELECT max(minute) FROM job_statistics), (SELECT max(heartbeat_at) FROM workers))
            > now() + {CLOCK_SKEW_TOLERANCE}
        OR EXISTS (
            SELECT FROM tiers t, LATERAL (
                SELECT max(not_before) FROM jobs
                WHERE tier = t.name AND lease_token IS NULL AND dead_lettered_at IS NULL
            ) w WHERE w.max > now() + {MAX_SCHEDULE_HORIZON}
        )
    """
    return bool(fetch_scalar(conn, query))
