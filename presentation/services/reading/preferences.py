"""Changes a reader's digest and mail preferences, and requests digests and test mail."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass, replace
from datetime import datetime
from functools import cache
from zoneinfo import available_timezones

from db.connection import Connection
from db.digests.deliveries import count_deliveries_in_last_hour, enqueue_delivery
from db.digests.mail_preferences import ALL_WEEKDAYS, load_mail_preferences, set_mail_preferences
from db.errors import DaybriefError
from db.queue.jobs import JobType, Priority, enqueue_jobs
from db.users.accounts import User
from db.users.reader_lock import lock_reader
from db.users.readers import (
    ReaderPreferences,
    has_signed_in,
    list_recent_languages,
    load_reader_preferences,
    record_first_sign_in,
    set_digest_rebuild_requested,
    set_reader_preferences,
)
from nlp.language_tags import UNKNOWN_LANGUAGE, extract_language_code
from presentation.digest.digest_schedule import describe_next_digest

__all__ = ["ReaderPreferences"]

HOUR_RANGE = range(24)
DIGEST_LENGTH_RANGE = range(3, 51)
SUMMARY_LENGTH_RANGE = range(1, 6)
MAX_TEST_DELIVERIES_PER_HOUR = 10


@dataclass(frozen=True, slots=True)
class PreferenceChanges:
    """New values for the fields of `ReaderPreferences`. None leaves a field unchanged."""

    hour: int | None = None
    zone: str | None = None
    length: int | None = None
    summary_length: int | None = None
    top_stories: bool | None = None
    headlines_only: bool | None = None
    languages: list[str] | None = None
    quiet_from: int | None = None
    quiet_until: int | None = None


@contextmanager
def edit_digest_inputs(conn: Connection, user_id: int) -> Iterator[None]:
    """Opens a transaction that locks the reader, and enqueues their digest job to apply the change."""
    with conn.transaction():
        lock_reader(conn, user_id)
        yield
        enqueue_jobs(conn, JobType.DIGEST, [user_id], priority=Priority.URGENT)


def register_first_sign_in(conn: Connection, user: User) -> None:
    """Records the first sign-in, which starts the reader's first digest regardless of when they were invited."""
    if not has_signed_in(conn, user.id):
        with edit_digest_inputs(conn, user.id):
            record_first_sign_in(conn, user.id)


def request_digest_rebuild(conn: Connection, user: User) -> None:
    """Requests a rebuild of the reader's latest digest, with their current settings and any newer articles."""
    with edit_digest_inputs(conn, user.id):
        set_digest_rebuild_requested(conn, user.id, True)


@cache
def list_time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def get_preferences(conn: Connection, user: User) -> ReaderPreferences:
    return load_reader_preferences(conn, user.id)


def list_language_options(conn: Connection, user: User) -> list[str]:
    """Lists the language codes of the newest articles that `user` may see, and those that they have chosen."""
    return list_recent_languages(conn, user.id)


def get_next_digest_message(conn: Connection, user: User, now: datetime) -> str:
    return describe_next_digest(conn, user.id, now)


def update_preferences(conn: Connection, user: User, changes: PreferenceChanges) -> None:
    new_values = {name: value for name, value in asdict(changes).items() if value is not None}
    with edit_digest_inputs(conn, user.id):
        preferences = validate_preferences(replace(load_reader_preferences(conn, user.id), **new_values))
        set_reader_preferences(conn, user.id, preferences)
        if (changes.quiet_from, changes.quiet_until, changes.zone) != (None, None, None):
            enqueue_jobs(conn, JobType.ALERT, [user.id])


def validate_preferences(preferences: ReaderPreferences) -> ReaderPreferences:
    for label, value, allowed_range in (
        ("The hour", preferences.hour, HOUR_RANGE),
        ("The start of quiet hours", preferences.quiet_from, HOUR_RANGE),
        ("The end of quiet hours", preferences.quiet_until, HOUR_RANGE),
        ("The number of stories", preferences.length, DIGEST_LENGTH_RANGE),
        ("The number of sentences", preferences.summary_length, SUMMARY_LENGTH_RANGE),
    ):
        if value not in allowed_range:
            raise DaybriefError(f"{label} must be from {allowed_range[0]} to {allowed_range[-1]}.")
    return replace(
        preferences, zone=validate_time_zone(preferences.zone), languages=validate_languages(preferences.languages)
    )


def validate_time_zone(raw_zone: str) -> str:
    """Returns the IANA name that equals `raw_zone`, ignoring case and reading spaces as underscores."""
    normalized_zone = "_".join(raw_zone.split()).lower()
    if not (zone := next((zone for zone in list_time_zones() if zone.lower() == normalized_zone), None)):
        raise DaybriefError("That time zone is unknown. Give a name such as Europe/Paris or America/New_York.")
    return zone


def validate_languages(raw_tags: Iterable[str]) -> list[str]:
    """Returns the sorted, distinct codes under which articles in the languages of `raw_tags` are stored."""
    codes = set()
    for raw_tag in raw_tags:
        # "und" is a valid choice: it selects only the articles whose language was not detected.
        if not (code := UNKNOWN_LANGUAGE if raw_tag == UNKNOWN_LANGUAGE else extract_language_code(raw_tag)):
            raise DaybriefError("Give each language as its two-letter code, such as en or de.")
        codes.add(code)
    return sorted(codes)


def change_mail_preferences(conn: Connection, user: User, is_enabled: bool, weekdays: Iterable[int]) -> None:
    sorted_weekdays = sorted(set(weekdays))
    if not set(sorted_weekdays) <= set(ALL_WEEKDAYS):
        raise DaybriefError("Weekdays run from 1 for Monday to 7 for Sunday.")
    if is_enabled and not sorted_weekdays:
        raise DaybriefError("Choose at least one day for the mail, or turn it off.")
    set_mail_preferences(conn, user.id, is_enabled, sorted_weekdays)


def send_test_mail(conn: Connection, user: User) -> None:
    with conn.transaction():
        lock_reader(conn, user.id)
        check_test_rate_limit(conn, user.id)
        # Creates the row that the unsubscribe link needs.
        set_mail_preferences(conn, user.id, *astuple(load_mail_preferences(conn, user.id)))
        enqueue_delivery(conn, user.id, "test")


def check_test_rate_limit(conn: Connection, user_id: int) -> None:
    if count_deliveries_in_last_hour(conn, user_id, "test") >= MAX_TEST_DELIVERIES_PER_HOUR:
        raise DaybriefError(
            f"You have asked for {MAX_TEST_DELIVERIES_PER_HOUR} tests within the hour. Try again later."
        )
