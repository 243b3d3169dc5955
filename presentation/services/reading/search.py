"""Full-text search, newest first. Scans the newest articles directly, then older ones through the token index."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import batched, islice

from db.connection import Connection
from db.errors import DaybriefError
from db.reading.article_lists import ArticleFilter, ListCursor, list_article_cursors
from db.reading.mutes import Mutes
from db.reading.visible_articles import load_article_texts
from db.text.documents import iter_article_tokens, list_document_languages
from db.users.accounts import User
from presentation.digest.excerpts import SearchHit, build_search_hit
from presentation.services.reading.article_lists import (
    ARTICLE_PAGE_SIZE,
    EMPTY_ARTICLE_FILTER,
    CursorPage,
    build_article_page,
    format_cursor,
    get_applicable_mutes,
    parse_cursor,
)
from presentation.services.reading.search_query import SearchQuery

RECENT_SCAN_LIMIT = 150
INDEX_SCAN_LIMIT = 500  # index hits checked per request; a rare phrase of common words continues in the next request
SEARCH_BATCH_SIZE = 50


@dataclass(frozen=True)
class SearchResultPage(CursorPage[SearchHit]):
    searched_back_to: datetime | None = None  # set if the scan limit ended the page early; `next` resumes there


def search_articles(
    conn: Connection,
    user: User,
    raw_query: str,
    article_filter: ArticleFilter = EMPTY_ARTICLE_FILTER,
    *,
    after: str | None = None,
    limit: int = ARTICLE_PAGE_SIZE,
) -> SearchResultPage:
    query = SearchQuery(raw_query)
    active_mutes = get_applicable_mutes(conn, user.id, article_filter)
    languages = list_document_languages(conn)
    if not (lookups := query.build_index_lookups(languages or ["und"])):
        raise DaybriefError("That has only exclusions or very common words. Add a word, or put them in quotes.")
    matching_positions: list[ListCursor] = []
    scan_position: ListCursor | None = parse_cursor(after)
    # A common word fills the page from the newest articles, whereas the index would sort most of the archive for it.
    for scan_limit, index_lookups in ((RECENT_SCAN_LIMIT, None), (INDEX_SCAN_LIMIT, lookups)):
        if scan_position and len(matching_positions) <= limit:
            candidates = list_article_cursors(
                conn, user.id, article_filter, active_mutes, scan_position, scan_limit, index_lookups
            )
            matching_positions += islice(
                _iter_matching_positions(conn, query, active_mutes, candidates), limit + 1 - len(matching_positions)
            )
            scan_position = candidates[-1] if len(candidates) == scan_limit else None

    page = build_article_page(conn, user.id, matching_positions, limit)
    texts = load_article_texts(conn, [article.id for article in page.items])
    hits = [
        build_search_hit(article, texts.get(article.id, ""), query.get_required_phrases(article.language))
        for article in page.items
    ]
    if page.next or not scan_position:
        return SearchResultPage(hits, page.next)
    return SearchResultPage(hits, format_cursor(scan_position), scan_position.time)


def _iter_matching_positions(
    conn: Connection, query: SearchQuery, active_mutes: Mutes, candidates: list[ListCursor]
) -> Iterator[ListCursor]:
    for batch in batched(candidates, SEARCH_BATCH_SIZE, strict=False):
        matching_ids = {
            article_id
            for article_id, language, tokens in iter_article_tokens(conn, [position.id for position in batch])
            if query.matches(tokens, language) and not active_mutes.phrase_matcher.find_in_tokens(tokens, language)
        }
        matching_ids -= active_mutes.find_filtered_ids(conn, list(matching_ids))
        yield from (position for position in batch if position.id in matching_ids)
