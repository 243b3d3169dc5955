"""Parses a feed of any format. The format is detected from the text, because content types are often wrong."""

from collections.abc import Iterable
from dataclasses import replace

from crawler.feed.item_cleaning import clean_item, parse_published_date
from crawler.feed.json_feed import parse_json_feed
from crawler.feed.parsed_feed import FeedHeader, ParsedFeed, ParsedItem
from crawler.feed.xml_feed import parse_xml_feed

MAX_FEED_ITEM_COUNT = 1000


def parse_feed(text: str, url: str) -> ParsedFeed | None:
    """Parses RSS, RDF, Atom or JSON Feed. Returns None if `text` is not a feed."""
    feed = parse_json_feed(text, url) if text.lstrip().startswith("{") else parse_xml_feed(text, url)
    if not feed or len(feed.item_sources) <= MAX_FEED_ITEM_COUNT:
        return feed
    boundary_items = map(feed.header.parse_raw_item, (feed.item_sources[0], feed.item_sources[-1]))
    first_date, last_date = (raw_item and parse_published_date(raw_item, feed.header) for raw_item in boundary_items)
    return replace(feed, is_oldest_first=bool(first_date and last_date and first_date < last_date))


def parse_item(feed_header: FeedHeader, source: str, as_text: bool = False) -> ParsedItem | None:
    """Parses an item's raw XML or JSON. With `as_text`, its HTML is reduced to text without being parsed."""
    raw_item = feed_header.parse_raw_item(source)
    return clean_item(raw_item, feed_header, as_text=as_text) if raw_item else None


def parse_items(feed_header: FeedHeader, sources: Iterable[str]) -> list[ParsedItem | None]:
    return [parse_item(feed_header, source) for source in sources]


def select_newest_item_sources(feed: ParsedFeed) -> list[str]:
    """Returns at most `MAX_FEED_ITEM_COUNT` item sources, from whichever end of the feed is newer."""
    return feed.item_sources[-MAX_FEED_ITEM_COUNT:] if feed.is_oldest_first else feed.item_sources[:MAX_FEED_ITEM_COUNT]
