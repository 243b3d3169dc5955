"""Imports a Miniflux account's feeds, rules and entries for one user. Existing data is left unchanged."""

from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote

from crawler.jobs.entry_import import clean_import_entries, store_import_entries
from daybrief.miniflux.api import MinifluxRecord
from daybrief.miniflux.rules import convert_miniflux_rules
from db.connection import Connection
from db.errors import DaybriefError
from presentation.formats.starred_file import parse_import_entry
from presentation.services.actors import User
from presentation.services.feeds.feed_addition import FeedEntry
from presentation.services.feeds.feed_import import import_feed_with_entries
from presentation.services.feeds.validation import validate_selector
from presentation.services.reading.item_filters import add_filter
from presentation.services.reading.stars import ImportEntry, ImportResult

UNSUPPORTED_OPTION_LABELS = {
    "rewrite_rules": "rewrite rules",
    "urlrewrite_rules": "rules for addresses",
    "cookie": "cookie",
    "user_agent": "user agent",
    "fetch_via_proxy": "proxy",
}


@dataclass
class MinifluxImporter:
    conn: Connection
    user: User
    visibility: str | None  # None is shared for an operator, and private for a plain reader
    entry_result: ImportResult = field(default_factory=ImportResult)
    new_feed_count: int = 0
    new_filter_count: int = 0
    star_count: int = 0
    read_count: int = 0
    skip_messages: list[str] = field(default_factory=list)

    def import_feed(self, feed: MinifluxRecord, records: list[MinifluxRecord]) -> None:
        """Imports `feed` and its entry `records`. If the feed is rejected, its starred entries are still imported."""
        name = feed["title"]
        entries = [
            parse_import_entry(record, f"{name}: entry {record['id']}", is_starred=record["starred"])
            for record in records
        ]
        try:
            self._store_feed(feed, entries)
        except DaybriefError as error:
            self.skip_messages.append(f"{name}, all but its stars: {error}")
            entries = [entry for entry in entries if entry.starred]
            sanitized_entries, import_result = clean_import_entries(entries)
            import_result.merge(store_import_entries(self.conn, self.user.id, sanitized_entries))
            self.entry_result.merge(import_result)
        self.star_count += sum(entry.starred for entry in entries)
        self.read_count += sum(bool(entry.read) for entry in entries)

    def _store_feed(self, feed: MinifluxRecord, entries: list[ImportEntry]) -> None:
        name = feed["title"]
        feed_entry = FeedEntry(
            _build_feed_url(feed),
            name,
            feed["category"]["title"],
            self.visibility,
            selector=self._parse_selector(feed),
            paused=bool(feed.get("disabled")),
        )
        sanitized_entries, sanitize_result = clean_import_entries(entries, feed["feed_url"])
        added_feed, store_result = import_feed_with_entries(
            self.conn, self.user, feed_entry, partial(store_import_entries, self.conn, self.user.id, sanitized_entries)
        )
        self.entry_result.merge(sanitize_result)
        self.entry_result.merge(store_result)
        self.new_feed_count += added_feed.is_new
        self.import_rules(feed, name, added_feed.feed.id)
        self.skip_messages += [
            f"{name}: its {label}." for key, label in UNSUPPORTED_OPTION_LABELS.items() if feed.get(key)
        ]

    def _parse_selector(self, feed: MinifluxRecord) -> str:
        try:
            return validate_selector(feed.get("scraper_rules") or "") or ""
        except DaybriefError as error:
            self.skip_messages.append(f"{feed['title']}: its selector. {error}")
            return ""

    def import_rules(self, record: MinifluxRecord, source_name: str, feed_id: int | None = None) -> None:
        for rule, filters in convert_miniflux_rules(record, feed_id):
            try:
                if not filters:
                    raise DaybriefError("Filters take only plain words in the title, text, author or tags.")
                self.new_filter_count += sum(add_filter(self.conn, self.user, item_filter) for item_filter in filters)
            except DaybriefError as error:
                self.skip_messages.append(f"{source_name}: the rule “{rule}”. {error}")


def _build_feed_url(feed: MinifluxRecord) -> str:
    """Returns the URL of `feed` with the username and password, which Miniflux stores as separate fields."""
    url: str = feed["feed_url"]
    if not feed.get("username"):
        return url
    return url.replace("://", f"://{quote(feed['username'], safe='')}:{quote(feed.get('password', ''), safe='')}@", 1)
