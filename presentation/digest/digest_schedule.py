"""Computes when digests are due. Today's schedule has one digest for each day, even across DST changes."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from db.connection import Connection
from db.digests.digests import find_latest_digest
from db.digests.mail_preferences import ALL_WEEKDAYS
from db.users.readers import ReaderPreferences, load_reader_preferences

ONE_DAY = timedelta(days=1)
# A late digest also replaces the next one if that is due within this interval.
MIN_DIGEST_INTERVAL = timedelta(hours=6)


@dataclass(frozen=True, slots=True)
class DigestSchedule:
    zone: str
    hours: Collection[int]
    weekdays: Collection[int] = tuple(ALL_WEEKDAYS)

    def list_times(self, day: date) -> list[datetime]:
        """Lists the due times on `day` in UTC.

        Across a DST change, a repeated hour resolves to its first occurrence, and a skipped hour to the transition.
        """
        hours = self.hours if day.isoweekday() in self.weekdays else ()
        return [datetime.combine(day, time(hour), ZoneInfo(self.zone)).astimezone(UTC) for hour in hours]

    def includes(self, timestamp: datetime) -> bool:
        return timestamp in self._list_nearby_times(timestamp)

    def compute_next_time(self, after: datetime) -> datetime:
        return min(due_time for due_time in self._list_nearby_times(after) if due_time > after)

    def compute_last_time(self, until: datetime) -> datetime:
        return max(due_time for due_time in self._list_nearby_times(until) if due_time <= until)

    def _list_nearby_times(self, timestamp: datetime) -> list[datetime]:
        day = timestamp.astimezone(ZoneInfo(self.zone)).date()
        return [due_time for offset in range(-8, 9) for due_time in self.list_times(day + offset * ONE_DAY)]


def get_local_day(timestamp: datetime, preferences: ReaderPreferences) -> date:
    return timestamp.astimezone(ZoneInfo(preferences.zone)).date()


def compute_digest_due_time(day: date, preferences: ReaderPreferences) -> datetime:
    [due_time] = DigestSchedule(preferences.zone, [preferences.hour]).list_times(day)
    return due_time


def compute_next_digest_time(last_day: date, preferences: ReaderPreferences) -> datetime:
    """Returns the due time on the day after `last_day`, so that a change of hour or zone gives no day two digests."""
    return compute_digest_due_time(last_day + ONE_DAY, preferences)


def select_digest_day(preferences: ReaderPreferences, now: datetime) -> date:
    """Returns the day of the single digest that is due at `now`, however many were missed."""
    today = get_local_day(now, preferences)
    return today if compute_digest_due_time(today, preferences) - now <= MIN_DIGEST_INTERVAL else today - ONE_DAY


def describe_next_digest(conn: Connection, user_id: int, now: datetime) -> str:
    """Returns a sentence that tells the reader when their next digest is due."""
    if not (latest_digest := find_latest_digest(conn, user_id)):
        return "Your first digest comes as soon as there are articles."
    preferences = load_reader_preferences(conn, user_id)
    due_time = compute_next_digest_time(latest_digest.day, preferences).astimezone(ZoneInfo(preferences.zone))
    if due_time <= now:
        return "Your next digest is due, and has not been made yet."
    day_prefix = {0: "today, ", 1: "tomorrow, "}.get((due_time.date() - get_local_day(now, preferences)).days, "on ")
    zone_name = preferences.zone.replace("_", " ")
    date_text = f"{due_time:%A} {due_time.day} {due_time:%B}"
    return f"Your next digest comes {day_prefix}{date_text}, at {due_time:%H:%M} ({zone_name})."
