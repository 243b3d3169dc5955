"""Records the heartbeats of workers and schedulers, and the jobs that they complete."""

import socket
from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from db.connection import Connection

SCHEDULER_ROLE = "scheduler"
HEARTBEAT_INTERVAL_SECONDS = 10
HEARTBEAT_TIMEOUT_SECONDS = 45  # a process with no heartbeat for this long is considered dead


@dataclass(frozen=True)
class WorkerIdentity:
    name: str
    role: str


def record_heartbeat(conn: Connection, worker: WorkerIdentity, report: dict[str, Any] | None = None) -> None:
    conn.execute(
        t"""
        INSERT INTO workers (name, role, host, report)
        VALUES ({worker.name}, {worker.role}, {socket.gethostname()}, {Jsonb(report or {})})
        ON CONFLICT (name) DO UPDATE SET heartbeat_at = now(), report = excluded.report
        """
    )


def delete_heartbeat(conn: Connection, worker_name: str) -> bool:
    """Deletes the heartbeat of `worker_name`. Returns whether it existed."""
    return conn.execute(t"DELETE FROM workers WHERE name = {worker_name}").rowcount > 0


def record_completed_jobs(conn: Connection, worker: WorkerIdentity, job_count: int, elapsed_seconds: float) -> None:
    conn.execute(
        t"""
        INSERT INTO job_statistics AS d (minute, tier, worker, job_count, busy_seconds)
        VALUES (date_trunc('minute', now()), {worker.role}, {worker.name}, {job_count}, {elapsed_seconds})
        ON CONFLICT (minute, tier, worker) DO UPDATE
        SET job_count = d.job_count + excluded.job_count, busy_seconds = d.busy_seconds + excluded.busy_seconds
        """
    )
