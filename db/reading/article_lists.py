"""Finds the articles of a list or a search, ordered by date. The caller applies muted words and item filters."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from string.templatelib import Template
from typing import NamedTuple

from psycopg import sql
from psycopg.types.json import Jsonb

from db.connection import Connection, fetch_column, fetch_records
from db.reading.folder_lookup import list_feed_ids_by_path
from db.reading.mutes import Mutes
from db.reading.sources import load_unlisted_sources
from db.reading.visible_articles import MAX_UNREAD_AGE, build_visibility_condition


class ListCursor(NamedTuple):
    """A keyset pagination cursor for a list ordered by date. Unlike an offset, it is stable as articles arrive."""

    time: datetime
    id: int


START_CURSOR = ListCursor(datetime.max.replace(tzinfo=UTC), 0)
RANGE_ROWS_PER_LOOKUP = 8  # rows of an index range scan that cost about as much as one lookup by id


@dataclass(frozen=True)
class ArticleFilter:
    """The criteria of an article list. By default it covers the viewer's followed feeds and imported stars."""

    category: str | None = None
    feed_id: int | None = None
    folder: str | None = None  # the path of one of the viewer's folders, which includes its subfolders
    language: str | None = None
    unread: bool = False
    read: bool = False
    starred: bool = False
    since: datetime | None = None
    until: datetime | None = None  # exclusive
    analysed_until: datetime | None = None
    analysed_since: datetime | None = None  # with `read` or `starred`, a reaction since then also matches
    story_ids: list[int] | None = None
    oldest_first: bool = False
    include_withheld: bool = False  # with `starred`, also the stars whose text is hidden from the viewer


class FeedUnreadCandidates(NamedTuple):
    feed_id: int
    article_ids: list[int]
    latest_published: datetime


class TokenLookup(NamedTuple):
    """A search index lookup for the articles in `languages` that contain all of `keys`, at any position."""

    keys: list[str]
    languages: list[str]


def list_article_cursors(
    conn: Connection,
    viewer_id: int,
    article_filter: ArticleFilter,
    mutes: Mutes,
    after_cursor: ListCursor,
    limit: int | None,
    lookups: list[TokenLookup] | None = None,
) -> list[ListCursor]:
    """Lists up to `limit` articles after `after_cursor`. With `lookups`, each must match at least one lookup."""
    direction, comparison = (t"ASC", t">") if article_filter.oldest_first else (t"DESC", t"<")
    feed_items_query = t"SELECT time, id FROM feed_items"
    if article_filter.starred:
        # Filtering a hidden article by its content would disclose that content.
        has_content_criteria = lookups or article_filter.category or article_filter.language or article_filter.story_ids
        is_unrestricted = article_filter.include_withheld and not has_content_criteria
        visibility_condition = t"true" if is_unrestricted else build_visibility_condition("a", viewer_id)
        source_query = t"""
            SELECT a.published AS time, a.id FROM reactions r JOIN articles a ON a.id = r.article_id
            WHERE r.user_id = {viewer_id} AND r.reaction_type = 'star' AND {visibility_condition:q}
        """
    elif article_filter.unread and not (lookups or article_filter.story_ids):
        # Each branch is sorted separately, so Postgres merges only as many rows as the page needs.
        source_query = sql.SQL(" UNION ALL ").join(
            t"({branch:q} ORDER BY time {direction:q}, id {direction:q})"
            for branch in _build_unread_candidate_queries("feed_items", viewer_id)
        )
    else:
        source_query = feed_items_query

    conditions = [_build_unmuted_condition("n", mutes)]
    if after_cursor != START_CURSOR:
        conditions.append(t"(c.time, c.id) {comparison:q} ({after_cursor.time}, {after_cursor.id})")
    if lookups:
        conditions.append(t"c.id IN (SELECT id FROM ({source_query:q}) s)")
        source_query = _build_token_lookup_query(lookups, direction)
    has_feed_criteria = article_filter.feed_id is not None or bool(article_filter.folder)
    if article_filter.starred and has_feed_criteria:
        conditions.append(t"c.id IN (SELECT id FROM ({feed_items_query:q}) s)")
    conditions += _iter_filter_conditions("c", "n", viewer_id, article_filter)

    uses_feed_items = has_feed_criteria or not article_filter.starred
    feed_ids = _list_source_ids(conn, viewer_id, article_filter, mutes) if uses_feed_items else []
    query = t"""
        WITH {_build_feed_items_cte("feed_items", feed_ids):q}
        SELECT DISTINCT c.time, c.id FROM ({source_query:q}) c JOIN analyses n ON n.article_id = c.id
        WHERE {sql.SQL(" AND ").join(conditions):q}
        ORDER BY c.time {direction:q}, c.id {direction:q} LIMIT {limit}
    """
    # Not prepared, because the best plan depends on the sizes of the feeds and the category.
    return fetch_records(conn, ListCursor, query, prepare=False)


def list_unread_candidates(conn: Connection, viewer_id: int, feed_ids: list[int]) -> list[FeedUnreadCandidates]:
    """Lists, for each of `feed_ids` that has any, the articles that are recent or were marked unread."""
    branches = (
        t"SELECT feed_id, array_agg(id) AS article_ids, max(time) AS latest_published FROM ({branch:q}) c GROUP BY 1"
        for branch in _build_unread_candidate_queries("feed_items", viewer_id)
    )
    # Grouping each branch separately uses the order of the index, so a feed can have two rows.
    query = t"WITH {_build_feed_items_cte('feed_items', feed_ids):q} {sql.SQL(' UNION ALL ').join(branches):q}"
    return fetch_records(conn, FeedUnreadCandidates, query, prepare=False)


def select_unread_ids(conn: Connection, viewer_id: int, candidate_ids: set[int], mutes: Mutes) -> set[int]:
    """Returns the `candidate_ids` that are analysed, have no read mark, and are in no muted category or language."""
    if not candidate_ids:
        return set()
    min_id, max_id = min(candidate_ids), max(candidate_ids)
    is_dense = max_id - min_id < len(candidate_ids) * RANGE_ROWS_PER_LOOKUP
    id_test = t"BETWEEN {min_id} AND {max_id}" if is_dense else t"= ANY({list(candidate_ids):b}::bigint[])"
    query = t"""
        SELECT ARRAY(
            SELECT id FROM articles a WHERE id {id_test:q} AND NOT EXISTS (
                SELECT FROM analyses n
                WHERE article_id = a.id AND article_id >= {min_id} AND {_build_unmuted_condition("n", mutes):q}
            )
            UNION ALL SELECT article_id FROM reactions
            WHERE user_id = {viewer_id} AND reaction_type = 'read' AND article_id >= {min_id}
        )
    """
    [(excluded_ids,)] = conn.execute(query, prepare=False, binary=True).fetchall()
    return candidate_ids.difference(excluded_ids)


def _build_feed_items_cte(cte_name: str, feed_ids: list[int]) -> Template:
    """Builds a CTE of the feeds' items. It binds `feed_ids` once, and the planner inlines it at each reference."""
    return t"""{cte_name:i} AS NOT MATERIALIZED (
        SELECT published AS time, article_id AS id, feed_id FROM items WHERE feed_id = ANY({feed_ids}::bigint[])
    )"""


def _build_unread_candidate_queries(cte_name: str, viewer_id: int) -> tuple[Template, Template]:
    """Builds the queries for recent items and for older ones marked unread. Separate queries each use an index."""
    items_query = t"SELECT time, id, feed_id FROM {cte_name:i}"
    override_query = _build_unread_override_query(viewer_id)
    return (
        t"{items_query:q} WHERE time >= now() - {MAX_UNREAD_AGE}",
        t"{items_query:q} WHERE time < now() - {MAX_UNREAD_AGE} AND id IN ({override_query:q})",
    )


def _build_unread_override_query(viewer_id: int) -> Template:
    return t"SELECT article_id FROM unread_overrides WHERE user_id = {viewer_id}"


def _build_token_lookup_query(lookups: list[TokenLookup], direction: Template) -> Template:
    lookups_json = Jsonb([lookup._asdict() for lookup in lookups])
    # Sorting here lets Postgres stop evaluating the outer conditions as soon as it reaches the limit.
    return t"""
        SELECT d.published AS time, d.article_id AS id
        FROM jsonb_to_recordset({lookups_json}) AS l (keys text[], languages text[])
        JOIN documents d ON search_keys(d.tokens) COLLATE "C" @> l.keys AND d.language = ANY(l.languages)
        ORDER BY time {direction:q}, id {direction:q}
    """


def _iter_filter_conditions(
    cursor_alias: str, analysis_alias: str, viewer_id: int, article_filter: ArticleFilter
) -> Iterator[Template]:
    """Yields a condition for each criterion that is set. `cursor_alias` has the columns `time` and `id`."""
    if article_filter.category:
        yield t"{analysis_alias:i}.category = {article_filter.category}"
    if article_filter.language:
        yield t"{analysis_alias:i}.language = {article_filter.language}"
    if article_filter.story_ids:
        yield t"{analysis_alias:i}.story_id = ANY({article_filter.story_ids}::bigint[])"
    if article_filter.unread:
        yield _build_unread_condition(cursor_alias, viewer_id)
    if article_filter.read:
        yield t"NOT ({_build_unread_condition(cursor_alias, viewer_id):q})"
    if article_filter.since:
        yield t"{cursor_alias:i}.time >= {article_filter.since}"
    if article_filter.until:
        yield t"{cursor_alias:i}.time < {article_filter.until}"
    if article_filter.analysed_until:
        yield t"{analysis_alias:i}.analysed_at <= {article_filter.analysed_until}"
    if analysed_since := article_filter.analysed_since:
        condition = t"{analysis_alias:i}.analysed_at >= {analysed_since}"
        if article_filter.read or article_filter.starred:
            condition = t"""({condition:q} OR EXISTS (
                SELECT FROM reactions
                WHERE user_id = {viewer_id} AND article_id = {cursor_alias:i}.id AND created_at >= {analysed_since}
            ))"""
        yield condition


def _build_unread_condition(cursor_alias: str, viewer_id: int) -> Template:
    return t"""(
        {cursor_alias:i}.time >= now() - {MAX_UNREAD_AGE}
        OR {cursor_alias:i}.id IN ({_build_unread_override_query(viewer_id):q})
    ) AND NOT EXISTS (
        SELECT FROM reactions
        WHERE user_id = {viewer_id} AND article_id = {cursor_alias:i}.id AND reaction_type = 'read'
    )"""


def _build_unmuted_condition(analysis_alias: str, mutes: Mutes) -> Template:
    """Builds the negation of the category and language tests of `Mutes.is_muted`, in a form that can use indexes."""
    condition = t"true"
    if mutes.categories:
        condition = t"({analysis_alias:i}.category IS NULL OR {analysis_alias:i}.category <> ALL({mutes.categories}))"
    if mutes.languages:
        condition = t"{condition:q} AND {analysis_alias:i}.language = ANY({mutes.languages})"
    return condition


def _list_source_ids(conn: Connection, viewer_id: int, article_filter: ArticleFilter, mutes: Mutes) -> list[int]:
    """Lists the unmuted sources whose items `article_filter` covers."""
    sources = load_unlisted_sources(conn, viewer_id)
    if article_filter.feed_id is not None:
        query = t"SELECT feed_id FROM visible_feeds({viewer_id}) WHERE feed_id = {article_filter.feed_id}"
        return list(sources.expand_feed_ids(set(fetch_column(conn, query)).difference(mutes.feed_ids)))
    feed_ids = set(fetch_column(conn, t"SELECT feed_id FROM followed_feeds({viewer_id})"))
    if article_filter.folder:
        feed_ids.intersection_update(list_feed_ids_by_path(conn, viewer_id, article_filter.folder))
    else:
        feed_ids |= sources.saved_ids.difference(mutes.feed_ids)
    return list(sources.expand_feed_ids(feed_ids))


def list_starred_cursors(conn: Connection, viewer_id: int, after_cursor: ListCursor, limit: int) -> list[ListCursor]:
    """Lists up to `limit` starred articles after `after_cursor`, most recently starred first."""
    query = t"""
        SELECT created_at AS time, article_id AS id FROM reactions
        WHERE user_id = {viewer_id} AND reaction_type = 'star'
            AND (created_at, article_id) < ({after_cursor.time}, {after_cursor.id})
        ORDER BY time DESC, id DESC LIMIT {limit}
    """
    return fetch_records(conn, ListCursor, query)
