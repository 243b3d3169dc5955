"""Waits for the workers to finish all due jobs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from daybrief.terminal import create_progress_bars
from db.connection import Connection
from db.errors import DaybriefError
from db.queue.jobs import JobType
from db.queue.queue_admin import QueueSnapshot, load_queue_snapshot
from db.queue.scheduling import count_unfinished_jobs
from presentation.services.operations.diagnosis import TierState, diagnose_queues

if TYPE_CHECKING:
    from daybrief.runtime.supervisor import Supervisor

IDLE_POLL_INTERVAL_SECONDS = 0.2
HEALTH_CHECK_INTERVAL_SECONDS = 2
UNHEALTHY_TIMEOUT_SECONDS = 20  # long enough for a process to start or restart

STAGE_LABELS = {
    JobType.POLL: "Polling feeds",
    JobType.PAGE: "Fetching pages",
    JobType.PREPROCESS: "Reading",
    JobType.ANALYSE: "Summarising",
}


def raise_if_paused(snapshot: QueueSnapshot) -> None:
    for queue in snapshot.queues:
        if queue.paused:
            raise DaybriefError(
                f"The {queue.tier} tier is paused. Resume it with `daybrief queue resume {queue.tier}`."
            )


def wait_until_idle(conn: Connection, supervisor: Supervisor | None = None) -> None:
    """Waits until the tiers are healthy and nothing is due. Raises if a tier is paused or stays unhealthy."""
    is_healthy, checked_at, last_healthy_at = False, 0.0, time.monotonic()
    with _track_stage_progress() as update_progress:
        while True:
            if not is_healthy or time.monotonic() - checked_at > HEALTH_CHECK_INTERVAL_SECONDS:
                snapshot, checked_at = load_queue_snapshot(conn), time.monotonic()
                raise_if_paused(snapshot)
                diagnosis = diagnose_queues(snapshot)
                is_healthy = diagnosis.is_healthy
                # No timeout while the supervisor's own workers start: `raise_if_failing` detects a failed start.
                if is_healthy or (supervisor and TierState.NO_WORKER in diagnosis.tier_states.values()):
                    last_healthy_at = checked_at
                elif checked_at - last_healthy_at > UNHEALTHY_TIMEOUT_SECONDS:
                    raise DaybriefError(f"{diagnosis.headline} See `daybrief status`.")
            pending_counts = count_unfinished_jobs(conn)
            if is_healthy and not pending_counts:
                return
            update_progress(pending_counts)
            if supervisor:
                supervisor.supervise(IDLE_POLL_INTERVAL_SECONDS)
                supervisor.raise_if_failing()
            else:
                time.sleep(IDLE_POLL_INTERVAL_SECONDS)


@contextmanager
def _track_stage_progress() -> Iterator[Callable[[dict[str, int]], None]]:
    # No refresh thread: the supervisor may fork while the bars are shown.
    with create_progress_bars(auto_refresh=False) as bars:
        bar_ids = {job_type: bars.add_task(label, total=0) for job_type, label in STAGE_LABELS.items()}
        peak_counts = dict.fromkeys(STAGE_LABELS, 0)

        def update_progress(pending_counts: dict[str, int]) -> None:
            upstream_count = 0  # articles that are still at an earlier stage
            for job_type in STAGE_LABELS:
                remaining_count = upstream_count + pending_counts.get(job_type, 0)
                peak_counts[job_type] = max(peak_counts[job_type], remaining_count)
                bars.update(
                    bar_ids[job_type], total=peak_counts[job_type], completed=peak_counts[job_type] - remaining_count
                )
                upstream_count = 0 if job_type is JobType.POLL else remaining_count
            bars.refresh()

        yield update_progress
