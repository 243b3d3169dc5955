"""Shows and erases the profile that is learned from a reader's reactions."""

from datetime import datetime

from db.connection import Connection
from db.reading.profile_signals import (
    delete_profile_signals,
    delete_signals_by_category,
    delete_signals_by_term,
    list_profile_signals,
)
from db.users.accounts import User
from presentation.profile.signal_weights import ProfileSummary, summarize_profile


def get_profile_summary(conn: Connection, user: User, now: datetime, max_term_count: int) -> ProfileSummary:
    return summarize_profile(list_profile_signals(conn, user.id), now, max_term_count)


def remove_profile_signals(conn: Connection, user: User, *, stem: str = "", category: str = "") -> None:
    """Deletes the signals of the articles that have the keyword `stem`, and of those in `category`."""
    with conn.transaction():
        if stem:
            delete_signals_by_term(conn, user.id, stem)
        if category:
            delete_signals_by_category(conn, user.id, category)


def reset_profile(conn: Connection, user: User) -> None:
    delete_profile_signals(conn, user.id)
