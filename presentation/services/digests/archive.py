"""Lists and loads the stored digests that a reader may open."""

from dataclasses import dataclass
from datetime import date

from db.connection import Connection
from db.digests.briefings import find_briefing, find_briefing_issue
from db.digests.digests import DigestListItem, list_digests
from db.users.accounts import User
from presentation.digest.briefing_access import list_received_briefings
from presentation.digest.digest_views import get_briefing_digest, get_latest_digest, get_visible_digest
from presentation.formats.digest_view import DigestView
from presentation.services.errors import NotFoundError

MONTHS_PER_PAGE = 6


@dataclass(frozen=True, slots=True)
class DigestCalendar:
    months: list[date]  # the first day of each month that has a digest, newest first
    digest_ids_by_day: dict[date, list[int]]  # newest first; a day has several only after the clock was set back
    has_next_page: bool


@dataclass(frozen=True, slots=True)
class OwnedDigest:
    digest: DigestView
    briefing_id: int | None  # None for a personal digest


@dataclass(frozen=True, slots=True)
class ReceivedDigest:
    """A digest of another owner's briefing, which the reader opens through their link as a recipient."""

    recipient_secret: str


def list_own_digests(conn: Connection, user: User, before_day: date | None, limit: int) -> list[DigestListItem]:
    return list_digests(conn, user.id, before_day, limit)


def get_digest_calendar(conn: Connection, user: User, before_day: date | None) -> DigestCalendar:
    # Enough for every day of the page's months to have two digests.
    list_items = list_digests(conn, user.id, before_day, 2 * 31 * MONTHS_PER_PAGE + 1)
    digest_ids_by_day: dict[date, list[int]] = {}
    for list_item in list_items:
        digest_ids_by_day.setdefault(list_item.day, []).append(list_item.id)
    months = list(dict.fromkeys(day.replace(day=1) for day in digest_ids_by_day))
    return DigestCalendar(months[:MONTHS_PER_PAGE], digest_ids_by_day, len(months) > MONTHS_PER_PAGE)


def get_latest_own_digest(conn: Connection, user: User) -> DigestView:
    if not (digest := get_latest_digest(conn, user.id)):
        raise NotFoundError("digest yet")
    return digest


def get_own_digest(conn: Connection, user: User, digest_id: int) -> DigestView:
    if not (digest := get_visible_digest(conn, user.id, digest_id)):
        raise NotFoundError("digest")
    return digest


def resolve_digest(conn: Connection, user: User, digest_id: int) -> OwnedDigest | ReceivedDigest:
    """Resolves the id of a personal digest, or of a sent digest of a briefing that `user` owns or receives."""
    if digest := get_visible_digest(conn, user.id, digest_id):
        return OwnedDigest(digest, None)
    issue = find_briefing_issue(conn, digest_id)
    if issue and not issue.draft and (briefing := find_briefing(conn, issue.briefing_id)):
        if briefing.owner_id == user.id:
            return OwnedDigest(get_briefing_digest(conn, briefing, issue), briefing.id)
        for received_briefing, recipient in list_received_briefings(conn, user.id):
            if received_briefing.id == briefing.id:
                return ReceivedDigest(recipient.secret)
    raise NotFoundError("digest")
