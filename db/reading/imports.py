"""Stores imports from another feed reader. An uploaded file is queued in batches for the crawler."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from itertools import batched
from typing import NamedTuple

from db.connection import Connection, fetch_column, fetch_record, fetch_records, fetch_scalar
from db.feeds.feed_urls import extract_host
from db.feeds.items import Item, ItemHashes
from db.queue.jobs import JobType, Priority, enqueue_jobs
from db.reading.reactions import build_source_name_query

IMPORT_BATCH_SIZE = 100
# The URL of the private feed that holds starred entries which match no existing item.
IMPORTED_STARS_FEED_URL = "https://imported.invalid/stars"


@dataclass(frozen=True, slots=True)
class ImportEntry:
    """An item exported by another feed reader, not yet validated or sanitised.

    It is stored as JSON in `import_batches.entries`, so the field names must not change.
    """

    place: str  # its location in the imported data, for error messages
    title: str
    url: str
    html: str
    published: str
    author: str
    outlet: str
    tags: list[str]
    enclosure: str
    enclosure_type: str
    comments: str
    starred: bool
    read: bool | None  # None if the export has no read state
    outlet_url: str = ""  # the site of the feed that `outlet` names


class StarIdentity(NamedTuple):
    """The fields by which an imported entry is recognised as an existing star."""

    article_id: int
    title: str
    url: str | None
    published: datetime


@dataclass(slots=True)
class ImportResult:
    total_count: int = 0
    added_count: int = 0
    existing_count: int = 0  # entries that were already stored
    errors: list[str] = field(default_factory=list)  # one message per failed entry

    @property
    def processed_count(self) -> int:
        return self.added_count + self.existing_count + len(self.errors)

    def merge(self, other: ImportResult) -> None:
        self.added_count += other.added_count
        self.existing_count += other.existing_count
        self.errors += other.errors


def enqueue_import(conn: Connection, user_id: int, entries: Sequence[ImportEntry]) -> None:
    """Enqueues `entries` for the crawler, after any pending batches. With none pending, the counts restart at 0."""
    with conn.transaction():
        enqueue_jobs(conn, JobType.IMPORT, [user_id], priority=Priority.URGENT)
        conn.execute(t"""
            DELETE FROM imports i
            WHERE user_id = {user_id} AND NOT EXISTS (SELECT FROM import_batches WHERE user_id = i.user_id)
        """)
        conn.execute(t"""
            INSERT INTO imports AS i (user_id, total_count) VALUES ({user_id}, {len(entries)})
            ON CONFLICT (user_id) DO UPDATE SET total_count = i.total_count + excluded.total_count
        """)
        for batch in batched(entries, IMPORT_BATCH_SIZE, strict=False):
            batch_json = json.dumps([asdict(entry) for entry in batch])
            conn.execute(t"INSERT INTO import_batches (user_id, entries) VALUES ({user_id}, {batch_json})")


def find_next_import_batch(conn: Connection, user_id: int) -> tuple[int, list[ImportEntry]] | None:
    query = t"SELECT id, entries FROM import_batches WHERE user_id = {user_id} ORDER BY id LIMIT 1"
    row = conn.execute(query).fetchone()
    return (row.id, [ImportEntry(**fields) for fields in json.loads(row.entries)]) if row else None


def complete_import_batch(conn: Connection, user_id: int, batch_id: int, result: ImportResult) -> None:
    conn.execute(t"DELETE FROM import_batches WHERE id = {batch_id}")
    conn.execute(t"""
        UPDATE imports SET added_count = added_count + {result.added_count},
            existing_count = existing_count + {result.existing_count}, errors = errors || {result.errors}::text[]
        WHERE user_id = {user_id}
    """)
    enqueue_jobs(conn, JobType.IMPORT, [user_id], priority=Priority.URGENT)


def find_import_result(conn: Connection, user_id: int) -> ImportResult | None:
    """Returns the progress of the user's latest uploaded import."""
    query = t"SELECT total_count, added_count, existing_count, errors FROM imports WHERE user_id = {user_id}"
    return fetch_record(conn, ImportResult, query)


def find_imported_stars_feed_id(conn: Connection, user_id: int, *, create_if_missing: bool) -> int | None:
    """Returns the id of the user's `saved` source, which holds their imported stars and is never polled."""
    url = IMPORTED_STARS_FEED_URL
    if create_if_missing:
        conn.execute(t"""
            INSERT INTO feeds (url, host, title, visibility, owner_id, paused, source_type)
            VALUES ({url}, {extract_host(url)}, 'Imported stars', 'private', {user_id}, true, 'saved')
            ON CONFLICT DO NOTHING
        """)
    query = t"SELECT id FROM feeds WHERE owner_id = {user_id} AND visibility = 'private' AND source_type = 'saved'"
    feed_id: int | None = fetch_scalar(conn, query)
    return feed_id


def list_items_by_page_hash(conn: Connection, viewer_id: int, page_hashes: list[int | None]) -> list[Item]:
    """Lists one item per article that matches `page_hashes`, from the feeds visible to `viewer_id`."""
    rows = conn.execute(t"""
        SELECT DISTINCT ON (a.id) a.title AS article_title, a.url, i.id, i.article_id,
            i.source_hash, i.guid_hash, i.link_hash, i.page_hash, i.title_hash, i.date_hash, i.body_hash
        FROM items i JOIN visible_feeds({viewer_id}) USING (feed_id) JOIN articles a ON a.id = i.article_id
        WHERE i.page_hash = ANY({page_hashes}::bigint[]) ORDER BY a.id, i.id
    """)
    return [Item(ItemHashes(*row[4:]), row.article_title, row.url, row.id, row.article_id) for row in rows]


def list_stars_by_title(conn: Connection, user_id: int, titles: list[str]) -> list[StarIdentity]:
    """Lists the user's stars whose starred revision has one of `titles`, including those that no feed lists."""
    query = t"""
        SELECT a.id AS article_id, coalesce(v.title, a.title) AS title, a.published,
            CASE WHEN v.id IS NULL THEN a.url ELSE v.url END AS url
        FROM reactions r JOIN articles a ON a.id = r.article_id LEFT JOIN article_revisions v ON v.id = r.revision_id
        WHERE r.user_id = {user_id} AND r.reaction_type = 'star' AND coalesce(v.title, a.title) = ANY({titles}::text[])
    """
    return fetch_records(conn, StarIdentity, query)


def insert_imported_stars(conn: Connection, user_id: int, article_ids: list[int]) -> list[int]:
    """Stars articles, dated at publication because exports have no star time. Returns the newly starred ids."""
    query = t"""
        INSERT INTO reactions (user_id, article_id, reaction_type, created_at, source_name)
        SELECT {user_id}, id, 'star', published, {build_source_name_query("a", user_id):q}
        FROM articles a WHERE id = ANY({article_ids}::bigint[])
        ON CONFLICT DO NOTHING RETURNING article_id
    """
    return fetch_column(conn, query)
