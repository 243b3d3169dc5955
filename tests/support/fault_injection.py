"""Runs a workload through `daybrief up` while injecting random faults, and checks for lost or duplicated work."""

import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psycopg

from daybrief.services.home import Home
from daybrief.services.server import EmbeddedServer
from db.connection import Connection, fetch_scalar, open_connection
from db.queue.queue_admin import load_queue_snapshot
from db.queue.scheduling import count_unfinished_jobs
from db.queue.tiers import Tier
from tests.support.fault_workload import FaultWorkload
from tests.support.mail_server import MailServer
from tests.support.mock_sites import MockSite
from tests.support.processes import (
    BackgroundCommand,
    BackgroundInstance,
    build_home_environment,
    create_shared_directory,
    send_signal_to_all,
    wait_until,
)

LEASE_SECONDS = 2
SITE_COUNT = 10
BUSY_TIER_TIMEOUT_SECONDS = 3  # how long a fault waits for its target tier to have running jobs


class FaultInjector:
    def __init__(self, instance: BackgroundInstance, home: Home, environment: dict[str, str], seed: int) -> None:
        self.instance, self.home, self.environment = instance, home, environment
        self.rng = random.Random(seed)
        self.busy_fault_count = 0  # faults injected while jobs were running
        self.faults: dict[str, Callable[[], None]] = {
            "worker killed": partial(self.terminate_busy_worker, signal.SIGKILL),
            "worker terminated": partial(self.terminate_busy_worker, signal.SIGTERM),
            "scheduler killed": lambda: self.send_signal_by_title("daybrief scheduler"),
            "Redis restarted empty": partial(self.kill_server, home.redis),
            "Postgres crashed": partial(self.kill_server, home.postgres),
            "worker frozen past its lease": self.freeze_worker,
        }

    def run_with_retry(self, operation: Callable[[Connection], object]) -> object:
        """Runs `operation` on a new connection, retrying until Postgres is available."""

        def try_operation() -> list[object] | None:
            with suppress(psycopg.OperationalError), open_connection(self.home.postgres.url) as conn:
                return [operation(conn)]
            return None

        return wait_until(try_operation)[0]

    def wait_for_busy_tier(self) -> Tier:
        """Waits for a random tier to have running jobs and returns it, or any busy tier after the timeout.

        Returns the random tier if no tier becomes busy.
        """
        target_tier = self.rng.choice(list(Tier))
        start_time = time.monotonic()

        def poll_queues(conn: Connection) -> Tier:
            while (elapsed_seconds := time.monotonic() - start_time) < 2 * BUSY_TIER_TIMEOUT_SECONDS:
                busy_tiers = [Tier(queue.tier) for queue in load_queue_snapshot(conn).queues if queue.running_count]
                if target_tier in busy_tiers or (busy_tiers and elapsed_seconds > BUSY_TIER_TIMEOUT_SECONDS):
                    self.busy_fault_count += 1
                    return target_tier if target_tier in busy_tiers else busy_tiers[0]
                if not count_unfinished_jobs(conn):
                    break
                time.sleep(0.01)
            return target_tier

        return Tier(self.run_with_retry(poll_queues))

    def send_signal_by_title(self, title: str, signal_number: int = signal.SIGKILL) -> None:
        send_signal_to_all(wait_until(lambda: self.instance.find_processes_by_title(title)), signal_number)

    def terminate_busy_worker(self, signal_number: int) -> None:
        self.send_signal_by_title(f"daybrief worker {self.wait_for_busy_tier()}", signal_number)

    def kill_server(self, server: EmbeddedServer) -> None:
        self.wait_for_busy_tier()
        process = wait_until(server.find_process)
        send_signal_to_all([process, *process.children()], signal.SIGKILL)

    def freeze_worker(self) -> None:
        """Suspends a worker until a replacement takes over its leases, then resumes it with stale results."""
        tier = self.wait_for_busy_tier()
        frozen_processes = wait_until(lambda: self.instance.find_processes_by_title(f"daybrief worker {tier}"))
        send_signal_to_all(frozen_processes, signal.SIGSTOP)
        with BackgroundCommand(self.environment, "worker", tier) as replacement_worker:
            replacement_worker.wait_for_output("Ready")
            time.sleep(LEASE_SECONDS + 1)
            send_signal_to_all(frozen_processes, signal.SIGCONT)

    def drain_queues(self, workload: FaultWorkload) -> None:
        def is_idle(conn: Connection) -> bool:
            workload.skip_delays(conn)
            has_retries = any(queue.retrying_count for queue in load_queue_snapshot(conn).queues)
            pending_count = fetch_scalar(
                conn, "SELECT count(*) FROM jobs WHERE job_type IN ('alert', 'mail', 'webhook')"
            )
            draft_count = fetch_scalar(conn, "SELECT count(*) FROM digests WHERE draft")
            return not (has_retries or pending_count or draft_count or count_unfinished_jobs(conn))

        wait_until(self.instance.is_healthy)
        for _ in range(2):  # first the remaining articles, then their pictures and briefings
            self.run_with_retry(workload.enqueue_jobs)
            # Checks twice, because a single check can run between two pipeline stages.
            wait_until(lambda: self.run_with_retry(is_idle) and self.run_with_retry(is_idle), timeout_seconds=600)


def run_fault_injection(
    article_count: int, fault_count: int, seed: int, port: int | None = None
) -> tuple[dict[str, object], list[str]]:
    """Returns the run's metrics and a description of each violated invariant."""
    with ExitStack() as stack:
        directory: Path = stack.enter_context(create_shared_directory())
        mail_server = stack.enter_context(MailServer().serve())
        environment = build_home_environment(
            directory, DAYBRIEF_LEASE_SECONDS=str(LEASE_SECONDS), **mail_server.environment
        )
        sites = [stack.enter_context(MockSite(f"Outlet {index}")) for index in range(SITE_COUNT)]
        workload = FaultWorkload(sites, stack.enter_context(MockSite()), mail_server)
        instance = stack.enter_context(BackgroundInstance(environment, port=port))
        print("To watch the queue page, make an admin:", instance.wait_for_output(r"http\S+/join/\S+"), file=sys.stderr)
        injector = FaultInjector(instance, Home(directory), environment, seed)
        injector.run_with_retry(workload.seed_database)
        wait_until(instance.is_healthy)

        fault_names = [list(injector.faults)[index % len(injector.faults)] for index in range(fault_count)]
        injector.rng.shuffle(fault_names)
        start_time = time.monotonic()
        for fault_index, fault_name in enumerate(fault_names):
            for article_number in range(fault_index, article_count, fault_count):
                workload.publish_article(article_number)
            injector.run_with_retry(workload.enqueue_jobs)
            injector.faults[fault_name]()
            print(f"{fault_index + 1}/{fault_count} {fault_name}", file=sys.stderr)
            time.sleep(injector.rng.uniform(0, 1))
        injector.drain_queues(workload)
        with open_connection(injector.home.postgres.url) as conn:
            metrics = {
                **workload.collect_metrics(conn),
                **Counter(fault_names),
                "faults during running jobs": injector.busy_fault_count,
            }
            return metrics | {"seconds": round(time.monotonic() - start_time)}, workload.list_violated_invariants(conn)
