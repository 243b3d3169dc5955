"""Stores and evaluates a reader's filters, which keep or drop the items of a feed or folder. `Mutes` applies them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

from db.connection import Connection, fetch_records, fetch_scalar
from db.feeds.folders import FolderTree, load_folder_tree
from db.reading.sources import load_unlisted_sources
from db.text import documents
from db.text.documents import find_article_ids_with_any_phrase
from nlp.phrase_matching import PhraseMatcher

FilterAction = Literal["keep", "drop"]
FilterField = Literal["title", "text", "author", "tag", "kind"]


class FilterableArticle(NamedTuple):
    """The fields that filters match against, except the text. `ItemFilter.field` names the attribute to read."""

    id: int
    feed_ids: list[int]  # the followed or filtered feeds that list it
    language: str
    title: str
    author: str
    tag: str  # all tags, one per line
    kind: str


@dataclass(frozen=True)
class ItemFilter:
    """A keep or drop rule. It applies to every feed when both `feed_id` and `folder` are None."""

    action: FilterAction
    field: FilterField  # "text" includes the title
    phrases: list[str]  # the filter matches if any phrase does
    feed_id: int | None = None
    folder: str | None = None  # the path of a folder, which includes its subfolders
    id: int = 0  # 0 until it is stored
    exempt_feed_ids: Sequence[int] = ()  # skipped while in a subfolder; set only by migration 027
    covered_feed_ids: frozenset[int] = frozenset()  # the feeds that it applied to when it was loaded

    @cached_property
    def _matcher(self) -> PhraseMatcher:
        return PhraseMatcher(self.phrases)

    def find_matching_ids(self, conn: Connection, articles: Sequence[FilterableArticle]) -> set[int]:
        if self.field == "text":
            return find_article_ids_with_any_phrase(conn, self._matcher, [article.id for article in articles])
        if self.field == "kind":
            return {article.id for article in articles if article.kind in self.phrases}
        find_phrases = cache(self._matcher.find_in_text)  # authors and tags repeat
        return {article.id for article in articles if find_phrases(getattr(article, self.field), article.language)}


def find_filtered_article_ids(
    conn: Connection, viewer_id: int, filters: Sequence[ItemFilter], article_ids: Sequence[int]
) -> set[int]:
    """Returns the `article_ids` that are dropped by every feed that supplies them to `viewer_id`.

    A feed drops an article that matches any of its drop filters or, if it has keep filters, matches none of those.
    """
    if not (filters and article_ids):
        return set()
    if len(article_ids) > documents.INDEX_LOOKUP_THRESHOLD:
        article_ids = _select_droppable_article_ids(conn, filters, article_ids)
    articles = _load_filterable_articles(conn, viewer_id, _collect_covered_feed_ids(filters), article_ids)
    matches = []
    for item_filter in filters:
        covered_articles = [
            article for article in articles if not item_filter.covered_feed_ids.isdisjoint(article.feed_ids)
        ]
        matches.append((item_filter, item_filter.find_matching_ids(conn, covered_articles)))

    def is_dropped_by_feed(feed_id: int, article_id: int) -> bool:
        results = {
            (item_filter.action, article_id in matching_ids)
            for item_filter, matching_ids in matches
            if feed_id in item_filter.covered_feed_ids
        }
        return ("drop", True) in results or (("keep", False) in results and ("keep", True) not in results)

    return {
        article.id
        for article in articles
        if all(is_dropped_by_feed(feed_id, article.id) for feed_id in article.feed_ids)
    }


def _collect_covered_feed_ids(filters: Iterable[ItemFilter]) -> list[int]:
    return list({feed_id for item_filter in filters for feed_id in item_filter.covered_feed_ids})


def _select_droppable_article_ids(
    conn: Connection, filters: Sequence[ItemFilter], article_ids: Sequence[int]
) -> list[int]:
    """Narrows a long `article_ids` to those that a filter could drop.

    A drop filter on the title or text needs only the search index. Any other could drop every article of its feeds.
    """
    indexed_filters = [
        item_filter
        for item_filter in filters
        if item_filter.action == "drop" and item_filter.field in ("title", "text")
    ]
    matcher = PhraseMatcher(phrase for item_filter in indexed_filters for phrase in item_filter.phrases)
    matching_ids = find_article_ids_with_any_phrase(conn, matcher, article_ids)
    feed_ids = _collect_covered_feed_ids(item_filter for item_filter in filters if item_filter not in indexed_filters)
    query = t"""
        SELECT ARRAY(
            SELECT article_id FROM items WHERE feed_id = ANY({feed_ids}::bigint[]) AND article_id >= {min(article_ids)}
        )
    """
    return list(matching_ids.union(fetch_scalar(conn, query)).intersection(article_ids))


def _load_filterable_articles(
    conn: Connection, viewer_id: int, covered_feed_ids: list[int], article_ids: Sequence[int]
) -> list[FilterableArticle]:
    # `covered` binds the array once for its two uses. The planner inlines it as a constant.
    query = t"""
        SELECT a.id, listed.feed_ids, coalesce(d.language, 'und') AS language, a.title,
            coalesce(a.author, '') AS author, array_to_string(a.tags, E'\\n') AS tag, a.kind
        FROM (SELECT {covered_feed_ids:b}::bigint[] AS feed_ids) covered, LATERAL (
            SELECT article_id, array_agg(feed_id) AS feed_ids FROM items
            WHERE article_id = ANY({list(article_ids):b}::bigint[]) AND feed_id IN (
                SELECT unnest(covered.feed_ids) UNION SELECT feed_id FROM followed_feeds({viewer_id})
            )
            GROUP BY article_id HAVING array_agg(feed_id) && covered.feed_ids
        ) listed JOIN articles a ON a.id = listed.article_id LEFT JOIN documents d ON d.article_id = a.id
    """
    return fetch_records(conn, FilterableArticle, query, prepare=False)


def list_item_filters(conn: Connection, user_id: int) -> list[ItemFilter]:
    query = t"""
        SELECT action, field, phrases, feed_id, o.path, r.id, exempt_feed_ids
        FROM filters r LEFT JOIN folders o ON o.id = r.folder_id WHERE r.user_id = {user_id} ORDER BY r.id
    """
    return load_filter_coverage(conn, user_id, [ItemFilter(*row) for row in conn.execute(query)])


def load_filter_coverage(conn: Connection, user_id: int, filters: Sequence[ItemFilter]) -> list[ItemFilter]:
    """Returns `filters` with `covered_feed_ids` set. A hidden feed or an unknown folder leaves it empty."""
    if not filters:
        return []
    folder_ids_by_feed = dict(conn.execute(t"SELECT feed_id, folder_id FROM reader_feeds({user_id})").fetchall())
    sources = load_unlisted_sources(conn, user_id)
    tree = load_folder_tree(conn, user_id) if any(item_filter.folder for item_filter in filters) else FolderTree([])

    @cache
    def select_feed_ids(feed_id: int | None, folder_path: str | None, *exempt_feed_ids: int) -> frozenset[int]:
        if feed_id is not None:
            return frozenset(sources.expand_feed_ids(folder_ids_by_feed.keys() & {feed_id}))
        if folder_path is None:
            return frozenset(folder_ids_by_feed)
        root_id = tree.find_id(folder_path)
        folder_ids = tree.expand_ids([root_id] if root_id else [])
        feed_ids = {feed_id for feed_id, folder_id in folder_ids_by_feed.items() if folder_id in folder_ids}
        feed_ids -= {feed_id for feed_id in exempt_feed_ids if folder_ids_by_feed.get(feed_id) != root_id}
        return frozenset(sources.expand_feed_ids(feed_ids))

    return [
        replace(
            item_filter,
            covered_feed_ids=select_feed_ids(item_filter.feed_id, item_filter.folder, *item_filter.exempt_feed_ids),
        )
        for item_filter in filters
    ]


def insert_item_filter(conn: Connection, user_id: int, item_filter: ItemFilter) -> bool:
    """Inserts `item_filter`. Returns False if the user already has an identical one."""
    folder_id = load_folder_tree(conn, user_id).find_id(item_filter.folder) if item_filter.folder else None
    if item_filter.folder and folder_id is None:
        raise LookupError(f"user {user_id} has no folder at {item_filter.folder!r}")
    query = t"""
        INSERT INTO filters (user_id, action, field, phrases, feed_id, folder_id)
        SELECT {user_id}, {item_filter.action}, {item_filter.field}, {item_filter.phrases}::text[],
            {item_filter.feed_id}::bigint, {folder_id}::bigint
        EXCEPT SELECT user_id, action, field, phrases, feed_id, folder_id FROM filters
        WHERE user_id = {user_id} AND exempt_feed_ids = '{{}}'
    """
    return bool(conn.execute(query).rowcount)


def delete_item_filter(conn: Connection, user_id: int, filter_id: int) -> bool:
    return bool(conn.execute(t"DELETE FROM filters WHERE user_id = {user_id} AND id = {filter_id}").rowcount)
