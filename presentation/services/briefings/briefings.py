"""Adds, changes and removes a reader's briefings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from db.clock import load_database_time
from db.connection import Connection
from db.digests.briefings import (
    Briefing,
    delete_briefing,
    enqueue_briefing_job,
    find_briefing,
    list_briefings,
    lock_briefing,
    upsert_briefing,
)
from db.digests.mail_preferences import ALL_WEEKDAYS
from db.errors import DaybriefError
from db.users.accounts import User
from db.users.credentials import generate_secret
from db.users.reader_lock import lock_reader
from db.users.readers import list_feed_options, load_reader_preferences
from db.users.watches import list_watches
from presentation.digest.briefing_schedule import compute_next_briefing_time
from presentation.services.accounts.user_accounts import validate_display_name
from presentation.services.briefings.changes import apply_changes
from presentation.services.category_management import validate_category
from presentation.services.errors import NotFoundError, PermissionDeniedError
from presentation.services.reading.interests import validate_phrase
from presentation.services.reading.preferences import (
    DIGEST_LENGTH_RANGE,
    HOUR_RANGE,
    validate_languages,
    validate_time_zone,
)

__all__ = ["Briefing"]

MAX_BRIEFING_COUNT = 30
MAX_SCHEDULED_DIGESTS_PER_DAY = 4
MAX_BRIEFING_TOPIC_COUNT = 50
REVIEW_MINUTES_RANGE = range(5, 3 * 24 * 60 + 1)

LinkType = Literal["atom", "share"]


@dataclass(frozen=True, slots=True, kw_only=True)
class BriefingChanges:
    """Changes to a `Briefing`. None leaves a field unchanged, or at its default in a new briefing."""

    name: str | None = None
    folders: list[str] | None = None  # paths
    feeds: list[int] | None = None
    categories: list[str] | None = None
    languages: list[str] | None = None
    topics: list[str] | None = None
    watches: list[int] | None = None
    length: int | None = None
    top_stories: bool | None = None
    weekdays: list[int] | None = None
    hours: list[int] | None = None
    zone: str | None = None
    reviewed: bool | None = None
    review_minutes: int | None = None  # 0 disables automatic sending


def list_own_briefings(conn: Connection, user: User) -> list[Briefing]:
    return list_briefings(conn, user.id)


def get_briefing(conn: Connection, user: User, briefing_id: int) -> Briefing:
    return _require_ownership(user, find_briefing(conn, briefing_id))


def find_briefing_by_name(conn: Connection, user: User, name: str) -> Briefing | None:
    briefings = list_briefings(conn, user.id)
    return next((briefing for briefing in briefings if briefing.name.lower() == name.strip().lower()), None)


@contextmanager
def edit_briefing(conn: Connection, user: User, briefing_id: int) -> Iterator[Briefing]:
    """Yields the user's briefing, locked in a transaction. Then enqueues its job, which discards a running build."""
    with conn.transaction():
        yield _require_ownership(user, lock_briefing(conn, briefing_id))
        enqueue_briefing_job(conn, briefing_id)


def add_briefing(conn: Connection, user: User, changes: BriefingChanges) -> Briefing:
    with conn.transaction():
        lock_reader(conn, user.id)
        if len(list_briefings(conn, user.id)) >= MAX_BRIEFING_COUNT:
            raise DaybriefError(f"You can have {MAX_BRIEFING_COUNT} briefings. Remove one first.")
        default_briefing = Briefing(owner_id=user.id, zone=load_reader_preferences(conn, user.id).zone)
        briefing = _save_briefing(conn, default_briefing, changes)
        enqueue_briefing_job(conn, briefing.id)
    return briefing


def change_briefing(conn: Connection, user: User, briefing_id: int, changes: BriefingChanges) -> Briefing:
    with conn.transaction():
        lock_reader(conn, user.id)  # keeps the names of the user's briefings unique
        with edit_briefing(conn, user, briefing_id) as stored_briefing:
            return _save_briefing(conn, stored_briefing, changes)


def change_briefing_link(
    conn: Connection, user: User, briefing_id: int, link_type: LinkType, is_enabled: bool
) -> Briefing:
    """Revokes the Atom or share link, and generates a new one if `is_enabled`."""
    secret = generate_secret() if is_enabled else None
    with edit_briefing(conn, user, briefing_id) as briefing:
        if link_type == "atom":
            briefing = replace(briefing, atom_secret=secret)
        else:
            if is_enabled:
                require_sharing_permission(user)
            briefing = replace(briefing, share_secret=secret)
        upsert_briefing(conn, briefing)
    return briefing


def remove_briefing(conn: Connection, user: User, briefing_id: int) -> Briefing:
    """Removes the briefing with its digests and recipients, and returns it."""
    with conn.transaction():
        briefing = _require_ownership(user, lock_briefing(conn, briefing_id))
        delete_briefing(conn, briefing_id)
    return briefing


def require_sharing_permission(user: User) -> None:
    if not user.has_min_role("operator"):
        raise PermissionDeniedError("Only an operator can send a briefing to others. An admin can change your role.")


def _require_ownership(user: User, briefing: Briefing | None) -> Briefing:
    if not briefing or briefing.owner_id != user.id:
        raise NotFoundError("briefing")
    return briefing


def _save_briefing(conn: Connection, stored_briefing: Briefing, changes: BriefingChanges) -> Briefing:
    briefing = apply_changes(conn, stored_briefing.owner_id, stored_briefing, changes)
    briefing = _validate_references(conn, stored_briefing, _validate_settings(briefing))
    other_names = [other.name.lower() for other in list_briefings(conn, briefing.owner_id) if other.id != briefing.id]
    if briefing.name.lower() in other_names:
        raise DaybriefError(f"You have a briefing called “{briefing.name}” already.")
    if not briefing.id or changes.weekdays or changes.hours or changes.zone:
        briefing = replace(briefing, due_at=compute_next_briefing_time(briefing, load_database_time(conn)))
    return replace(briefing, id=upsert_briefing(conn, briefing))


def _validate_references(conn: Connection, stored_briefing: Briefing, briefing: Briefing) -> Briefing:
    """Validates the feeds, categories and watches that `briefing` adds to `stored_briefing`.

    A stored reference stays valid after its target is removed. Dropping it could empty its list, which selects all.
    """
    owner_id = briefing.owner_id
    added_feed_ids = set(briefing.feeds) - set(stored_briefing.feeds)
    if added_feed_ids and added_feed_ids - {feed.id for feed in list_feed_options(conn, owner_id)}:
        raise DaybriefError("One of those feeds does not exist. It may have been removed.")
    if set(briefing.watches) - set(stored_briefing.watches) - {watch.id for watch in list_watches(conn, owner_id)}:
        raise DaybriefError("One of those watches does not exist. It may have been removed.")
    categories = (
        name if name in stored_briefing.categories else validate_category(conn, name) for name in briefing.categories
    )
    return replace(briefing, categories=list(dict.fromkeys(categories)))


def _validate_settings(briefing: Briefing) -> Briefing:
    name = validate_display_name(briefing.name)
    weekdays, hours = sorted(set(briefing.weekdays)), sorted(set(briefing.hours))
    if not name or not name.isprintable():
        raise DaybriefError("Give the briefing a name.")
    if not weekdays or not set(weekdays) <= set(ALL_WEEKDAYS):
        raise DaybriefError("Choose at least one day, from 1 for Monday to 7 for Sunday.")
    if not 0 < len(hours) <= MAX_SCHEDULED_DIGESTS_PER_DAY or not set(hours) <= set(HOUR_RANGE):
        raise DaybriefError(f"Choose from 1 to {MAX_SCHEDULED_DIGESTS_PER_DAY} hours of the day, each from 0 to 23.")
    if briefing.review_minutes and briefing.review_minutes not in REVIEW_MINUTES_RANGE:
        raise DaybriefError(
            f"A draft can wait from {REVIEW_MINUTES_RANGE[0]} to {REVIEW_MINUTES_RANGE[-1]:,} minutes, or for you."
        )
    if len(briefing.topics) > MAX_BRIEFING_TOPIC_COUNT:
        raise DaybriefError(f"A briefing can have {MAX_BRIEFING_TOPIC_COUNT} topics.")
    if briefing.length not in DIGEST_LENGTH_RANGE:
        raise DaybriefError(
            f"The number of stories must be from {DIGEST_LENGTH_RANGE[0]} to {DIGEST_LENGTH_RANGE[-1]}."
        )
    return replace(
        briefing,
        name=name,
        weekdays=weekdays,
        hours=hours,
        zone=validate_time_zone(briefing.zone),
        languages=validate_languages(briefing.languages),
        topics=list(dict.fromkeys(map(validate_phrase, briefing.topics))),
        review_minutes=briefing.review_minutes or None,
    )
