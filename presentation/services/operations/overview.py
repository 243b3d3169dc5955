"""Loads the instance status that admins see."""

from dataclasses import dataclass

from db.connection import Connection
from db.digests.deliveries import Delivery, list_failed_mail_deliveries
from db.queue.heartbeats import SCHEDULER_ROLE
from db.queue.jobs import JobType
from db.queue.queue_admin import (
    DeadLetter,
    ProcessStatus,
    QueueSnapshot,
    QueueStatus,
    list_dead_letters,
    load_database_size_bytes,
    load_queue_snapshot,
)
from presentation.services.actors import Actor, require_role
from presentation.services.operations.diagnosis import Diagnosis, TierState, diagnose_queues

__all__ = [
    "SCHEDULER_ROLE",
    "DeadLetter",
    "InstanceHealth",
    "InstanceOverview",
    "ProcessStatus",
    "QueueStatus",
    "build_instance_overview",
    "format_time_per_job",
    "get_subject_type",
    "has_live_process",
    "load_instance_health",
]

MAX_DISPLAYED_DEAD_LETTERS = 50


@dataclass(frozen=True)
class InstanceOverview:
    snapshot: QueueSnapshot
    diagnosis: Diagnosis
    dead_letters: list[DeadLetter]
    mail_failures: list[Delivery]
    database_bytes: int


@dataclass(frozen=True)
class InstanceHealth:
    """States without counts, which anyone may see."""

    is_healthy: bool
    is_scheduler_running: bool
    tier_states: dict[str, TierState]


def load_instance_health(conn: Connection) -> InstanceHealth:
    snapshot = load_queue_snapshot(conn)
    diagnosis = diagnose_queues(snapshot)
    return InstanceHealth(diagnosis.is_healthy, bool(snapshot.scheduler_report), diagnosis.tier_states)


def has_live_process(conn: Connection, actor: Actor, role: str, host: str) -> bool:
    """Returns whether a process with `role`, a tier or "scheduler", has a fresh heartbeat on `host`."""
    require_role(actor, "admin")
    return any(process.host == host for process in load_queue_snapshot(conn).list_live_processes(role))


def build_instance_overview(conn: Connection, actor: Actor) -> InstanceOverview:
    require_role(actor, "admin")
    snapshot, mail_failures = load_queue_snapshot(conn), list_failed_mail_deliveries(conn)
    dead_letters = (
        list_dead_letters(conn, MAX_DISPLAYED_DEAD_LETTERS, actor.id)
        if any(queue.dead_letter_count for queue in snapshot.queues)
        else []
    )
    return InstanceOverview(
        snapshot,
        diagnose_queues(snapshot, len(mail_failures)),
        dead_letters,
        mail_failures,
        load_database_size_bytes(conn),
    )


def get_subject_type(dead_letter: DeadLetter) -> str | None:
    return JobType(dead_letter.job_type).subject_type


def format_time_per_job(queue: QueueStatus) -> str:
    seconds = queue.seconds_per_job
    return "" if seconds is None else f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
