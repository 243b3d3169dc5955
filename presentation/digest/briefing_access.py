"""Determines who can read a briefing, and therefore which feeds it may use."""

from db.connection import Connection
from db.digests.briefings import (
    Briefing,
    find_briefing,
    find_briefing_by_secret,
    list_all_briefings,
    list_source_candidates,
)
from db.digests.recipients import (
    Recipient,
    find_recipient_by_secret,
    list_briefing_recipients,
    list_recipients_for_user,
)
from db.feeds.feeds import load_hidden_feed_ids, load_private_feed_ids
from db.feeds.visibility import Visibility
from db.users.accounts import find_user
from db.users.selected_folders import load_selected_feed_ids

_UNLISTED_VISIBILITIES = Visibility.PRIVATE, Visibility.PERSONAL


def is_team_briefing(conn: Connection, briefing: Briefing) -> bool:
    """Returns whether anyone but the owner can read `briefing`. A team briefing uses no personal data."""
    briefing_recipients = list_briefing_recipients(conn, briefing.id)
    return bool(briefing.share_secret) or any(
        not recipient.has_unsubscribed and recipient.user_id != briefing.owner_id for recipient in briefing_recipients
    )


def select_briefing_feed_ids(conn: Connection, briefing: Briefing, is_team_digest: bool) -> list[int]:
    """Returns the ids of the briefing's source feeds.

    A team digest includes a private or personal feed only if `briefing.feeds` lists it. With no feeds or folders
    selected, a team digest uses the shared feeds, and a personal one the followed feeds.
    """
    feeds = list_source_candidates(conn, briefing.owner_id)
    if not (briefing.folder_ids or briefing.feeds):
        if is_team_digest:
            return [feed.feed_id for feed in feeds if feed.visibility == Visibility.SHARED]
        return [feed.feed_id for feed in feeds if feed.is_followed]
    selected_ids = load_selected_feed_ids(conn, briefing.owner_id, briefing.folder_ids)
    if is_team_digest:
        selected_ids -= {feed.feed_id for feed in feeds if feed.visibility in _UNLISTED_VISIBILITIES}
    selected_ids.update(briefing.feeds)
    return [feed.feed_id for feed in feeds if feed.feed_id in selected_ids]


def is_feed_used_by_briefing(conn: Connection, feed_id: int, excluded_owner_id: int | None = None) -> bool:
    """Returns whether `feed_id` is a source of a briefing whose owner is not `excluded_owner_id`."""
    return any(
        feed_id in select_briefing_feed_ids(conn, briefing, is_team_briefing(conn, briefing))
        for briefing in list_all_briefings(conn)
        if briefing.owner_id != excluded_owner_id
    )


def get_withheld_feed_ids(conn: Connection, briefing: Briefing) -> set[int]:
    """Returns the ids of the feeds that a team must not see.

    These are private feeds and the owner's personal feeds, unless `briefing.feeds` lists them, and others' private
    feeds. Another reader's personal feed is never a source, because the owner cannot see it.
    """
    feeds = list_source_candidates(conn, briefing.owner_id)
    unlisted_ids = load_private_feed_ids(conn) | {
        feed.feed_id for feed in feeds if feed.visibility in _UNLISTED_VISIBILITIES
    }
    return (unlisted_ids - set(briefing.feeds)) | load_hidden_feed_ids(conn, briefing.owner_id)


def can_share_briefing(conn: Connection, briefing: Briefing) -> bool:
    """Returns whether the owner is an enabled operator, which delivery to others and shared links require."""
    owner = find_user(conn, briefing.owner_id)
    return bool(owner and not owner.disabled_at and owner.has_min_role("operator"))


def find_shared_briefing(conn: Connection, secret: str) -> Briefing | None:
    """Returns the briefing for `secret`, which is its share secret or an active recipient's secret."""
    recipient = find_recipient_by_secret(conn, secret)
    if recipient and not (recipient.has_unsubscribed or recipient.is_disabled):
        briefing = find_briefing(conn, recipient.briefing_id)
    else:
        briefing = find_briefing_by_secret(conn, "share_secret", secret)
    return briefing if briefing and can_share_briefing(conn, briefing) else None


def list_received_briefings(conn: Connection, user_id: int) -> list[tuple[Briefing, Recipient]]:
    """Lists the briefings of other owners that `user_id` receives."""
    briefing_recipient_pairs = (
        (find_shared_briefing(conn, recipient.secret), recipient)
        for recipient in list_recipients_for_user(conn, user_id)
    )
    return [
        (briefing, recipient)
        for briefing, recipient in briefing_recipient_pairs
        if briefing and briefing.owner_id != user_id
    ]
