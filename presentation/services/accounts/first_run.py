"""Stores the answers of a reader's first run."""

from collections.abc import Mapping, Sequence

from db.connection import Connection
from db.users.accounts import User
from presentation.services.reading.interests import change_category_choice, change_phrase_choice
from presentation.services.reading.preferences import PreferenceChanges, request_digest_rebuild, update_preferences


def complete_first_run(
    conn: Connection,
    user: User,
    preference_changes: PreferenceChanges,
    is_followed_by_category: Mapping[str, bool],
    topics: Sequence[str],
) -> None:
    """Stores the reader's preferences and interests, and requests a digest that is built with them."""
    with conn.transaction():
        update_preferences(conn, user, preference_changes)
        for category, is_followed in is_followed_by_category.items():
            change_category_choice(conn, user, category, "follow" if is_followed else None)
        for topic in topics:
            change_phrase_choice(conn, user, topic, "follow")
        request_digest_rebuild(conn, user)
