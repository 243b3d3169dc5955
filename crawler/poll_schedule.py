"""Computes the interval until a feed's next poll."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from crawler.feed.dates import parse_standard_date
from crawler.settings import CrawlerSettings

MAX_ARRIVAL_COUNT = 20
POLLS_PER_ITEM = 2
POLL_JITTER_RATIO = 0.1
_ONE_DAY = timedelta(days=1)


def select_latest_arrivals(arrivals: Iterable[datetime]) -> list[datetime]:
    return sorted(arrivals)[-MAX_ARRIVAL_COUNT:]


def estimate_items_per_day(arrivals: Sequence[datetime], now: datetime) -> float:
    """Estimates the publishing rate from the first of `arrivals` to `now`, so that it decays while a feed is idle.

    The window is at least a day, or an hour once there are `MAX_ARRIVAL_COUNT` arrivals.
    """
    if not arrivals:
        return 0
    min_window = timedelta(hours=1) if len(arrivals) >= MAX_ARRIVAL_COUNT else _ONE_DAY
    return len(arrivals) * (_ONE_DAY / max(now - min(arrivals), min_window))


def compute_freshness_lifetime(headers: Mapping[str, str], now: datetime) -> timedelta:
    """Returns how long a response stays fresh, by its Cache-Control or Expires header."""
    cache_control = headers.get("cache-control", "").lower()
    if "no-cache" in cache_control or "no-store" in cache_control:
        return timedelta()
    if max_age := re.search(r'\bmax-age="?([0-9]{1,9})', cache_control):
        return timedelta(seconds=int(max_age[1]))
    expires_at = parse_standard_date(headers.get("expires", ""))
    return max(expires_at - now, timedelta()) if expires_at else timedelta()


def compute_poll_interval(items_per_day: float, freshness_lifetime: timedelta, settings: CrawlerSettings) -> timedelta:
    """Returns the interval until the next poll. If `items_per_day` is 0 (no dated item yet), 12 is assumed."""
    return _clamp_with_jitter(_ONE_DAY / (POLLS_PER_ITEM * (items_per_day or 12)), settings, freshness_lifetime)


def compute_poll_backoff(failure_count: int, settings: CrawlerSettings) -> timedelta:
    return _clamp_with_jitter(
        timedelta(minutes=settings.poll_floor_minutes) * 2 ** min(failure_count - 1, 12), settings
    )


def _clamp_with_jitter(
    interval: timedelta, settings: CrawlerSettings, min_interval: timedelta = timedelta()
) -> timedelta:
    """Clamps `interval` to the poll floor and ceiling, with jitter so that feeds imported together desynchronise."""
    ceiling = timedelta(minutes=settings.poll_ceiling_minutes)
    floor = min(max(timedelta(minutes=settings.poll_floor_minutes), min_interval), ceiling)
    interval = min(max(interval, floor), ceiling)
    lower_bound = max(interval * (1 - POLL_JITTER_RATIO), floor)
    upper_bound = min(interval * (1 + POLL_JITTER_RATIO), ceiling)
    return lower_bound + (upper_bound - lower_bound) * random.random()
