"""Parses feeds and items in the sandbox, so that one that exceeds a resource limit does not affect the others."""

import logging
from collections.abc import Callable, Sequence
from itertools import batched

from crawler.feed.parsed_feed import FeedHeader, ParsedFeed, ParsedItem
from crawler.feed.parser import parse_feed, parse_item, parse_items
from crawler.sandbox import SandboxLimitError, run_in_sandbox
from crawler.web.errors import FetchError
from db.feeds.feed_urls import extract_host
from db.messages import Message, MessageCode

log = logging.getLogger(__name__)

ITEM_PARSE_BATCH_SIZE = 25
MAX_PARSE_BATCH_LENGTH = 50_000
MAX_LIMIT_ERROR_COUNT = 3  # per poll; after that, the remaining items are parsed as plain text


async def run_sandboxed_parser[T](function: Callable[..., T], *arguments: object) -> T:
    """Calls `function` in the sandbox, and raises FetchError if it exceeds a resource limit."""
    try:
        return await run_in_sandbox(function, *arguments)
    except SandboxLimitError as error:
        raise FetchError(error.message) from None


async def parse_feed_in_sandbox(text: str, url: str) -> ParsedFeed | None:
    return await run_sandboxed_parser(parse_feed, text, url)


class SandboxedItemParser:
    """Parses the items of one poll, and counts how often they exceed a sandbox limit."""

    def __init__(self, feed_header: FeedHeader) -> None:
        self.feed_header, self.limit_error_count = feed_header, 0

    async def parse_sources(self, sources: Sequence[str]) -> list[ParsedItem | None]:
        """Parses `sources` in batches, and one by one where a batch fails."""
        items: list[ParsedItem | None] = []
        for batch in batched(sources, ITEM_PARSE_BATCH_SIZE, strict=False):
            items += await self._parse_batch(batch) or [await self._parse_source(source) for source in batch]
        return items

    async def _parse_batch(self, sources: Sequence[str]) -> list[ParsedItem | None]:
        if self.limit_error_count or sum(map(len, sources)) > MAX_PARSE_BATCH_LENGTH:
            return []
        try:
            return await run_in_sandbox(parse_items, self.feed_header, sources)
        except Exception:  # the caller retries them one by one, to isolate the failing item
            return []

    async def _parse_source(self, source: str) -> ParsedItem | None:
        """Parses one item, as plain text if its HTML exceeds a sandbox limit. Returns None if it cannot be parsed."""
        for as_text in (False, True) if self.limit_error_count < MAX_LIMIT_ERROR_COUNT else (True,):
            try:
                return await run_in_sandbox(parse_item, self.feed_header, source, as_text)
            except SandboxLimitError:
                self.limit_error_count += 1
                if self.limit_error_count > 3 * MAX_LIMIT_ERROR_COUNT:
                    raise FetchError(Message(MessageCode.TOO_MANY_SANDBOX_LIMITS)) from None
            except Exception:  # one bad item must not fail the poll
                log.exception("Failed to parse an item of a feed on host %s", extract_host(self.feed_header.url))
                break
        return None
