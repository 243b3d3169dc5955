"""Loads and stores the polling state of feeds for the crawler."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

from psycopg.types.json import Jsonb

from db.connection import Connection, build_column_list, fetch_records, fetch_scalar
from db.feeds.feed_urls import extract_host
from db.feeds.feeds import FeedState
from db.messages import Message, parse_message_column


@dataclass(slots=True)
class PolledFeed:
    id: int
    url: str
    original_url: str | None
    visibility: str
    feed_text_only: bool
    poll_minutes: int | None
    # `update_polled_feeds` stores only the fields below.
    is_scheme_inferred: bool
    title: str
    site_url: str | None
    language: str | None
    paused: bool
    state: FeedState
    health: Message
    failures: int
    items_per_day: float | None
    polled_at: datetime | None
    succeeded_at: datetime | None
    last_full_fetch_at: datetime | None
    etag: str | None
    last_modified: str | None
    document_hash: int | None
    items_hash: int | None
    ttl: int
    arrival_times: list[datetime]


_POLLED_FEED_FIELD_NAMES = [feed_field.name for feed_field in fields(PolledFeed)]
_MUTABLE_FIELD_NAMES = _POLLED_FEED_FIELD_NAMES[_POLLED_FEED_FIELD_NAMES.index("is_scheme_inferred") :]
_POLLED_FEED_COLUMNS = build_column_list(_POLLED_FEED_FIELD_NAMES)
_MUTABLE_COLUMNS = build_column_list(_MUTABLE_FIELD_NAMES)


def load_polled_feeds(conn: Connection, feed_ids: Iterable[int]) -> dict[int, PolledFeed]:
    query = t"SELECT {_POLLED_FEED_COLUMNS:q} FROM feeds WHERE id = ANY({list(feed_ids)}::bigint[]) AND NOT paused"
    rows = fetch_records(conn, dict, query)
    return {row["id"]: PolledFeed(**parse_message_column(row, "health")) for row in rows}


def update_polled_feeds(conn: Connection, polled_feeds: Sequence[PolledFeed]) -> None:
    feed_ids = [feed.id for feed in polled_feeds]
    conn.execute(
        t"""
        UPDATE feeds f SET ({_MUTABLE_COLUMNS:q}) = ({build_column_list(_MUTABLE_FIELD_NAMES, "n"):q})
        FROM jsonb_populate_recordset(NULL::feeds, {Jsonb(polled_feeds)}) n
        WHERE f.id = n.id AND f.id = ANY({feed_ids}::bigint[])
        """
    )


def update_polled_feed_url(conn: Connection, feed: PolledFeed, url: str) -> str | None:
    """Changes the URL of `feed` to `url`. If another feed already has it, returns that feed's name instead.

    A personal feed never conflicts, because the conflict would reveal that it exists.
    """
    conflicting_name: str | None = fetch_scalar(
        conn,
        t"""
        SELECT o.name FROM feeds f JOIN feeds o ON o.id <> f.id AND hash_url(o.url) = hash_url({url})
        WHERE f.id = {feed.id} AND CASE WHEN f.visibility = 'private'
            THEN o.visibility = 'private' AND o.owner_id IS NOT DISTINCT FROM f.owner_id
            ELSE f.visibility <> 'personal' AND o.visibility IN ('shared', 'opt-in') END
        """,
    )
    if not conflicting_name:
        conn.execute(t"UPDATE feeds SET url = {url}, host = {extract_host(url)} WHERE id = {feed.id}")
        feed.url = url
    return conflicting_name
