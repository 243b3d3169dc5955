"""Loads what the owner of a briefing sees of it: its state, and the options for its settings."""

from dataclasses import dataclass

from db.analysis.categories import list_category_names
from db.connection import Connection
from db.digests.briefings import (
    Briefing,
    BriefingIssue,
    find_briefing_draft,
    list_briefings,
    list_briefings_with_drafts,
)
from db.digests.recipients import Recipient, list_briefing_recipients
from db.users.accounts import User
from db.users.readers import FeedOption, list_feed_options, list_recent_languages
from db.users.watches import Watch, list_watches
from presentation.digest.briefing_access import can_share_briefing, is_team_briefing, list_received_briefings
from presentation.services.briefings.briefings import get_briefing
from presentation.services.briefings.folder_selection import list_folder_options


@dataclass(frozen=True, slots=True)
class BriefingList:
    briefings: list[Briefing]
    draft_briefing_ids: set[int]
    received_briefings: list[tuple[Briefing, Recipient]]


@dataclass(frozen=True, slots=True)
class BriefingOverview:
    briefing: Briefing
    draft: BriefingIssue | None
    recipients: list[Recipient]
    is_for_team: bool
    can_share: bool
    has_removed_sources: bool


@dataclass(frozen=True, slots=True)
class BriefingOptions:
    briefing: Briefing
    folders: list[str]
    feeds: list[FeedOption]
    categories: list[str]
    languages: list[str]
    watches: list[Watch]
    # Still selected, although removed or no longer visible to the owner.
    removed_feed_ids: list[int]
    removed_categories: list[str]


def load_briefing_list(conn: Connection, user: User) -> BriefingList:
    return BriefingList(
        list_briefings(conn, user.id),
        {briefing_id for briefing_id, _ in list_briefings_with_drafts(conn, user.id)},
        list_received_briefings(conn, user.id),
    )


def load_briefing_overview(conn: Connection, user: User, briefing_id: int) -> BriefingOverview:
    briefing = get_briefing(conn, user, briefing_id)
    return BriefingOverview(
        briefing,
        find_briefing_draft(conn, briefing_id),
        list_briefing_recipients(conn, briefing_id),
        is_team_briefing(conn, briefing),
        can_share_briefing(conn, briefing),
        has_removed_sources=bool(_list_removed_feed_ids(conn, briefing) or _list_removed_categories(conn, briefing)),
    )


def load_briefing_options(conn: Connection, user: User, briefing_id: int) -> BriefingOptions:
    briefing = get_briefing(conn, user, briefing_id)
    return BriefingOptions(
        briefing,
        folders=list_folder_options(conn, user.id, briefing.folders),
        feeds=list_feed_options(conn, user.id),
        categories=list_category_names(conn),
        languages=sorted({*list_recent_languages(conn, user.id), *briefing.languages}),
        watches=list_watches(conn, user.id),
        removed_feed_ids=_list_removed_feed_ids(conn, briefing),
        removed_categories=_list_removed_categories(conn, briefing),
    )


def _list_removed_feed_ids(conn: Connection, briefing: Briefing) -> list[int]:
    if not briefing.feeds:
        return []
    return sorted(set(briefing.feeds) - {feed.id for feed in list_feed_options(conn, briefing.owner_id)})


def _list_removed_categories(conn: Connection, briefing: Briefing) -> list[str]:
    return sorted(set(briefing.categories) - set(list_category_names(conn)))
