"""Computes when a briefing's digests are due."""

from datetime import datetime, timedelta

from db.digests.briefings import Briefing
from presentation.digest.digest_schedule import DigestSchedule

MIN_FIRST_WINDOW = timedelta(hours=23)  # a day, even across a DST change


def get_briefing_schedule(briefing: Briefing) -> DigestSchedule:
    return DigestSchedule(briefing.zone, briefing.hours, briefing.weekdays)


def compute_next_briefing_time(briefing: Briefing, after: datetime) -> datetime:
    return get_briefing_schedule(briefing).compute_next_time(after)


def compute_first_window_start(briefing: Briefing, now: datetime) -> datetime:
    """Returns the window start of a first digest or preview: a scheduled time at least `MIN_FIRST_WINDOW` ago."""
    return get_briefing_schedule(briefing).compute_last_time(now - MIN_FIRST_WINDOW)
