"""Factories that add watches and briefings through the services, by user id."""

from db.users.accounts import find_user
from presentation.services.briefings.briefings import BriefingChanges, add_briefing
from presentation.services.briefings.watches import WatchChanges, add_watch


def create_test_watch(conn, user_id, **settings):
    """Adds a watch and returns it. `settings` are fields of `WatchChanges`."""
    return add_watch(conn, find_user(conn, user_id), WatchChanges(**settings))


def create_test_briefing(conn, user_id, **settings):
    """Adds a briefing and returns it. `settings` are fields of `BriefingChanges`."""
    return add_briefing(conn, find_user(conn, user_id), BriefingChanges(**settings))
