"""Limits each host to one request at a time, followed by a delay, across all workers."""

import asyncio
import random
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from crawler.settings import CrawlerSettings
from crawler.web.errors import FetchError, FetchPostponedError
from db.connection import Connection
from db.feeds.hosts import (
    REFUSAL_COOLDOWN,
    HostStatus,
    load_host_status,
    postpone_host_jobs,
    release_host,
    try_reserve_host,
)
from db.messages import Message, MessageCode
from db.queue.jobs import JobType

MAX_RETRY_AFTER = timedelta(hours=6)
DEFAULT_RETRY_AFTER = timedelta(minutes=1)
MAX_THROTTLE_SLEEP = timedelta(seconds=5)  # for a longer wait, the job is returned to the queue
MIN_UNIX_TIMESTAMP = 10**9  # as a relative delay, this would be over 30 years
MAX_REFUSAL_COUNT = 10


def compute_retry_time(status: int, headers: Mapping[str, str], now: datetime) -> datetime | None:
    """Returns the earliest time for the next request, from Retry-After or an exhausted quota, or None for no wait."""
    retry_at = _parse_retry_time(headers.get("retry-after", ""), now) if status in (429, 503) else None
    for prefix in ("x-ratelimit", "ratelimit"):
        if re.fullmatch(r"0+(\.\d*)?", headers.get(f"{prefix}-remaining", "")):
            retry_at = retry_at or _parse_retry_time(headers.get(f"{prefix}-reset", ""), now)
    return retry_at or (now + DEFAULT_RETRY_AFTER if status == 429 else None)


def _parse_retry_time(value: str, now: datetime) -> datetime | None:
    """Parses relative seconds, a Unix timestamp or an HTTP date, and caps the delay at `MAX_RETRY_AFTER`."""
    try:
        if re.fullmatch(r"\d+(\.\d*)?", value):
            seconds = float(value) - (now.timestamp() if float(value) > MIN_UNIX_TIMESTAMP else 0)
        else:
            http_date = parsedate_to_datetime(value)
            seconds = (http_date.replace(tzinfo=http_date.tzinfo or UTC) - now).total_seconds()
    except ValueError, OverflowError:
        return None
    return now + timedelta(seconds=min(max(seconds, 0), MAX_RETRY_AFTER.total_seconds()))


class HostRateLimiter:
    def __init__(self, conn: Connection, settings: CrawlerSettings) -> None:
        self.conn, self.settings = conn, settings
        self._host_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def acquire_slot(self, host: str, job_type: JobType, min_delay_seconds: float = 0) -> AsyncIterator[int]:
        """Waits until `host` may be requested, and yields its count of consecutive 403 responses for `job_type`."""
        # A reader may be waiting, so pictures are fetched concurrently and without a delay, as in a browser.
        if job_type == JobType.PICTURE:
            if throttled_until := (host_status := self._check_host_status(host, job_type)).throttled_until:
                raise FetchError(Message(MessageCode.HOST_THROTTLED), is_transient=True, retry_at=throttled_until)
            yield host_status.forbidden_count
            return
        delay_seconds = max(self.settings.host_delay, min_delay_seconds)
        async with self._host_locks[host]:
            host_status = await self._wait_for_host(host, job_type, delay_seconds)
            try:
                yield host_status.forbidden_count
            finally:
                if delay_seconds:
                    release_host(self.conn, host, delay_seconds)

    def _check_host_status(self, host: str, job_type: JobType) -> HostStatus:
        """Returns the status of `host`, or raises FetchError during the cooldown after `MAX_REFUSAL_COUNT` 403s.

        Each `job_type` is counted separately, because a site that paywalls its pages may still serve its feed.
        """
        host_status = load_host_status(self.conn, host, job_type)
        if (refusal_count := host_status.forbidden_count) >= MAX_REFUSAL_COUNT:
            message = Message(MessageCode.HOST_IN_COOLDOWN, {"refusal_count": refusal_count})
            raise FetchError(message, is_transient=True, retry_at=datetime.now(UTC) + REFUSAL_COOLDOWN)
        return host_status

    async def _wait_for_host(self, host: str, job_type: JobType, delay_seconds: float) -> HostStatus:
        while True:
            host_status = self._check_host_status(host, job_type)
            if host_status.throttled_until and host_status.wait_seconds > MAX_THROTTLE_SLEEP.total_seconds():
                postpone_host_jobs(self.conn, host, host_status.throttled_until)
                raise FetchPostponedError(host_status.throttled_until)
            if not host_status.wait_seconds and (
                not delay_seconds or try_reserve_host(self.conn, host, self.settings.fetch_seconds + delay_seconds)
            ):
                return host_status
            # Another worker may release the host early. Jitter prevents starvation of any one worker.
            await asyncio.sleep(min(host_status.wait_seconds, max(delay_seconds, 0.1)) + random.uniform(0, 0.02))
