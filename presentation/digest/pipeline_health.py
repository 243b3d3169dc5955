"""Reports the status of the upstream tiers, which determines whether a digest is deferred and what its notice says."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from db.connection import Connection
from db.digests.pipeline_status import find_oldest_pending_job_time, is_upstream_tier_paused

PIPELINE_LAG_THRESHOLD = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class PipelineStatus:
    is_busy: bool  # upstream tiers have pending jobs for new articles
    is_lagging: bool  # the oldest has waited longer than `PIPELINE_LAG_THRESHOLD`
    is_paused: bool


def get_pipeline_status(conn: Connection, now: datetime) -> PipelineStatus:
    waiting_since = find_oldest_pending_job_time(conn, now)
    return PipelineStatus(
        bool(waiting_since),
        now - (waiting_since or now) > PIPELINE_LAG_THRESHOLD,
        is_upstream_tier_paused(conn),
    )
