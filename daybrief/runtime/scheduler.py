"""Sends a task to each tier that has due jobs. The scheduler is stateless, so running two is harmless."""

import logging
import os
import shutil
import time
from typing import Any

import psycopg
import redis
from kombu.exceptions import KombuError

from daybrief.instance import Instance
from daybrief.runtime.broker import Broker
from daybrief.runtime.daily_backups import DailyBackups
from daybrief.runtime.processes import deregister_process, format_process_name
from daybrief.settings import DiskSettings
from db.clock import recover_from_clock_jump
from db.connection import Connection
from db.errors import format_error_summary
from db.queue.heartbeats import HEARTBEAT_INTERVAL_SECONDS, SCHEDULER_ROLE, WorkerIdentity, record_heartbeat
from db.queue.scheduling import (
    delete_expired_worker_records,
    list_idle_worker_names,
    list_tier_demand,
    register_scheduler,
    set_disk_full,
)
from db.queue.tiers import Tier

log = logging.getLogger(__name__)

MAX_DISPATCH_INTERVAL_SECONDS = 5  # in case a task or a notification was lost
MIN_DISPATCH_INTERVAL_SECONDS = 0.2  # so that a stream of new jobs is processed in batches
RECONNECT_DELAY_SECONDS = 1


class Scheduler:
    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.broker = Broker(instance.redis_url)
        self.identity = WorkerIdentity(format_process_name(SCHEDULER_ROLE, os.getpid()), SCHEDULER_ROLE)
        disk_settings = DiskSettings.load()
        self.disk_directory = instance.home.postgres.directory if instance.home else disk_settings.disk_folder
        self.disk_reserve_bytes = disk_settings.disk_reserve_megabytes * 1_000_000
        self.backups = DailyBackups(instance, disk_settings) if instance.home and disk_settings.daily_backups else None
        self.unavailable_services: set[str] = set()

    def run(self) -> None:
        try:
            while True:
                try:
                    with self.instance.connect() as conn:
                        self._run_loop(conn)
                except psycopg.OperationalError as error:
                    self._log_outage("Postgres", error)
                    time.sleep(RECONNECT_DELAY_SECONDS)
        finally:
            deregister_process(self.instance, SCHEDULER_ROLE)

    def _run_loop(self, conn: Connection) -> None:
        register_scheduler(conn)
        self._log_outage("Postgres", None)
        next_heartbeat_at = 0.0
        while True:
            if time.monotonic() >= next_heartbeat_at:
                next_heartbeat_at = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
                self.run_heartbeat(conn)
            delay_seconds = self._dispatch_due_tiers(conn)
            time.sleep(MIN_DISPATCH_INTERVAL_SECONDS)
            for _ in conn.notifies(
                timeout=max(0, min(delay_seconds, next_heartbeat_at - time.monotonic())), stop_after=1
            ):
                pass

    def _dispatch_due_tiers(self, conn: Connection) -> float:
        """Sends tasks to each tier that has due jobs. Returns the seconds until the next check."""
        delay_seconds: float = MAX_DISPATCH_INTERVAL_SECONDS
        for demand in list_tier_demand(conn):
            if demand.due_in_seconds is not None and demand.due_in_seconds > 0:
                delay_seconds = min(delay_seconds, demand.due_in_seconds)
            # A tier with no workers gets a task too, so that the first to start writes a heartbeat at once.
            if (demand.due_in_seconds is not None and demand.due_in_seconds <= 0) or not demand.live_worker_count:
                self._send_tasks(demand.tier, max(1, demand.live_worker_count))
        return delay_seconds

    def run_heartbeat(self, conn: Connection) -> None:
        if recover_from_clock_jump(conn):
            log.warning("The clock has gone back. Work that was planned by the old time is planned anew")
        report: dict[str, Any] = {"broker": None}
        try:
            report["broker"] = {tier.value: self.broker.get_queue_depth(tier) for tier in Tier}
            self._log_outage("Redis", None)
        except redis.RedisError as error:
            self._log_outage("Redis", error)
        is_disk_full = False
        if self.disk_directory:
            report["disk"] = {"free": shutil.disk_usage(self.disk_directory).free, "reserve": self.disk_reserve_bytes}
            is_disk_full = report["disk"]["free"] < self.disk_reserve_bytes
        if set_disk_full(conn, is_disk_full):
            log.warning(
                "The disk is nearly full: work has stopped" if is_disk_full else "The disk has room: work resumes"
            )
        if self.backups:
            self.backups.start_if_due()
            report["backups"] = self.backups.build_report()
        record_heartbeat(conn, self.identity, report)
        for worker_name in list_idle_worker_names(conn) if report["broker"] else ():
            self._send_tasks(worker_name, 1)
        delete_expired_worker_records(conn)

    def _send_tasks(self, tier_or_worker: str, target_depth: int) -> None:
        try:
            self.broker.fill_queue(tier_or_worker, target_depth)
        except (redis.RedisError, KombuError) as error:
            self._log_outage("Redis", error)

    def _log_outage(self, service: str, error: Exception | None) -> None:
        """Logs the first `error` of an outage of `service`, and the recovery when `error` is None."""
        if error and service not in self.unavailable_services:
            self.unavailable_services.add(service)
            log.warning("Waiting for %s: %s", service, format_error_summary(error))
        elif not error and service in self.unavailable_services:
            self.unavailable_services.remove(service)
            log.info("%s is back", service)
