"""Runs the workers, scheduler and web server as child processes, and restarts any that exits or is unresponsive."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import NoReturn, Self

import psutil
import psycopg

from crawler.sandbox import start_fork_server
from daybrief.instance import Instance
from daybrief.logs import configure_logging
from daybrief.runtime.processes import (
    configure_gc,
    deregister_process,
    format_process_name,
    set_process_title,
    trim_heap,
)
from daybrief.runtime.scheduler import Scheduler
from daybrief.runtime.web_server import is_web_server_live, run_web_server
from daybrief.runtime.worker import TierWorker
from daybrief.stop_signals import SignalExit
from db.errors import DaybriefError
from db.queue.heartbeats import HEARTBEAT_INTERVAL_SECONDS, SCHEDULER_ROLE, delete_heartbeat
from db.queue.queue_admin import load_queue_snapshot
from db.queue.tiers import Tier

log = logging.getLogger(__name__)

PROCESS_STOP_TIMEOUT_SECONDS = 10
UNRESPONSIVE_TIMEOUT_SECONDS = 60
MIN_RESTART_INTERVAL_SECONDS = 1  # between two starts of one child
MAX_RESTART_BACKOFF_SECONDS = 30
EARLY_EXIT_THRESHOLD_SECONDS = 20  # a child that exits sooner is restarted with exponential backoff
EARLY_SIGKILL_THRESHOLD_SECONDS = 3  # lower, because SIGKILL usually has an external cause


@dataclass
class ManagedProcess:
    role: str
    title: str
    run: Callable[[], None]
    probe: Callable[[], bool] | None = None  # liveness check; if None, the heartbeat is used
    before_threads: Callable[[], None] | None = None  # runs while the process can still fork safely
    process: BaseProcess | None = None
    started_at: float = 0
    last_healthy_at: float = 0
    early_failure_count: int = 0
    not_before: float = 0


def create_scheduler_process(instance: Instance) -> ManagedProcess:
    return ManagedProcess(SCHEDULER_ROLE, SCHEDULER_ROLE, lambda: Scheduler(instance).run())


def create_worker_process(instance: Instance, tier: Tier) -> ManagedProcess:
    before_threads = _start_sandbox_server if tier == Tier.CRAWLER else None
    return ManagedProcess(tier, f"worker {tier}", lambda: TierWorker(instance, tier).run(), None, before_threads)


def _start_sandbox_server() -> None:
    set_process_title("sandbox")  # the fork inherits it
    start_fork_server()


def create_web_process(instance: Instance, host: str, port: int) -> ManagedProcess:
    return ManagedProcess(
        "web",
        "web",
        partial(run_web_server, instance, host, port),
        partial(is_web_server_live, host, port),
    )


class Supervisor:
    """Forks and restarts `children`. Forking lets them share the memory of every module that is already imported.

    The calling process must stay single-threaded: a child would deadlock on any lock that another thread held.
    """

    def __init__(self, instance: Instance, children: list[ManagedProcess], *, quiet: bool = False) -> None:
        self.instance = instance
        self.children = children
        self.quiet = quiet
        self.next_check_at = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS

    def __enter__(self) -> Self:
        self._clear_stale_heartbeats()
        configure_gc()
        trim_heap()
        try:
            self.supervise()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        running_children = [child for child in self.children if child.process]
        for child in running_children:
            assert child.process
            child.process.terminate()
        deadline = time.monotonic() + PROCESS_STOP_TIMEOUT_SECONDS
        for child in running_children:
            assert child.process
            child.process.join(max(0, deadline - time.monotonic()))
            self._reap(child)

    def supervise(self, timeout_seconds: float = 0) -> None:
        """Waits up to `timeout_seconds` for a child to exit, then restarts dead services and dead or stuck children."""
        wait([child.process.sentinel for child in self.children if child.process], timeout_seconds)
        self._restart_dead_services()
        if time.monotonic() >= self.next_check_at:
            self._kill_unresponsive_children()
            self.next_check_at = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
        for child in self.children:
            if child.process and not child.process.is_alive():
                self._schedule_restart(child)
            if not child.process and time.monotonic() >= child.not_before:
                child.process = multiprocessing.get_context("fork").Process(
                    target=self._run_child, args=(child, os.getpid())
                )
                child.process.start()
                child.started_at = child.last_healthy_at = time.monotonic()

    def supervise_forever(self) -> NoReturn:
        while True:
            self.supervise(1)

    def raise_if_failing(self) -> None:
        for child in self.children:
            if child.early_failure_count >= 2:
                raise DaybriefError(f"`daybrief {child.title}` cannot start. The cause is logged above.")

    def _clear_stale_heartbeats(self) -> None:
        """Deletes the heartbeats of this host's dead processes, which would otherwise look alive until they expire."""
        with self.instance.connect() as conn:
            for process_status in load_queue_snapshot(conn).processes:
                pid = int(process_status.name.rpartition(":")[2])
                if process_status.name == format_process_name(process_status.role, pid) and not psutil.pid_exists(pid):
                    delete_heartbeat(conn, process_status.name)

    def _run_child(self, child: ManagedProcess, parent_pid: int) -> None:
        os.setsid()  # Ctrl-C then reaches only the supervisor, and `killpg` covers the child's descendants
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # a progress bar may have redirected them
        if child.before_threads:
            child.before_threads()
        set_process_title(child.title)
        configure_logging(child.role, quiet=self.quiet)
        threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
        try:
            child.run()
        except SignalExit:
            pass
        except DaybriefError as error:
            log.error("%s", error)
            sys.exit(1)

    def _schedule_restart(self, child: ManagedProcess) -> None:
        assert child.process
        exit_code = child.process.exitcode or 0
        is_early_exit = time.monotonic() - child.started_at < (
            EARLY_SIGKILL_THRESHOLD_SECONDS if exit_code == -signal.SIGKILL else EARLY_EXIT_THRESHOLD_SECONDS
        )
        # A leftover heartbeat proves a successful start. If a job caused the exit, the queue dead-letters it.
        has_started_successfully = self._reap(child) or not exit_code
        child.early_failure_count = (
            child.early_failure_count + 1 if is_early_exit and not has_started_successfully else 0
        )
        backoff_seconds = min(2**child.early_failure_count - 1, MAX_RESTART_BACKOFF_SECONDS)
        child.not_before = max(time.monotonic() + backoff_seconds, child.started_at + MIN_RESTART_INTERVAL_SECONDS)
        if exit_code:
            cause = f"was killed by signal {-exit_code}" if exit_code < 0 else f"ended with status {exit_code}"
            log.warning("`%s` %s; restarting it", child.title, cause)

    def _reap(self, child: ManagedProcess) -> bool:
        """Kills `child` and its process group. Returns whether it left a heartbeat, which is deleted."""
        assert child.process
        assert child.process.pid
        process, pid, child.process = child.process, child.process.pid, None
        process.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        process.join()
        with closing(process):
            return bool(process.exitcode) and deregister_process(self.instance, child.role, pid)

    def _restart_dead_services(self) -> None:
        try:
            for name in self.instance.home.restart_dead_services() if self.instance.home else ():
                log.warning("%s had stopped, and was started again", name)
        except DaybriefError as error:
            log.error("%s", error)
            time.sleep(HEARTBEAT_INTERVAL_SECONDS)

    def _kill_unresponsive_children(self) -> None:
        """Kills children that exceed UNRESPONSIVE_TIMEOUT_SECONDS. A Postgres or Redis outage does not count."""
        try:
            with self.instance.connect() as conn:
                snapshot = load_queue_snapshot(conn)
        except psycopg.Error:
            snapshot = None
        responsive_names = (
            {
                process_status.name
                for process_status in snapshot.processes
                if process_status.heartbeat_age_seconds < 2 * HEARTBEAT_INTERVAL_SECONDS
            }
            if snapshot
            else set()
        )
        for child in self.children:
            if not child.process or not child.process.pid:
                continue
            if child.probe:
                is_healthy = child.probe()
            else:
                is_service_outage = not snapshot or (
                    child.role != SCHEDULER_ROLE and not snapshot.scheduler_report.get("broker")
                )
                is_healthy = is_service_outage or format_process_name(child.role, child.process.pid) in responsive_names
            if is_healthy:
                child.last_healthy_at = time.monotonic()
            elif time.monotonic() - child.last_healthy_at > UNRESPONSIVE_TIMEOUT_SECONDS:
                log.warning(
                    "`%s` is unresponsive after %s seconds; killing it", child.title, UNRESPONSIVE_TIMEOUT_SECONDS
                )
                child.process.kill()


def _exit_with_parent(parent_pid: int) -> None:
    """Stops this process and its process group once `parent_pid`, the supervisor, has died."""
    while os.getppid() == parent_pid:
        time.sleep(2)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(PROCESS_STOP_TIMEOUT_SECONDS)
    os.killpg(0, signal.SIGKILL)
