"""The crawler's HTTP client, which handles redirects, credentials, robots.txt and the timeout."""

import asyncio
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import unquote_to_bytes, urlsplit

import httpx
from protego import Protego

from crawler.settings import CrawlerSettings
from crawler.text.markup import decode_markup, strip_invalid_characters
from crawler.url_normalization import extract_origin, resolve_url
from crawler.web.errors import FetchError, HttpStatusError
from crawler.web.rate_limit import MAX_THROTTLE_SLEEP, HostRateLimiter, compute_retry_time
from crawler.web.transport import HttpConnectionPools, get_max_http_connections
from db.connection import Connection
from db.feeds.feed_urls import extract_host, has_url_credentials
from db.feeds.hosts import find_robots_txt, set_refusal_count, store_robots_txt, throttle_host
from db.messages import Message, MessageCode
from db.queue.jobs import JobType

MAX_REDIRECTS = 10
MAX_ROBOTS_BYTES = 512_000
MAX_CRAWL_DELAY_SECONDS = 30
ROBOTS_USER_AGENT = "Daybrief"
BINARY_MEDIA_TYPES = ("audio/", "video/", "application/pdf", "application/zip")


@dataclass(frozen=True, slots=True)
class FetchResponse:
    url: str  # after redirects, and without credentials
    permanent_url: str  # after the leading permanent redirects only
    status: int
    headers: httpx.Headers
    body: bytes

    def decode_text(self, max_bytes: int | None = None) -> str:
        return decode_markup(self.body[:max_bytes], self.headers.get("content-type"))


def get_feed_credentials(url: str, feed_url: str) -> str:
    """Returns the feed's `name:password` if `url` has the feed's origin, or its host over https. Otherwise ""."""
    is_trusted = has_url_credentials(feed_url) and _is_same_origin(url, feed_url)
    return urlsplit(feed_url).netloc.rpartition("@")[0] if is_trusted else ""


def _is_same_origin(url: str, trusted_url: str) -> bool:
    trusted_origin = extract_origin(trusted_url)
    return extract_origin(url) in (trusted_origin, trusted_origin.replace("http:", "https:", 1))


class CrawlerClient:
    def __init__(self, conn: Connection, settings: CrawlerSettings) -> None:
        self.conn, self.settings = conn, settings
        self._limiter = HostRateLimiter(conn, settings)
        self._pools = HttpConnectionPools(settings.allow_networks, int(settings.fetch_megabytes * 10**6))
        self._connection_semaphore = asyncio.Semaphore(get_max_http_connections())
        self._robots_by_origin: dict[str, Protego | FetchError] = {}
        self._robots_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(
        self,
        request_url: str,
        *,
        feed_url: str = "",
        headers: Mapping[str, str] = {},
        secret_headers: Mapping[str, str] = {},  # not sent after a redirect to another origin
        job_type: JobType = JobType.POLL,
        excluded_media_types: tuple[str, ...] = BINARY_MEDIA_TYPES,
    ) -> FetchResponse:
        """Fetches `request_url`, and raises FetchError unless the final status is 2xx or 304.

        Time spent waiting for the rate limiter does not count towards the timeout.
        """
        url = permanent_url = _resolve_location(request_url, "")
        remaining_seconds, cookies, has_retried = self.settings.fetch_seconds, httpx.Cookies(), False
        for _ in range(MAX_REDIRECTS + 1):
            allowed_secret_headers = secret_headers if secret_headers and _is_same_origin(url, request_url) else {}
            request = self._build_request(url, feed_url, {**headers, **allowed_secret_headers}, cookies)
            crawl_delay = await self._check_robots(url) if job_type == JobType.PAGE else 0
            host = extract_host(url)
            async with (
                self._limiter.acquire_slot(host, job_type, crawl_delay) as refusal_count,
                self._connection_semaphore,
            ):
                started_at = time.monotonic()
                response, body = await self._send_request(request, excluded_media_types, remaining_seconds)
                remaining_seconds -= time.monotonic() - started_at
                status, now = response.status_code, datetime.now(UTC)
                # Throttling on a redirect would restart the chain at every attempt, so it would never finish.
                retry_at = None if response.has_redirect_location else compute_retry_time(status, response.headers, now)
                if retry_at:
                    throttle_host(self.conn, host, retry_at)
                if status == 403 or (refusal_count and response.is_success):
                    set_refusal_count(self.conn, host, job_type, refusal_count + 1 if status == 403 else 0)
            if response.is_success or status == 304:
                return FetchResponse(url, permanent_url, status, response.headers, body)
            if response.has_redirect_location:
                cookies.extract_cookies(response)  # some sites redirect until they receive their cookie
                is_permanent = status in (301, 308) and permanent_url == url
                url = _resolve_location(response.headers["location"], url)
                permanent_url = url if is_permanent else permanent_url
            elif status in (429, 503) and retry_at and retry_at - now <= MAX_THROTTLE_SLEEP and not has_retried:
                has_retried = True
            else:
                raise HttpStatusError(status, retry_at)
        raise FetchError(Message(MessageCode.TOO_MANY_REDIRECTS, {"max_redirects": MAX_REDIRECTS}))

    async def post(self, request_url: str, headers: Mapping[str, str], body: bytes) -> None:
        """Posts `body`, and raises FetchError unless the status is 2xx. It follows no redirect and reads no body."""
        request = self._build_request(_resolve_location(request_url, ""), request_url, headers, httpx.Cookies(), body)
        async with self._connection_semaphore:
            response, _ = await self._send_request(request, ("",), self.settings.fetch_seconds)
        if not response.is_success:
            raise HttpStatusError(response.status_code)

    def _build_request(
        self,
        url: str,
        feed_url: str,
        extra_headers: Mapping[str, str],
        cookies: httpx.Cookies,
        body: bytes | None = None,
    ) -> httpx.Request:
        headers = {"User-Agent": self.settings.user_agent, "Accept": "*/*", "Accept-Encoding": "gzip", **extra_headers}
        if credentials := get_feed_credentials(url, feed_url):
            user_and_password = unquote_to_bytes(credentials if ":" in credentials else f"{credentials}:")
            headers["Authorization"] = f"Basic {b64encode(user_and_password).decode()}"
        try:
            return httpx.Request("POST" if body else "GET", url, headers=headers, cookies=cookies, content=body)
        except httpx.InvalidURL, ValueError:
            raise FetchError(Message(MessageCode.MALFORMED_URL)) from None

    async def _send_request(
        self, request: httpx.Request, excluded_media_types: tuple[str, ...], timeout_seconds: float
    ) -> tuple[httpx.Response, bytes]:
        try:
            async with asyncio.timeout(timeout_seconds):
                return await self._pools.send(request, excluded_media_types)
        except TimeoutError:
            message = Message(MessageCode.TIMEOUT, {"seconds": self.settings.fetch_seconds})
            raise FetchError(message, is_transient=True) from None

    async def _check_robots(self, url: str) -> float:
        """Returns the site's crawl delay. Raises if robots.txt forbids the page or is unavailable."""
        origin = extract_origin(url)
        async with self._robots_locks[origin]:
            if origin not in self._robots_by_origin:
                self._robots_by_origin[origin] = await self._load_robots(origin)
        rules = self._robots_by_origin[origin]
        if isinstance(rules, FetchError):
            raise FetchError(rules.message, is_transient=True, retry_at=rules.retry_at)
        if not rules.can_fetch(url, ROBOTS_USER_AGENT):
            raise FetchError(Message(MessageCode.DISALLOWED_BY_ROBOTS))
        return min(float(rules.crawl_delay(ROBOTS_USER_AGENT) or 0), MAX_CRAWL_DELAY_SECONDS)

    async def _load_robots(self, origin: str) -> Protego | FetchError:
        """Loads robots.txt for `origin`. Per RFC 9309, a missing file allows everything and a server error nothing."""
        if (rules := find_robots_txt(self.conn, origin)) is None:
            try:
                response = await self.get(f"{origin}/robots.txt")
                rules = strip_invalid_characters(response.body[:MAX_ROBOTS_BYTES].decode(errors="replace"))
            except FetchError as error:
                if error.is_transient:
                    return error
                rules = ""
            store_robots_txt(self.conn, origin, rules)
        return Protego.parse(rules)

    async def aclose(self) -> None:
        await self._pools.aclose()


def _resolve_location(location: str, base_url: str) -> str:
    if not (url := resolve_url(location, base_url)):
        raise FetchError(Message(MessageCode.UNSUPPORTED_SCHEME))
    return url.partition("#")[0]
