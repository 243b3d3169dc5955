"""Loads the state of a reader's front page, and previews their digest."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from db.clock import load_database_time
from db.connection import Connection
from db.digests.briefings import list_briefings_with_drafts
from db.digests.digests import is_digest_rebuild_requested, is_first_digest_pending, mark_first_digest_seen
from db.digests.ingest_progress import IngestProgress, load_ingest_progress
from db.queue.queue_admin import load_queue_snapshot
from db.reading.interests import ReaderInterests, load_reader_interests
from db.users.accounts import User
from presentation.digest.builder import build_digest_preview
from presentation.digest.digest_schedule import describe_next_digest
from presentation.digest.digest_views import get_latest_digest
from presentation.formats.digest_view import DigestView
from presentation.services.operations.diagnosis import TierState, diagnose_queues

type PipelineProblem = Literal["paused", "unhealthy"]


@dataclass(frozen=True, slots=True)
class Today:
    digest: DigestView | None
    is_provisional: bool  # pending jobs are about to create or change the first digest
    is_rebuilding: bool
    progress: IngestProgress | None  # set until the first digest is final
    pipeline_problem: PipelineProblem | None  # set only if it delays a pending change to the page
    draft_briefings: list[tuple[int, str]]  # the id and name of each briefing with a draft to review
    next_digest_message: str
    needs_interests: bool


def open_today(conn: Connection, user: User, now: datetime) -> Today:
    """Loads the front page. Marks the stories of a settled first digest as seen, so that rebuilds keep them."""
    # Read before the digest, so that a digest committed between the queries is not missed.
    is_provisional = is_first_digest_pending(conn, user.id)
    is_rebuilding = is_digest_rebuild_requested(conn, user.id)
    digest = get_latest_digest(conn, user.id)
    progress = load_ingest_progress(conn, user.id) if is_provisional or not digest else None
    is_first, is_changing = bool(digest and digest.kind == "first"), bool(progress or is_rebuilding)
    if is_first and not is_changing:
        mark_first_digest_seen(conn, user.id)
    return Today(
        digest=digest,
        is_provisional=is_provisional,
        is_rebuilding=is_rebuilding,
        progress=progress,
        pipeline_problem=_find_pipeline_problem(conn) if is_changing else None,
        draft_briefings=list_briefings_with_drafts(conn, user.id),
        next_digest_message=describe_next_digest(conn, user.id, now),
        needs_interests=is_first and load_reader_interests(conn, user.id) == ReaderInterests(),
    )


def _find_pipeline_problem(conn: Connection) -> PipelineProblem | None:
    diagnosis = diagnose_queues(load_queue_snapshot(conn))
    if TierState.PAUSED in diagnosis.tier_states.values():
        return "paused"
    return None if diagnosis.is_healthy else "unhealthy"


def preview_digest(conn: Connection, user: User) -> DigestView:
    """Builds a digest of the last 24 hours without storing it."""
    return build_digest_preview(conn, user.id, load_database_time(conn))
