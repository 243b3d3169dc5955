"""Loads the digests of a private Atom feed. Its secret is the only authorisation."""

from db.connection import Connection
from db.digests.briefings import find_briefing_by_secret, load_recent_briefing_issues
from db.digests.digests import load_recent_digests
from db.users.accounts import find_user
from db.users.api_tokens import find_atom_feed_owner_id
from presentation.digest.digest_views import filter_visible_digests, get_briefing_digest
from presentation.formats.atom import DigestFeed

ATOM_ENTRY_COUNT = 14


def find_digest_feed(conn: Connection, secret: str) -> DigestFeed | None:
    """Returns the feed of the reader or briefing that has `secret`, or None if it is unknown or revoked."""
    briefing = find_briefing_by_secret(conn, "atom_secret", secret)
    owner_id = briefing.owner_id if briefing else find_atom_feed_owner_id(conn, secret)
    if not (owner := owner_id and find_user(conn, owner_id)):
        return None
    if briefing:
        key, title = f"briefing-{briefing.id}", briefing.name
        issues = load_recent_briefing_issues(conn, briefing.id, ATOM_ENTRY_COUNT)
        digests = [get_briefing_digest(conn, briefing, issue) for issue in issues]
    else:
        key, title = f"reader-{owner.id}", f"Daybrief for {owner.name}" if owner.name else "Daybrief"
        digests = filter_visible_digests(conn, owner.id, load_recent_digests(conn, owner.id, ATOM_ENTRY_COUNT))
    return DigestFeed(key, title, digests[0].made_at if digests else owner.created_at, digests)
