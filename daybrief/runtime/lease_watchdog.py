"""A thread that renews a session's leases and heartbeat, and exits the process if it exceeds a time or memory limit."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
import psycopg

from db.connection import Connection, open_connection
from db.queue.heartbeats import HEARTBEAT_INTERVAL_SECONDS, record_heartbeat
from db.queue.jobs import record_worker_abort, renew_leases, set_idle_transaction_timeout
from db.queue.worker_session import WorkerSession
from db.settings import QueueSettings

log = logging.getLogger(__name__)

WATCHDOG_INTERVAL_SECONDS = 0.25


class LazyConnection:
    """A connection that opens on first use, and reopens after it is closed."""

    def __init__(self, database_url: str, lease_seconds: float) -> None:
        self.database_url = database_url
        self.lease_seconds = lease_seconds
        self._conn: Connection | None = None

    def get(self) -> Connection:
        if self._conn is None or self._conn.closed:
            self._conn = open_connection(self.database_url)
            set_idle_transaction_timeout(self._conn, self.lease_seconds)
        return self._conn


class LeaseWatchdog:
    def __init__(self, database_url: str, settings: QueueSettings) -> None:
        # A separate connection, because the session's may be inside a transaction.
        self.connection = LazyConnection(database_url, settings.lease_seconds)
        self.settings = settings

    @contextmanager
    def supervise_session(self, session: WorkerSession) -> Iterator[None]:
        stop_event = threading.Event()
        thread = threading.Thread(target=self._run_loop, args=(session, stop_event), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()

    def _run_loop(self, session: WorkerSession, stop_event: threading.Event) -> None:
        renewed_at = time.monotonic()
        while not stop_event.wait(WATCHDOG_INTERVAL_SECONDS):
            active_claims = session.active_claims.copy()
            if reason := self._describe_exceeded_limit(min(active_claims.values(), default=time.monotonic())):
                log.error(
                    "%s Ending this process.",
                    reason,
                    extra={"item": ", ".join(claim.log_label for claim in active_claims)},
                )
                with suppress(psycopg.Error, OSError):
                    record_worker_abort(self.connection.get(), list(active_claims), reason)
                os._exit(1)  # the supervisor restarts the worker
            if time.monotonic() - renewed_at >= min(session.lease_seconds / 3, HEARTBEAT_INTERVAL_SECONDS):
                with suppress(psycopg.Error, OSError):  # the session gets the same error and logs it
                    renew_leases(self.connection.get(), list(active_claims), session.lease_seconds)
                    record_heartbeat(self.connection.get(), session.worker)
                    renewed_at = time.monotonic()

    def _describe_exceeded_limit(self, oldest_claimed_at: float) -> str | None:
        if time.monotonic() - oldest_claimed_at > self.settings.task_seconds:
            return f"It took more than {self.settings.task_seconds:g} seconds (DAYBRIEF_TASK_SECONDS)."
        with suppress(OSError):  # `memory_info` opens a file, which fails at the descriptor limit
            if psutil.Process().memory_info().rss > self.settings.task_megabytes * 1_000_000:
                return f"It took more than {self.settings.task_megabytes} MB (DAYBRIEF_TASK_MEGABYTES)."
        return None
