"""Formats the queue page's data for `daybrief status`, as terminal tables or JSON."""

from collections.abc import Sequence
from typing import Any

import psycopg
from rich.console import Group, RenderableType
from rich.text import Text

from daybrief.instance import Instance
from daybrief.terminal import build_terminal_table
from db.errors import format_error_summary
from presentation.i18n.formatting import format_byte_size, format_duration
from presentation.i18n.messages import render_message
from presentation.services.actors import COMMAND_LINE
from presentation.services.operations.overview import (
    DeadLetter,
    InstanceOverview,
    ProcessStatus,
    QueueStatus,
    build_instance_overview,
    format_time_per_job,
)

OutageMessage = str


def read_overview(instance: Instance, *, tolerate_outage: bool = True) -> InstanceOverview | OutageMessage:
    try:
        with instance.connect() as conn:
            return build_instance_overview(conn, COMMAND_LINE)
    except psycopg.OperationalError as error:
        if not tolerate_outage:
            raise
        return f"Cannot reach Postgres: {format_error_summary(error)}"


def serialize_status(instance_overview: InstanceOverview | OutageMessage) -> dict[str, Any]:
    if isinstance(instance_overview, OutageMessage):
        return {"healthy": False, "diagnosis": instance_overview}
    snapshot, diagnosis = instance_overview.snapshot, instance_overview.diagnosis
    return {
        "time": snapshot.taken_at,
        "healthy": diagnosis.is_healthy,
        "diagnosis": diagnosis.headline,
        "findings": [finding.text for finding in diagnosis.findings],
        "tiers": [_serialize_queue(queue) | {"state": diagnosis.tier_states[queue.tier]} for queue in snapshot.queues],
        "workers": [_serialize_process(process) for process in snapshot.processes],
        "broker": snapshot.scheduler_report.get("broker"),
        "disk": snapshot.scheduler_report.get("disk"),
        "backups": snapshot.scheduler_report.get("backups"),
        "database_bytes": instance_overview.database_bytes,
        "set_aside": [_serialize_dead_letter(job) for job in instance_overview.dead_letters],
        "mail_failures": [
            {
                "email": delivery.email,
                "attempts": delivery.attempts,
                "error": delivery.error and render_message(delivery.error),
                "retry_at": delivery.retry_at,
            }
            for delivery in instance_overview.mail_failures
        ],
    }


def _serialize_queue(queue: QueueStatus) -> dict[str, Any]:
    return {
        "tier": queue.tier,
        "paused": queue.paused,
        "disk_full": queue.disk_full,
        "waiting": queue.waiting_count,
        "abandoned": queue.expired_lease_count,
        "running": queue.running_count,
        "retrying": queue.retrying_count,
        "set_aside": queue.dead_letter_count,
        "oldest_seconds": queue.oldest_wait_seconds,
        "done_lately": queue.recent_completed_count,
        "per_minute": queue.jobs_per_minute,
        "seconds_per_item": queue.seconds_per_job,
        "unstaffed_seconds": queue.seconds_without_worker,
    }


def _serialize_process(process: ProcessStatus) -> dict[str, Any]:
    return {
        "name": process.name,
        "role": process.role,
        "host": process.host,
        "started_at": process.started_at,
        "silent_seconds": process.heartbeat_age_seconds,
        "holding": process.leased_job_count,
        "report": process.report,
        "alive": process.is_alive,
    }


def _serialize_dead_letter(job: DeadLetter) -> dict[str, Any]:
    return {
        "id": job.id,
        "tier": job.tier,
        "kind": job.job_type,
        "subject": job.subject_id,
        "label": job.label,
        "attempts": job.attempts,
        "error": job.error,
        "set_aside_at": job.dead_lettered_at,
    }


def render_status(instance_overview: InstanceOverview | OutageMessage) -> RenderableType:
    if isinstance(instance_overview, OutageMessage):
        return Text(instance_overview, style="bold red")
    snapshot, diagnosis = instance_overview.snapshot, instance_overview.diagnosis
    lines: list[RenderableType] = [Text(diagnosis.headline, style="bold" if diagnosis.is_healthy else "bold red")]
    lines += [Text(finding.text) for finding in diagnosis.findings[1:]]
    tier_rows = [
        (
            queue.tier,
            diagnosis.tier_states[queue.tier],
            queue.waiting_count,
            queue.running_count,
            queue.retrying_count,
            queue.dead_letter_count,
            format_duration(queue.oldest_wait_seconds) if queue.oldest_wait_seconds else "",
            f"{queue.jobs_per_minute:.0f}",
            format_time_per_job(queue),
        )
        for queue in snapshot.queues
    ]
    tables: dict[tuple[str, ...], Sequence[Sequence[object]]] = {
        ("Tier", "State", "Waiting", "Running", "Retry", "Aside", "Oldest", "/min", "Each"): tier_rows,
        ("Part", "Heartbeat", "Holding"): [
            (process.name, f"{format_duration(process.heartbeat_age_seconds)} ago", process.leased_job_count)
            for process in snapshot.processes
        ],
        ("Id", "Set aside", "Error"): [
            (job.id, f"{job.job_type} {job.subject_id} {job.label or ''}", job.error)
            for job in instance_overview.dead_letters
        ],
        ("Undelivered to", "Attempts", "Error"): [
            (delivery.email, delivery.attempts, delivery.error and render_message(delivery.error))
            for delivery in instance_overview.mail_failures
        ],
    }
    for headings, rows in tables.items():
        lines += ["", build_terminal_table(headings, rows)] if rows else []
    footer_parts = [f"Database {format_byte_size(instance_overview.database_bytes)}"]
    if disk := snapshot.scheduler_report.get("disk"):
        footer_parts.append(f"disk {format_byte_size(disk['free'])} free")
    if queue_depths := snapshot.scheduler_report.get("broker"):
        footer_parts.append(f"tasks in Redis {sum(queue_depths.values())}")
    return Group(*lines, "", ", ".join(footer_parts))
