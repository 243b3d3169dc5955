"""Adds, changes and removes a reader's watches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from db.connection import Connection
from db.digests.deliveries import Delivery, enqueue_delivery, list_watch_deliveries
from db.errors import DaybriefError
from db.users.accounts import User
from db.users.watches import Watch, delete_watch, find_watch, list_watches, upsert_watch
from presentation.delivery.webhook_payloads import build_test_post
from presentation.services.briefings.changes import apply_changes
from presentation.services.briefings.folder_selection import list_folder_options
from presentation.services.briefings.webhook_validation import change_webhook
from presentation.services.errors import NotFoundError
from presentation.services.reading.interests import validate_phrase
from presentation.services.reading.preferences import check_test_rate_limit, edit_digest_inputs

__all__ = ["Watch"]

MAX_WATCH_COUNT = 100
MAX_WATCH_PHRASE_COUNT = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class WatchChanges:
    """Changes to a `Watch`. None leaves a field unchanged, or at its default in a new watch."""

    name: str | None = None
    aliases: list[str] | None = None
    requires: list[str] | None = None
    exclusions: list[str] | None = None
    folders: list[str] | None = None  # paths
    match_case: bool | None = None
    in_today: bool | None = None
    alert_by_mail: bool | None = None
    webhook_url: str | None = None  # empty removes the webhook
    webhook_format: str | None = None


def list_own_watches(conn: Connection, user: User) -> list[Watch]:
    return list_watches(conn, user.id)


def get_watch(conn: Connection, user: User, watch_id: int) -> Watch:
    if not (watch := find_watch(conn, user.id, watch_id)):
        raise NotFoundError("watch")
    return watch


def find_watch_by_name(conn: Connection, user: User, name: str) -> Watch | None:
    return next((watch for watch in list_watches(conn, user.id) if watch.name.lower() == name.strip().lower()), None)


def list_watch_folder_options(conn: Connection, user: User, watch: Watch) -> list[str]:
    return list_folder_options(conn, user.id, watch.folders)


def add_watch(conn: Connection, user: User, changes: WatchChanges) -> Watch:
    with edit_digest_inputs(conn, user.id):
        return _save_watch(conn, user, Watch(), changes)


def add_watches(conn: Connection, user: User, names: Sequence[str], changes: WatchChanges) -> list[Watch]:
    """Adds a watch with the same settings for each of `names`, or none if one is invalid."""
    with conn.transaction():
        return [add_watch(conn, user, replace(changes, name=name)) for name in names]


def change_watch(conn: Connection, user: User, watch_id: int, changes: WatchChanges) -> Watch:
    with edit_digest_inputs(conn, user.id):
        return _save_watch(conn, user, get_watch(conn, user, watch_id), changes)


def remove_watch(conn: Connection, user: User, watch_id: int) -> None:
    with edit_digest_inputs(conn, user.id):
        if not delete_watch(conn, user.id, watch_id):
            raise NotFoundError("watch")


def send_test_webhook(conn: Connection, user: User, watch_id: int) -> None:
    with conn.transaction():
        if not (webhook := get_watch(conn, user, watch_id).webhook):
            raise NotFoundError("webhook")
        check_test_rate_limit(conn, user.id)
        enqueue_delivery(conn, user.id, "test", webhook_request=build_test_post(webhook), watch_id=watch_id)


def list_alert_deliveries(conn: Connection, user: User, watch_id: int, limit: int) -> list[Delivery]:
    return list_watch_deliveries(conn, get_watch(conn, user, watch_id).id, limit)


def build_changed_watch(conn: Connection, user: User, stored_watch: Watch, changes: WatchChanges) -> Watch:
    """Applies and validates `changes`, without storing the result."""
    watch = apply_changes(conn, user.id, stored_watch, changes)
    watch = replace(
        watch,
        name=validate_phrase(watch.name),
        aliases=_validate_phrases(watch.aliases),
        exclusions=_validate_phrases(watch.exclusions),
        requires=_validate_phrases(watch.requires),
        webhook=change_webhook(watch.webhook, changes.webhook_url, changes.webhook_format),
    )
    watched_phrases = {phrase.lower() for phrase in (*watch.names, *watch.requires)}
    if conflicts := watched_phrases & {phrase.lower() for phrase in watch.exclusions}:
        raise DaybriefError(f"“{min(conflicts)}” is both watched and excluded. Remove it from one of the two.")
    return watch


def _save_watch(conn: Connection, user: User, stored_watch: Watch, changes: WatchChanges) -> Watch:
    watch = build_changed_watch(conn, user, stored_watch, changes)
    other_names = [other.name.lower() for other in list_watches(conn, user.id) if other.id != watch.id]
    if watch.name.lower() in other_names:
        raise DaybriefError(f"You already watch “{watch.name}”. Edit that watch instead.")
    if len(other_names) >= MAX_WATCH_COUNT:
        raise DaybriefError(f"You can have {MAX_WATCH_COUNT} watches. Remove one first.")
    return replace(watch, id=upsert_watch(conn, user.id, watch))


def _validate_phrases(raw_phrases: Iterable[str]) -> list[str]:
    phrases = list(dict.fromkeys(validate_phrase(phrase) for phrase in raw_phrases if phrase.strip()))
    if len(phrases) > MAX_WATCH_PHRASE_COUNT:
        raise DaybriefError(f"Each list of a watch can have {MAX_WATCH_PHRASE_COUNT} phrases. Split the watch in two.")
    return phrases
