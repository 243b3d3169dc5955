"""Interprets queue statistics as messages for the queue page, `daybrief status` and /healthz."""

from dataclasses import dataclass
from enum import StrEnum

from db.queue.queue_admin import THROUGHPUT_WINDOW_MINUTES, QueueSnapshot, QueueStatus
from db.queue.tiers import Tier
from presentation.i18n.formatting import format_byte_size, format_duration, pluralize

DISK_WARNING_FACTOR = 10
LAG_THRESHOLD_SECONDS = 15 * 60


class TierState(StrEnum):
    IDLE = "idle"
    WORKING = "working"
    PAUSED = "paused"
    STUCK = "stuck"
    NO_WORKER = "no worker"


@dataclass(frozen=True)
class Finding:
    text: str
    is_serious: bool  # jobs are not being processed, and not because of a deliberate pause


@dataclass(frozen=True)
class Diagnosis:
    tier_states: dict[str, TierState]
    findings: list[Finding]  # serious findings first
    headline: str

    @property
    def is_healthy(self) -> bool:
        return not any(finding.is_serious for finding in self.findings)


def diagnose_queues(snapshot: QueueSnapshot, failed_mail_count: int = 0) -> Diagnosis:
    tier_states = {queue.tier: compute_tier_state(queue, snapshot) for queue in snapshot.queues}
    findings = _diagnose_instance(snapshot)
    if not any(finding.is_serious for finding in findings):  # otherwise every tier would repeat the same cause
        findings += [
            tier_finding
            for queue in snapshot.queues
            if (tier_finding := _diagnose_tier(queue, tier_states[queue.tier]))
        ]
    if dead_letter_count := sum(queue.dead_letter_count for queue in snapshot.queues):
        findings.append(
            Finding(f"{pluralize(dead_letter_count, 'item is', 'items are')} set aside after failing.", False)
        )
    if failed_mail_count:
        findings.append(Finding(f"{pluralize(failed_mail_count, 'mail')} could not be delivered.", False))
    findings.sort(key=lambda finding: not finding.is_serious)
    pending_count = sum(queue.waiting_count + queue.running_count + queue.retrying_count for queue in snapshot.queues)
    default_headline = (
        f"All is well; {pluralize(pending_count, 'item')} to go."
        if pending_count
        else "All is well, and nothing waits."
    )
    return Diagnosis(tier_states, findings, findings[0].text if findings else default_headline)


def compute_tier_state(queue: QueueStatus, snapshot: QueueSnapshot) -> TierState:
    if queue.paused or queue.disk_full:
        return TierState.PAUSED
    if not snapshot.list_live_processes(queue.tier):
        return TierState.NO_WORKER
    if (
        (queue.oldest_wait_seconds or 0) > THROUGHPUT_WINDOW_MINUTES * 60
        and not queue.running_count
        and not queue.recent_completed_count
    ):
        return TierState.STUCK
    return TierState.WORKING if queue.waiting_count or queue.running_count else TierState.IDLE


def _diagnose_instance(snapshot: QueueSnapshot) -> list[Finding]:
    report = snapshot.scheduler_report
    waiting_count = sum(queue.waiting_count for queue in snapshot.queues)
    backlog_text = f"; {pluralize(waiting_count, 'item waits', 'items wait')}" if waiting_count else ""
    if not report:
        return [Finding(f"No scheduler is running{backlog_text}. Start `daybrief up` or `daybrief scheduler`.", True)]
    findings = []
    if report["broker"] is None:
        findings.append(Finding(f"The scheduler cannot reach Redis{backlog_text}. Work resumes when it is back.", True))
    if disk := report.get("disk"):
        free_space_text = f"The database's disk has {format_byte_size(disk['free'])} free"
        if disk["free"] < disk["reserve"]:
            findings.append(
                Finding(
                    f"{free_space_text}, so work has stopped. It resumes above {format_byte_size(disk['reserve'])}.",
                    True,
                )
            )
        elif disk["free"] < disk["reserve"] * DISK_WARNING_FACTOR:
            findings.append(
                Finding(f"{free_space_text}. Work will stop at {format_byte_size(disk['reserve'])}.", False)
            )
    if backup_error := report.get("backups", {}).get("problem"):
        findings.append(Finding(f"The daily backup failed, and is tried again each hour. {backup_error}", False))
    return findings


def _diagnose_tier(queue: QueueStatus, state: TierState) -> Finding | None:
    unit_name = "article" if queue.tier in (Tier.PREPROCESS, Tier.IR) else "item"
    backlog_text = (
        f"; {pluralize(queue.waiting_count, f'{unit_name} waits', f'{unit_name}s wait')}" if queue.waiting_count else ""
    )
    oldest_age_text = format_duration(queue.oldest_wait_seconds or 0)
    match state:
        case TierState.PAUSED:
            return Finding(f"The {queue.tier} tier is paused{backlog_text}.", False)
        case TierState.NO_WORKER:
            since_text = (
                "yet"
                if queue.seconds_without_worker is None
                else f"for {format_duration(queue.seconds_without_worker)}"
            )
            return Finding(f"No {queue.tier} worker {since_text}{backlog_text}.", True)
        case TierState.STUCK:
            return Finding(
                f"The {queue.tier} tier has a worker but is stuck{backlog_text}, the oldest for {oldest_age_text}.",
                True,
            )
        case TierState.WORKING if queue.expired_lease_count:
            expired_lease_text = pluralize(queue.expired_lease_count, f"{unit_name} waits", f"{unit_name}s wait")
            return Finding(
                f"A worker of the {queue.tier} tier was cut off; {expired_lease_text} to be done again.", False
            )
        case TierState.WORKING if (queue.oldest_wait_seconds or 0) > LAG_THRESHOLD_SECONDS:
            return Finding(f"The {queue.tier} tier is behind{backlog_text}, the oldest for {oldest_age_text}.", False)
    return None
