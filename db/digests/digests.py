"""Stores digests as built. `presentation.digest.digest_views` applies mutes before a reader sees them."""

from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime, timedelta
from string.templatelib import Template
from typing import Any

from psycopg.types.json import Json, Jsonb
from pydantic import TypeAdapter

from db.connection import Connection, fetch_column, fetch_record, fetch_records, fetch_scalar
from db.digests.digest_records import Digest, DigestType
from db.digests.pipeline_status import has_pending_article_jobs

CLOCK_SKEW_TOLERANCE = timedelta(minutes=5)

# A digest is postdated if the clock has been set back since it was built. It is kept, but sorts after all others.
_POSTDATED_CONDITION = t"(is_postdated OR created_at > now() + {CLOCK_SKEW_TOLERANCE})"
_NEWEST_FIRST = t"{_POSTDATED_CONDITION:q}, day DESC"
_LIST_ITEM_COLUMNS = t"id, day, kind, made_at, created_at, seen_story_ids"
_DIGEST_COLUMNS = "id", "user_id", "day", "kind", "made_at"
_DIGEST_ADAPTER = TypeAdapter(Digest)


@dataclass(frozen=True, slots=True)
class DigestHistory:
    """What a digest included, so that later digests do not repeat it.

    It is stored as JSON in `digests.history`, so the field names must not change.
    """

    until: datetime | None = None  # every article analysed before this time was considered
    stories: list[int] = field(default_factory=list)  # story ids
    watched: list[tuple[int, int]] = field(default_factory=list)  # (watch id, story id) of each match
    matched: list[tuple[int, int]] = field(default_factory=list)  # (watch id, article id) of each match
    articles: list[int] = field(default_factory=list)  # article ids of the stories and the brief lines


_HISTORY_LIST_ADAPTER = TypeAdapter(list[DigestHistory])


@dataclass(frozen=True, slots=True)
class DigestListItem:
    """A digest's metadata, without its content."""

    id: int
    day: date
    kind: DigestType
    made_at: datetime
    created_at: datetime  # when it was first built; `made_at` changes on a rebuild
    seen_story_ids: list[int]  # the stories that keep their position while the digest is provisional


def serialise_digest_content(digest: Digest) -> Json:
    """Serialises the fields of `digest` that have no column of their own."""
    field_names = (digest_field.name for digest_field in fields(digest))
    return Json({name: getattr(digest, name) for name in field_names if name not in _DIGEST_COLUMNS})


def parse_digest_row(row: Any) -> Digest:
    return _DIGEST_ADAPTER.validate_python({name: getattr(row, name) for name in _DIGEST_COLUMNS} | row.content)


def upsert_digest(conn: Connection, digest: Digest, history: DigestHistory, created_at: datetime | None = None) -> int:
    """Inserts `digest`, or updates it if it has an id. Returns its id. `created_at` defaults to `digest.made_at`."""
    columns = t"user_id, day, kind, made_at, created_at, history, content"
    values = t"""
        {digest.user_id}, {digest.day}, {digest.kind}, {digest.made_at}, {created_at or digest.made_at},
        {Jsonb(history)}, {serialise_digest_content(digest)}
    """
    if digest.id:
        conn.execute(t"UPDATE digests SET ({columns:q}) = ({values:q}) WHERE id = {digest.id}")
        return digest.id
    return int(fetch_scalar(conn, t"INSERT INTO digests ({columns:q}) VALUES ({values:q}) RETURNING id"))


def mark_first_digest_seen(conn: Connection, user_id: int) -> None:
    """Marks the stories of a provisional first digest as seen, so that they keep their position in rebuilds."""
    query = t"""
        UPDATE digests d SET seen_story_ids = ARRAY(SELECT jsonb_array_elements(history -> 'stories')::bigint)
        FROM readers r
        WHERE r.user_id = {user_id} AND r.provisional_until > now() AND d.user_id = r.user_id AND d.kind = 'first'
            AND NOT to_jsonb(seen_story_ids) @> (history -> 'stories')
    """
    conn.execute(query)


def clear_seen_stories(conn: Connection, digest_id: int) -> None:
    conn.execute(t"UPDATE digests SET seen_story_ids = '{{}}' WHERE id = {digest_id}")


def load_recent_digests(conn: Connection, user_id: int, limit: int | None) -> list[Digest]:
    """Loads up to `limit` digests, newest first."""
    return _select_digests(conn, t"WHERE user_id = {user_id} ORDER BY {_NEWEST_FIRST:q} LIMIT {limit}")


def load_digests_by_id(conn: Connection, user_id: int, *digest_ids: int) -> list[Digest]:
    """Loads those of `digest_ids` that belong to `user_id`."""
    return _select_digests(conn, t"WHERE user_id = {user_id} AND id = ANY({list(digest_ids)}::bigint[])")


def list_digests(
    conn: Connection, user_id: int, before_day: date | None = None, limit: int = 60
) -> list[DigestListItem]:
    """Lists up to `limit` digests before `before_day`, newest first."""
    query = t"""
        SELECT {_LIST_ITEM_COLUMNS:q} FROM digests
        WHERE user_id = {user_id} AND day < coalesce({before_day}::date, 'infinity')
        ORDER BY day DESC, id DESC LIMIT {limit}
    """
    return fetch_records(conn, DigestListItem, query)


def find_latest_digest(conn: Connection, user_id: int) -> DigestListItem | None:
    """Returns the newest digest that is not postdated, from which the next one is scheduled."""
    query = t"""
        SELECT {_LIST_ITEM_COLUMNS:q} FROM digests WHERE user_id = {user_id} AND NOT {_POSTDATED_CONDITION:q}
        ORDER BY day DESC LIMIT 1
    """
    return fetch_record(conn, DigestListItem, query)


def mark_postdated_digests(conn: Connection, user_id: int) -> None:
    """Marks the digests that are dated in the future, so that their days get new digests when they arrive."""
    conn.execute(t"""
        UPDATE digests SET is_postdated = true
        WHERE user_id = {user_id} AND NOT is_postdated AND {_POSTDATED_CONDITION:q}
    """)


def load_digest_history(
    conn: Connection, user_id: int, digest_count: int, excluded_digest_id: int = 0
) -> DigestHistory:
    """Loads the newest digest's history, with the stories and watch matches of the newest `digest_count` digests."""
    query = t"""
        SELECT CASE WHEN row_number() OVER (ORDER BY {_NEWEST_FIRST:q}) = 1 THEN history ELSE history - 'articles' END
        FROM digests WHERE user_id = {user_id} AND id <> {excluded_digest_id}
        ORDER BY {_NEWEST_FIRST:q} LIMIT {digest_count}
    """
    return merge_digest_histories(fetch_column(conn, query))


def merge_digest_histories(raw_histories: list[Any]) -> DigestHistory:
    """Returns the first of `raw_histories`, extended with the stories and watch matches of the others."""
    histories = _HISTORY_LIST_ADAPTER.validate_python(raw_histories) or [DigestHistory()]
    return replace(
        histories[0],
        stories=[story_id for history in histories for story_id in history.stories],
        watched=[pair for history in histories for pair in history.watched],
        matched=[pair for history in histories for pair in history.matched],
    )


def is_digest_rebuild_requested(conn: Connection, user_id: int) -> bool:
    return bool(fetch_scalar(conn, t"SELECT is_rebuild_requested FROM readers WHERE user_id = {user_id}"))


def is_first_digest_pending(conn: Connection, user_id: int) -> bool:
    """Tests whether pending jobs are about to create or change the user's provisional first digest."""
    query = t"""
        SELECT {has_pending_article_jobs(conn)} OR EXISTS (
            SELECT FROM jobs WHERE job_type = 'digest' AND subject_id = user_id AND dead_lettered_at IS NULL
                AND not_before < now() + interval '10 seconds'
        ) OR EXISTS (
            SELECT FROM followed_feeds(user_id) JOIN feeds f ON f.id = feed_id
            JOIN jobs ON job_type = 'poll' AND subject_id = f.id
            WHERE polled_at IS NULL AND dead_lettered_at IS NULL
        )
        FROM readers WHERE user_id = {user_id} AND provisional_until > now()
    """
    return bool(fetch_scalar(conn, query))


def _select_digests(conn: Connection, clauses: Template) -> list[Digest]:
    rows = conn.execute(t"SELECT id, user_id, day, kind, made_at, content FROM digests {clauses:q}")
    return list(map(parse_digest_row, rows))
