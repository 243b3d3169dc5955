"""Loads the settings of a source that govern how its items are stored."""

from dataclasses import dataclass
from datetime import datetime

from db.connection import Connection, fetch_records
from db.feeds.feed_urls import extract_possible_secrets


@dataclass(frozen=True, slots=True)
class IngestSource:
    id: int
    url: str
    original_url: str | None
    title: str
    site_url: str | None
    visibility: str
    address_public: bool
    feed_text_only: bool
    succeeded_at: datetime | None

    @property
    def secrets(self) -> set[str]:
        """The possible secrets of its current and original URLs."""
        if self.address_public:
            return set()
        return extract_possible_secrets(self.url) | extract_possible_secrets(self.original_url or "")

    def contains_secret(self, text: str | None) -> bool:
        return any(secret in (text or "") for secret in self.secrets)


def load_ingest_source(conn: Connection, feed_id: int) -> IngestSource:
    query = t"""
        SELECT id, url, original_url, title, site_url, visibility, address_public, feed_text_only, succeeded_at
        FROM feeds WHERE id = {feed_id}
    """
    [source] = fetch_records(conn, IngestSource, query)
    return source
