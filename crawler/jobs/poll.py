"""Polls a feed: fetches it, discovering its URL first if necessary, and records the result."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from crawler.feed.discovery import build_common_feed_urls, derive_site_feed_url, extract_declared_feed_urls
from crawler.feed.parsed_feed import ParsedFeed
from crawler.feed.parser import MAX_FEED_ITEM_COUNT, select_newest_item_sources
from crawler.feed.sandboxed_parser import parse_feed_in_sandbox, run_sandboxed_parser
from crawler.hashing import compute_hash64
from crawler.jobs.ingest import FeedDiff, compute_feed_diff, ingest_items
from crawler.poll_schedule import (
    compute_freshness_lifetime,
    compute_poll_backoff,
    compute_poll_interval,
    estimate_items_per_day,
    select_latest_arrivals,
)
from crawler.web.client import CrawlerClient, FetchResponse, get_feed_credentials
from crawler.web.errors import FetchError, FetchPostponedError, HostUnreachableError, HttpStatusError
from db.connection import Connection
from db.feeds.feed_urls import extract_host, has_possible_secret, has_url_credentials
from db.feeds.ingest_sources import load_ingest_source
from db.feeds.polls import PolledFeed, update_polled_feed_url, update_polled_feeds
from db.feeds.url_secrets import DuplicatePrivateFeedError
from db.feeds.visibility import Visibility
from db.messages import Message, MessageCode
from db.queue.jobs import Claim, JobType, enqueue_jobs

log = logging.getLogger(__name__)

FEED_ACCEPT_HEADER = (
    "application/atom+xml, application/rss+xml, application/feed+json, application/xml;q=0.9, */*;q=0.8"
)
MAX_VALIDATOR_AGE = timedelta(days=1)  # then poll unconditionally: some servers answer 304 for ever
FEED_INACTIVITY_THRESHOLD = timedelta(days=60)
MAX_VALIDATOR_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class PollResult:
    feed: PolledFeed
    next_poll_at: datetime
    new_url: str | None = None
    diff: FeedDiff | None = None


async def poll_feed(client: CrawlerClient, feed: PolledFeed) -> PollResult:
    try:
        return await _run_poll(client, replace(feed))
    except FetchError as error:
        return handle_poll_failure(client, feed, error)


async def _run_poll(client: CrawlerClient, feed: PolledFeed) -> PollResult:
    response, parsed_feed = await _fetch_and_parse(client, feed)
    now, diff = datetime.now(UTC), None
    if parsed_feed:
        sources_by_hash = {compute_hash64(source): source for source in select_newest_item_sources(parsed_feed)}
        if (items_hash := compute_hash64(*sorted(sources_by_hash))) != feed.items_hash:
            diff = await compute_feed_diff(client.conn, feed, parsed_feed.header, sources_by_hash, now)
            feed.items_hash = items_hash
            feed.arrival_times = select_latest_arrivals([*feed.arrival_times, *diff.arrivals])
        header = parsed_feed.header
        feed.title, feed.site_url = header.title, header.site_url
        feed.language = header.language
        feed.ttl = parsed_feed.ttl
    if response.status != 304:
        feed.etag, feed.last_modified = (_get_cache_validator(response, name) for name in ("etag", "last-modified"))
        feed.last_full_fetch_at, feed.document_hash = now, compute_hash64(response.body)
    feed.polled_at, feed.succeeded_at, feed.failures, feed.is_scheme_inferred = now, now, 0, False
    feed.items_per_day = estimate_items_per_day(feed.arrival_times, now)
    feed.state = "healthy"
    feed.health = _build_health_message(feed, len(parsed_feed.item_sources) if parsed_feed else None, now)
    freshness_lifetime = max(compute_freshness_lifetime(response.headers, now), timedelta(seconds=feed.ttl))
    custom_interval = timedelta(minutes=feed.poll_minutes or 0)
    next_poll_at = now + (
        custom_interval or compute_poll_interval(feed.items_per_day, freshness_lifetime, client.settings)
    )
    return PollResult(feed, next_poll_at, _compute_new_url(feed.url, response.permanent_url), diff)


async def _fetch_and_parse(client: CrawlerClient, feed: PolledFeed) -> tuple[FetchResponse, ParsedFeed | None]:
    """Fetches and parses `feed`, with discovery if its URL is a site's. The parsed feed is None if it is unchanged."""
    try:
        response = await _request_feed(client, feed)
    except HttpStatusError as error:
        # Many sites answer crawlers with 403 on the front page, but still serve the feed.
        if error.status != 403 or feed.last_full_fetch_at:
            raise
        return await _discover_feed(client, feed, [], build_common_feed_urls(feed.url, feed.url), error)
    if response.status == 304:
        if not feed.last_full_fetch_at:
            raise FetchError(Message(MessageCode.UNEXPECTED_NOT_MODIFIED))
        return response, None
    if feed.last_full_fetch_at and compute_hash64(response.body) == feed.document_hash:
        return response, None
    if parsed_feed := await parse_feed_in_sandbox(response.decode_text(), response.url):
        return response, parsed_feed
    if feed.last_full_fetch_at:
        raise FetchError(Message(MessageCode.NOT_A_FEED))
    declared_urls = await run_sandboxed_parser(
        extract_declared_feed_urls, response.decode_text(), response.url, feed.url
    )
    common_urls = build_common_feed_urls(response.url, feed.url)
    return await _discover_feed(
        client,
        feed,
        declared_urls,
        common_urls,
        FetchError(Message(MessageCode.NO_FEED_FOUND if declared_urls or common_urls else MessageCode.NOT_A_FEED)),
    )


async def _request_feed(client: CrawlerClient, feed: PolledFeed) -> FetchResponse:
    url = feed.url if feed.last_full_fetch_at else derive_site_feed_url(feed.url) or feed.url
    try:
        return await client.get(
            url, feed_url=feed.url, headers={"Accept": FEED_ACCEPT_HEADER, **_build_conditional_headers(feed)}
        )
    except HostUnreachableError:
        if not feed.is_scheme_inferred or has_url_credentials(feed.url):
            raise
        return await client.get(url.replace("https:", "http:", 1), headers={"Accept": FEED_ACCEPT_HEADER})


async def _discover_feed(
    client: CrawlerClient, feed: PolledFeed, declared_urls: list[str], common_urls: list[str], default_error: FetchError
) -> tuple[FetchResponse, ParsedFeed]:
    """Returns the first of `declared_urls` and `common_urls` that serves a feed.

    If none does, it raises the first error from a declared URL or from rate limiting, or else `default_error`.
    """
    errors = []
    for url in dict.fromkeys(declared_urls + common_urls):
        if has_url_credentials(feed.url) and not get_feed_credentials(url, feed.url):
            continue
        try:
            response = await client.get(url, feed_url=feed.url, headers={"Accept": FEED_ACCEPT_HEADER})
            if parsed_feed := await parse_feed_in_sandbox(response.decode_text(), response.url):
                return response, parsed_feed
        except FetchPostponedError as postponed_error:  # the next poll would restart and be throttled again
            errors.append(FetchError(Message(MessageCode.DISCOVERY_THROTTLED), retry_at=postponed_error.until))
            break
        except FetchError as error:
            if url in declared_urls:
                message = Message(MessageCode.DECLARED_FEED_FAILED, {"error": error.message})
                errors.append(FetchError(message, retry_at=error.retry_at))
    raise errors[0] if errors else default_error


def _build_conditional_headers(feed: PolledFeed) -> dict[str, str]:
    if not feed.last_full_fetch_at or datetime.now(UTC) - feed.last_full_fetch_at > MAX_VALIDATOR_AGE:
        return {}
    headers = {"If-None-Match": feed.etag, "If-Modified-Since": feed.last_modified}
    return {name: value for name, value in headers.items() if value}


def _get_cache_validator(response: FetchResponse, header_name: str) -> str | None:
    value: str = response.headers.get(header_name, "")
    return value if value and value.isascii() and value.isprintable() and len(value) <= MAX_VALIDATOR_LENGTH else None


def _compute_new_url(old_url: str, new_url: str) -> str | None:
    """Returns the feed's new URL, or None if it has not moved. A feed with credentials never changes host."""
    if credentials := get_feed_credentials(new_url, old_url):
        new_url = new_url.replace("://", f"://{credentials}@", 1)
    elif has_url_credentials(old_url):
        return None
    return new_url if new_url != old_url else None


def _build_health_message(feed: PolledFeed, item_count: int | None, now: datetime) -> Message:
    if feed.items_hash == compute_hash64():
        return Message(MessageCode.FEED_EMPTY)
    if item_count and item_count > MAX_FEED_ITEM_COUNT:
        return Message(MessageCode.FEED_TRUNCATED, {"item_count": item_count, "max_item_count": MAX_FEED_ITEM_COUNT})
    if feed.arrival_times and now - max(feed.arrival_times) > FEED_INACTIVITY_THRESHOLD:
        return Message(MessageCode.FEED_INACTIVE, {"published_at": max(feed.arrival_times).isoformat()})
    return Message(MessageCode.WORKING)


def handle_poll_failure(client: CrawlerClient, feed: PolledFeed, error: FetchError) -> PollResult:
    now = feed.polled_at = datetime.now(UTC)
    feed.failures += 1
    if isinstance(error, HttpStatusError) and error.status == 410:
        feed.paused, feed.state, feed.health = True, "stopped", Message(MessageCode.FEED_GONE)
    else:
        feed.state = "failing"
        feed.health = Message(MessageCode.POLL_FAILED, {"count": feed.failures, "error": error.message})
    if feed.visibility != Visibility.PERSONAL:  # operators read the log
        log.warning("%s: %s", extract_host(feed.url), feed.health, extra={"item": f"poll {feed.id}"})
    return PollResult(feed, max(now + compute_poll_backoff(feed.failures, client.settings), error.retry_at or now))


def store_poll_results(conn: Connection, results: Sequence[tuple[Claim, PollResult]]) -> None:
    for _, result in results:
        _discard_leaking_header(conn, result.feed)
    update_polled_feeds(conn, [result.feed for _, result in results])
    for claim, result in results:
        feed = result.feed
        if result.new_url and (duplicate_name := update_polled_feed_url(conn, feed, result.new_url)):
            _stop_duplicate_feed(conn, feed, Message(MessageCode.DUPLICATE_FEED, {"name": duplicate_name}))
        elif result.diff:
            _ingest_or_stop_feed(conn, feed, result.diff, claim.priority)
        if not feed.paused:
            enqueue_jobs(conn, JobType.POLL, [feed.id], hosts=[extract_host(feed.url)], not_before=result.next_poll_at)


def _discard_leaking_header(conn: Connection, feed: PolledFeed) -> None:
    """Keeps the stored title and site URL of a feed that others read, if the new ones repeat a secret of its URL."""
    if feed.visibility == Visibility.PRIVATE or not any(map(has_possible_secret, (feed.url, feed.original_url or ""))):
        return
    stored_feed = load_ingest_source(conn, feed.id)
    # At the first poll, `ingest_items` makes a feed with such a title private.
    if stored_feed.succeeded_at and stored_feed.contains_secret(feed.title):
        feed.title = stored_feed.title
    if stored_feed.succeeded_at and stored_feed.contains_secret(feed.site_url):
        feed.site_url = stored_feed.site_url


def _ingest_or_stop_feed(conn: Connection, feed: PolledFeed, diff: FeedDiff, priority: int) -> None:
    try:
        with conn.transaction():
            ingest_items(conn, feed.id, diff, priority)
    except DuplicatePrivateFeedError:
        _stop_duplicate_feed(conn, feed, Message(MessageCode.DUPLICATE_PRIVATE_FEED))


def _stop_duplicate_feed(conn: Connection, feed: PolledFeed, health: Message) -> None:
    feed.paused, feed.state, feed.items_hash, feed.last_full_fetch_at = True, "stopped", None, None
    feed.health = health
    update_polled_feeds(conn, [feed])
