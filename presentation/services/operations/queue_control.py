"""Admins' actions on the job queue."""

from collections.abc import Iterable
from datetime import timedelta

from db.connection import Connection
from db.queue.queue_admin import discard_dead_letters, load_throughput_history, retry_dead_letters, set_tier_paused
from db.queue.tiers import Tier
from presentation.services.actors import Actor, require_role


def set_tiers_paused(conn: Connection, actor: Actor, tiers: Iterable[Tier], is_paused: bool) -> None:
    require_role(actor, "admin")
    with conn.transaction():
        for tier in tiers:
            set_tier_paused(conn, tier, is_paused)


def retry_failed_jobs(conn: Connection, actor: Actor, job_ids: list[int] | None = None) -> int:
    """Requeues the dead-lettered jobs among `job_ids`, or all if it is None. Returns their count."""
    require_role(actor, "admin")
    return retry_dead_letters(conn, job_ids)


def discard_failed_jobs(conn: Connection, actor: Actor, job_ids: list[int]) -> int:
    """Discards the dead-lettered jobs among `job_ids`. Returns their count."""
    require_role(actor, "admin")
    return discard_dead_letters(conn, job_ids)


def load_throughput(conn: Connection, actor: Actor, interval: timedelta, interval_count: int) -> dict[str, list[int]]:
    require_role(actor, "admin")
    return load_throughput_history(conn, interval, interval_count)
