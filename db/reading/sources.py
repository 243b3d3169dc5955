"""Relates a reader's feeds to the sources that hold items but are not listed as feeds."""

from collections.abc import Collection
from dataclasses import dataclass

from db.connection import Connection


@dataclass(frozen=True, slots=True)
class UnlistedSources:
    """The `saved` and `withheld` sources that one reader may see."""

    parent_ids: dict[int, int | None]  # by source id; None for a `saved` source

    @property
    def saved_ids(self) -> set[int]:
        return {source_id for source_id, parent_id in self.parent_ids.items() if parent_id is None}

    def resolve_id(self, source_id: int) -> int:
        """Returns the id of the feed that a `withheld` source belongs to, and any other `source_id` unchanged."""
        return self.parent_ids.get(source_id) or source_id

    def expand_feed_ids(self, feed_ids: Collection[int]) -> set[int]:
        """Returns `feed_ids`, with exactly those `withheld` sources that belong to one of them."""
        withheld_ids = {source_id for source_id, parent_id in self.parent_ids.items() if parent_id in feed_ids}
        return {feed_id for feed_id in feed_ids if not self.parent_ids.get(feed_id)} | withheld_ids


def load_unlisted_sources(conn: Connection, viewer_id: int) -> UnlistedSources:
    # The conditions on `visibility` and `owner_id` select an index, so that only a few rows are tested for visibility.
    query = t"""
        SELECT id, parent_feed_id FROM feeds f
        WHERE visibility = 'private' AND (owner_id = {viewer_id} OR owner_id IS NULL) AND source_type <> 'feed'
            AND (SELECT true FROM visible_feeds({viewer_id}) WHERE feed_id = f.id)
    """
    return UnlistedSources(dict(conn.execute(query).fetchall()))
