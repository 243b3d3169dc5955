"""Builds the next digest of a briefing."""

from dataclasses import replace
from datetime import datetime, timedelta

from db.connection import Connection
from db.digests.briefings import (
    Briefing,
    BriefingIssue,
    load_briefing_history,
)
from db.digests.digest_records import Digest
from db.digests.digests import DigestHistory
from db.digests.subscribers import Subscriber
from db.reading.interests import ReaderInterests
from db.reading.mutes import Mutes, load_mutes
from db.users.readers import ReaderPreferences
from db.users.watches import list_watches
from presentation.digest.briefing_access import is_team_briefing, select_briefing_feed_ids
from presentation.digest.briefing_schedule import compute_first_window_start
from presentation.digest.builder import DigestBuilder
from presentation.digest.digest_schedule import get_local_day
from presentation.digest.digest_views import get_briefing_digest
from presentation.digest.eligibility import HISTORY_DIGEST_COUNT, DigestRequest
from presentation.formats.digest_view import DigestView

MAX_BRIEFING_WINDOW = timedelta(days=10)  # a week, plus a weekend for a draft awaiting review
BRIEFING_SUMMARY_LENGTH = 3


def create_briefing_request(conn: Connection, briefing: Briefing, now: datetime) -> DigestRequest:
    previous_history = load_briefing_history(conn, briefing.id, HISTORY_DIGEST_COUNT)
    reader = _build_subscriber(conn, briefing, is_team_digest := is_team_briefing(conn, briefing))
    return DigestRequest(
        reader,
        replace(previous_history, until=previous_history.until or compute_first_window_start(briefing, now)),
        get_local_day(now, reader.preferences),
        "daily",
        now,
        categories=briefing.categories,
        is_for_team=is_team_digest,
        max_window=MAX_BRIEFING_WINDOW,
    )


def create_draft_issue(briefing: Briefing, request: DigestRequest, digest: Digest) -> BriefingIssue:
    delay_minutes = briefing.review_minutes if briefing.reviewed else 0
    send_at = None if delay_minutes is None else digest.made_at + timedelta(minutes=delay_minutes)
    titled_digest = replace(digest, title=briefing.name)
    return BriefingIssue(titled_digest, briefing.id, request.is_for_team, draft=True, send_at=send_at)


def build_briefing_draft(conn: Connection, briefing: Briefing, now: datetime) -> tuple[BriefingIssue, DigestHistory]:
    """Builds a draft of the briefing's next digest, and its history, without storing either."""
    request = create_briefing_request(conn, briefing, now)
    digest, history = DigestBuilder(conn, [request], now).build(request)
    return create_draft_issue(briefing, request, digest), history


def build_briefing_preview(conn: Connection, briefing: Briefing, now: datetime) -> DigestView:
    return get_briefing_digest(conn, briefing, build_briefing_draft(conn, briefing, now)[0])


def _build_subscriber(conn: Connection, briefing: Briefing, is_team_digest: bool) -> Subscriber:
    owner_id, feed_ids = briefing.owner_id, select_briefing_feed_ids(conn, briefing, is_team_digest)
    active_mutes = Mutes() if is_team_digest else load_mutes(conn, owner_id)
    if briefing.languages:
        active_mutes = replace(active_mutes, languages=[*briefing.languages, "und"])
    return Subscriber(
        id=owner_id,
        preferences=ReaderPreferences(
            0, briefing.zone, briefing.length, BRIEFING_SUMMARY_LENGTH, briefing.top_stories, False, []
        ),
        interests=ReaderInterests(topics=briefing.topics, muted_words=active_mutes.words),
        mutes=replace(active_mutes, feed_ids=[feed_id for feed_id in active_mutes.feed_ids if feed_id in feed_ids]),
        watches=[watch for watch in list_watches(conn, owner_id) if watch.id in briefing.watches],
        feed_ids=[feed_id for feed_id in feed_ids if feed_id not in active_mutes.feed_ids],
    )
