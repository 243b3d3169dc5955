"""Requests, previews and lists a briefing's digests, for its owner and for holders of a secret link."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from db.clock import load_database_time
from db.connection import Connection
from db.digests.briefings import (
    Briefing,
    BriefingIssueListItem,
    find_briefing_draft,
    find_briefing_issue,
    list_briefing_issues,
    load_recent_briefing_issues,
    set_briefing_due_at,
)
from db.errors import DaybriefError
from db.users.accounts import User
from presentation.digest.briefing_access import find_shared_briefing
from presentation.digest.briefing_drafts import build_briefing_preview
from presentation.digest.digest_views import get_briefing_digest
from presentation.formats.digest_view import DigestView
from presentation.services.briefings.briefings import edit_briefing, get_briefing
from presentation.services.briefings.link_errors import InvalidLinkError
from presentation.services.errors import NotFoundError

DIGEST_PAGE_SIZE = 20
MAX_BRIEFING_DIGESTS_PER_HOUR = 5


@dataclass(frozen=True, slots=True)
class PastDigestPage:
    briefing: Briefing
    digests: list[BriefingIssueListItem]
    has_next_page: bool


def request_briefing_digest(conn: Connection, user: User, briefing_id: int) -> None:
    """Requests an unscheduled digest, which is reviewed and sent like a scheduled one."""
    with edit_briefing(conn, user, briefing_id):
        if find_briefing_draft(conn, briefing_id):
            raise DaybriefError("A draft is waiting. Send it or discard it first.")
        now = load_database_time(conn)
        issues = list_briefing_issues(conn, briefing_id, MAX_BRIEFING_DIGESTS_PER_HOUR)
        if len(issues) == MAX_BRIEFING_DIGESTS_PER_HOUR and now - issues[-1].made_at < timedelta(hours=1):
            raise DaybriefError(
                f"This briefing has had {MAX_BRIEFING_DIGESTS_PER_HOUR} digests within the hour. Try again later."
            )
        set_briefing_due_at(conn, briefing_id, now)


def preview_briefing(conn: Connection, user: User, briefing_id: int, now: datetime | None = None) -> DigestView:
    """Builds the next digest as of `now`, which defaults to the database's time, and stores nothing."""
    return build_briefing_preview(conn, get_briefing(conn, user, briefing_id), now or load_database_time(conn))


def load_sent_digests(conn: Connection, user: User, briefing_id: int, limit: int | None) -> list[DigestView]:
    """Loads up to `limit` sent digests, newest first."""
    briefing = get_briefing(conn, user, briefing_id)
    issues = load_recent_briefing_issues(conn, briefing_id, limit)
    return [get_briefing_digest(conn, briefing, issue) for issue in issues]


def list_past_digests(conn: Connection, user: User, briefing_id: int, before_id: int | None) -> PastDigestPage:
    return _load_page(conn, get_briefing(conn, user, briefing_id), before_id, for_team=False)


def list_shared_digests(conn: Connection, secret: str, before_id: int | None) -> PastDigestPage:
    """Lists the team digests of the briefing that `secret`, a share secret or a recipient's, gives access to."""
    return _load_page(conn, _require_shared_briefing(conn, secret), before_id, for_team=True)


def get_shared_digest(conn: Connection, secret: str, digest_id: int) -> DigestView:
    briefing = _require_shared_briefing(conn, secret)
    issue = find_briefing_issue(conn, digest_id)
    if not (issue and issue.briefing_id == briefing.id and issue.for_team and not issue.draft):
        raise NotFoundError("digest")
    return get_briefing_digest(conn, briefing, issue)


def _require_shared_briefing(conn: Connection, secret: str) -> Briefing:
    if not (briefing := find_shared_briefing(conn, secret)):
        raise InvalidLinkError("This link has been turned off, or never existed. Ask whoever sent it for a new one.")
    return briefing


def _load_page(conn: Connection, briefing: Briefing, before_id: int | None, *, for_team: bool) -> PastDigestPage:
    issues = list_briefing_issues(conn, briefing.id, DIGEST_PAGE_SIZE + 1, before_id=before_id, for_team=for_team)
    return PastDigestPage(briefing, issues[:DIGEST_PAGE_SIZE], len(issues) > DIGEST_PAGE_SIZE)
