"""Stores the items that feeds have listed, identified by hashes of their fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from string.templatelib import Template
from typing import NamedTuple

from psycopg.types.json import Jsonb

from db.connection import Connection


class ItemHashes(NamedTuple):
    source: int  # of the whole item, as the feed published it
    guid: int | None
    link: int | None
    page: int | None
    title: int
    date: int | None
    body: int | None


_HASH_COLUMNS = [f"{name}_hash" for name in ItemHashes._fields]
_get_hash_fields = attrgetter(*_HASH_COLUMNS)


@dataclass(frozen=True, slots=True)
class Item:
    hashes: ItemHashes
    title: str
    url: str | None = None
    id: int = 0  # 0 until it is stored
    article_id: int | None = None


def _select_items(conn: Connection, item_query: Template) -> list[Item]:
    """Loads the `items` rows that `item_query` selects, newest first."""
    rows = conn.execute(
        t"""
        SELECT i.id, i.article_id, coalesce(a.title, '') AS article_title, a.url,
            i.source_hash, i.guid_hash, i.link_hash, i.page_hash, i.title_hash, i.date_hash, i.body_hash
        FROM ({item_query:q}) i LEFT JOIN articles a ON a.id = i.article_id ORDER BY i.id DESC
        """
    )
    return [
        Item(ItemHashes(*_get_hash_fields(row)), row.article_title, row.url, row.id, row.article_id) for row in rows
    ]


def _build_source_condition(feed_id: int) -> Template:
    """Builds the condition that an item is of `feed_id`, including the items that its companion withholds."""
    return t"feed_id IN ({feed_id}, (SELECT id FROM feeds WHERE parent_feed_id = {feed_id}))"


def list_current_items(conn: Connection, feed_id: int) -> list[Item]:
    """Lists the items that the feed contained at its last poll."""
    item_query = t"SELECT * FROM items WHERE {_build_source_condition(feed_id):q} AND unlisted_at IS NULL"
    return _select_items(conn, item_query)


def list_matching_items(conn: Connection, feed_id: int, hashes: Sequence[ItemHashes]) -> list[Item]:
    """Lists the feed's items, current or not, whose GUID, page or title matches one of `hashes`."""
    item_query = t"""
        SELECT * FROM items WHERE {_build_source_condition(feed_id):q} AND (
            guid_hash = ANY({[item.guid for item in hashes]}::bigint[])
            OR page_hash = ANY({[item.page for item in hashes]}::bigint[])
            OR title_hash = ANY({[item.title for item in hashes]}::bigint[])
        )
    """
    return _select_items(conn, item_query)


def store_feed_listing(
    conn: Connection,
    feed_id: int,
    unchanged_ids: Sequence[int],
    changed_items: Sequence[Item],
    new_items: Sequence[Item],
    *,
    is_partial: bool,
) -> None:
    """Stores the feed's current items. Unless the listing `is_partial`, marks all of its other items as unlisted."""

    def serialise_items(items: Sequence[Item]) -> Jsonb:
        return Jsonb(
            [
                dict(zip(_HASH_COLUMNS, item.hashes, strict=True)) | {"id": item.id, "article_id": item.article_id}
                for item in items
            ]
        )

    listed_ids = [*unchanged_ids, *(item.id for item in changed_items)]
    conn.execute(
        t"""
        WITH unlisted AS (
            UPDATE items SET unlisted_at = now()
            WHERE NOT {is_partial} AND {_build_source_condition(feed_id):q} AND unlisted_at IS NULL
                AND id <> ALL({listed_ids}::bigint[])
        ), updated AS (
            UPDATE items i
            SET (source_hash, guid_hash, link_hash, page_hash, title_hash, date_hash, body_hash, unlisted_at)
                = (c.source_hash, c.guid_hash, c.link_hash, c.page_hash, c.title_hash, c.date_hash, c.body_hash, NULL)
            FROM jsonb_populate_recordset(NULL::items, {serialise_items(changed_items)}) c
            WHERE i.id = c.id AND i.{_build_source_condition(feed_id):q}
        )
        INSERT INTO items
            (feed_id, article_id, source_hash, guid_hash, link_hash, page_hash, title_hash, date_hash, body_hash)
        SELECT {feed_id}, article_id, source_hash, guid_hash, link_hash, page_hash, title_hash, date_hash, body_hash
        FROM jsonb_populate_recordset(NULL::items, {serialise_items(new_items)})
        """
    )
