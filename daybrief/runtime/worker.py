"""Runs a tier's `run_jobs` as a Celery task.

A worker is one process that runs its tasks itself. The supervisor restarts it, so it needs no Celery process pool.
"""

import importlib
import logging
import os
import signal
import sys
import time

import psutil
import psycopg
from celery import signals

from daybrief.instance import Instance
from daybrief.runtime.broker import CELERY_TASK_NAME, Broker, format_queue_name
from daybrief.runtime.lease_watchdog import LazyConnection, LeaseWatchdog
from daybrief.runtime.processes import (
    configure_gc,
    deregister_process,
    format_process_name,
    set_process_title,
    trim_heap,
)
from db.errors import format_error_summary
from db.queue.heartbeats import WorkerIdentity, record_heartbeat
from db.queue.tiers import Tier
from db.queue.worker_session import WorkerSession
from db.settings import QueueSettings

log = logging.getLogger(__name__)

MAX_SESSION_SECONDS = 300


class TierWorker:
    def __init__(self, instance: Instance, tier: Tier) -> None:
        self.instance = instance
        self.settings = QueueSettings.load()
        self.identity = WorkerIdentity(format_process_name(tier, os.getpid()), tier.value)
        self.tier_module = importlib.import_module(f"{tier}.tier")
        self.connection = LazyConnection(instance.database_url, self.settings.lease_seconds)
        self.watchdog = LeaseWatchdog(instance.database_url, self.settings)
        self.initial_rss = psutil.Process().memory_info().rss
        self.is_stopping = False
        self.last_heartbeat_at = 0.0

    def run_session(self) -> None:
        deadline = time.monotonic() + MAX_SESSION_SECONDS
        try:
            conn = self.connection.get()
            if time.monotonic() - self.last_heartbeat_at > 1:
                record_heartbeat(conn, self.identity)
                self.last_heartbeat_at = time.monotonic()
            session = WorkerSession(
                conn,
                self.identity,
                self.settings.lease_seconds,
                lambda: self.is_stopping or time.monotonic() > deadline,
            )
            with self.watchdog.supervise_session(session):
                self.tier_module.run_jobs(session)
        except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
            log.warning("Waiting for Postgres: %s", format_error_summary(error))
        trim_heap()
        if self._has_exceeded_memory_growth():
            signal.raise_signal(signal.SIGTERM)  # the supervisor restarts the worker

    def _has_exceeded_memory_growth(self) -> bool:
        """Returns whether RSS has grown by more than the tier's optional MAX_MEMORY_GROWTH_MEGABYTES."""
        max_growth_megabytes: int | None = getattr(self.tier_module, "MAX_MEMORY_GROWTH_MEGABYTES", None)
        return (
            max_growth_megabytes is not None
            and psutil.Process().memory_info().rss > self.initial_rss + max_growth_megabytes * 1_000_000
        )

    def run(self) -> None:
        broker = Broker(self.instance.redis_url)

        @broker.app.task(name=CELERY_TASK_NAME, shared=False)  # type: ignore[untyped-decorator]
        def run_task() -> None:
            self.run_session()

        signals.setup_logging.connect(lambda **_: None, weak=False)  # a listener makes Celery leave logging alone
        signals.worker_ready.connect(lambda **_: self._on_ready(broker), weak=False)
        signals.worker_shutting_down.connect(lambda **_: setattr(self, "is_stopping", True), weak=False)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Celery prints its status there
        configure_gc()
        celery_worker = broker.app.Worker(
            hostname=self.identity.name,
            queues=[format_queue_name(self.identity.role), format_queue_name(self.identity.name)],
            pool="solo",
            concurrency=1,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        try:
            celery_worker.start()
        finally:
            deregister_process(self.instance, self.identity.role)

    def _on_ready(self, broker: Broker) -> None:
        set_process_title(f"worker {self.identity.role}")  # Celery has set its own
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))  # Celery's handler would restart the command
        broker.fill_queue(self.identity.name)
        log.info("Ready")
