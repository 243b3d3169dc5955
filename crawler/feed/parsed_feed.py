"""Format-independent records for a parsed feed and its items."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from crawler.text.markup import SanitizedBody
from db.item_kinds import ItemKind


@dataclass(frozen=True, slots=True)
class RawItem:
    """An item's fields before validation and sanitising."""

    guid: str
    url: str | None
    title: str
    dates: Sequence[str]  # in order of preference
    bodies: Mapping[str, bool]  # maps each body to whether it is HTML
    authors: Sequence[str]
    tags: Sequence[str]
    image_url: str | None
    enclosure_url: str | None
    enclosure_type: str
    duration: str
    comments_url: str = ""
    permalink: str | None = None  # the item's own page, if `url` may point to a third party's
    publisher: str = ""


@dataclass(frozen=True, slots=True)
class ParsedItem:
    guid: str
    url: str | None
    title: str
    published: datetime | None
    body: SanitizedBody
    author: str | None = None
    tags: tuple[str, ...] = ()
    image_url: str | None = None
    enclosure_url: str | None = None
    enclosure_type: str | None = None
    duration: int | None = None  # seconds
    discussion_url: str | None = None
    publisher: str | None = None
    kind: ItemKind = "report"
    is_complete: bool = False  # fetching its page would add no content
    publisher_url: str | None = None  # only an import names it

    def clamp_published_date(self, now: datetime) -> datetime:
        """Returns `published`, or `now` if it is missing or in the future."""
        return min(self.published or now, now)


@dataclass(frozen=True, slots=True)
class FeedHeader:
    """A feed's metadata: all the context that is needed to parse one of its items."""

    url: str
    title: str
    site_url: str | None
    language: str | None
    authors: Sequence[str]
    parse_raw_item: Callable[[str], RawItem | None]  # takes one of `ParsedFeed.item_sources`


@dataclass(frozen=True, slots=True)
class ParsedFeed:
    """A feed document from one poll. Items are parsed on demand, because most are unchanged since the last poll."""

    header: FeedHeader
    ttl: int  # seconds
    item_sources: list[str]  # each item's raw XML or JSON
    is_oldest_first: bool = False
