"""Loads the candidate articles for digests, once for a batch of readers."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import batched
from string.templatelib import Template
from typing import NamedTuple

from db.analysis.summary_sentences import SummarySentence, build_summary
from db.connection import Connection, fetch_records
from db.item_kinds import ItemKind
from db.text.documents import iter_article_tokens
from nlp.phrase_matching import PhraseMatcher

STUB_WORD_COUNT_THRESHOLD = 30
CANDIDATE_BATCH_SIZE = 250  # articles


class CandidateArticle(NamedTuple):
    """An analysed article."""

    id: int
    story_id: int
    title: str
    url: str | None
    kind: ItemKind
    publisher: str | None
    published: datetime
    analysed_at: datetime
    revised_at: datetime | None
    language: str
    category: str | None
    feed_ids: list[int]  # starts with `articles.feed_id`
    is_shared: bool
    reprint: bool
    is_development: bool
    is_stub: bool  # little more than a headline or a teaser
    has_image: bool
    vector: bytes | None
    keywords: dict[str, float]
    keyword_spellings: dict[str, str]  # by stem, its spelling in the article
    phrases: list[str]  # the matcher's phrases that the article mentions


def _build_stub_condition(article_alias: str, analysis_alias: str) -> Template:
    return t"({article_alias:i}.partial OR {analysis_alias:i}.word_count < {STUB_WORD_COUNT_THRESHOLD:l})"


def _build_source_condition(feed_ids: Collection[int]) -> Template:
    """Builds the condition that the article of analysis `n` is listed by one of `feed_ids` or by an operator's feed.

    The latter are always loaded, so that one reader's ranking is centred on the same news alone as in a batch.
    """
    return t"""
        EXISTS (
            SELECT FROM items WHERE article_id = n.article_id AND feed_id IN (
                SELECT unnest({list(feed_ids):b}::bigint[])
                UNION SELECT id FROM feeds WHERE visibility IN ('shared', 'opt-in')
            )
        )
    """


def load_candidate_window_start(
    conn: Connection, feed_ids: Collection[int], max_article_count: int, since: datetime
) -> datetime:
    """Returns the time since which `max_article_count` candidates were analysed, or `since` if that is later."""
    query = t"""
        SELECT analysed_at FROM analyses n WHERE analysed_at >= {since} AND {_build_source_condition(feed_ids):q}
        ORDER BY analysed_at DESC OFFSET {max_article_count - 1} LIMIT 1
    """
    row = conn.execute(query, prepare=False).fetchone()
    return row.analysed_at if row else since


def load_candidate_story_ids(conn: Connection, feed_ids: Collection[int], since: datetime) -> dict[int, int]:
    """Loads story ids by article id, for the non-backfill candidates analysed or revised at or after `since`.

    The result is ordered by story, with each story's lead article first.
    """
    query = t"""
        SELECT a.id, n.story_id FROM analyses n JOIN articles a ON a.id = n.article_id
        WHERE (n.analysed_at >= {since} OR n.revised_at >= {since}) AND NOT a.is_backfill
            AND {_build_source_condition(feed_ids):q}
        ORDER BY n.story_id, {_build_stub_condition("a", "n"):q}, n.centrality DESC, a.id
    """
    return dict(conn.execute(query, prepare=False, binary=True))


def iter_candidate_articles(
    conn: Connection, story_ids_by_article: Mapping[int, int], matcher: PhraseMatcher
) -> Iterator[CandidateArticle]:
    """Yields the articles of `story_ids_by_article` in its order, loaded in batches. Deleted articles are skipped."""
    for article_ids in batched(story_ids_by_article, CANDIDATE_BATCH_SIZE, strict=False):
        story_ids = [story_ids_by_article[article_id] for article_id in article_ids]
        query = t"""
            SELECT a.id, requested.story_id, a.title, a.url, a.kind, a.publisher, a.published, n.analysed_at,
                n.revised_at, n.language, n.category,
                ARRAY(
                    SELECT feed_id FROM items WHERE article_id = a.id ORDER BY feed_id <> a.feed_id, feed_id
                ) AS feed_ids,
                a.scope = 0 AS is_shared, n.reprint, n.is_development, {_build_stub_condition("a", "n"):q} AS is_stub,
                a.image_url IS NOT NULL AS has_image,
                n.vector, n.keywords, n.keyword_spellings, '{{}}'::text[] AS phrases
            FROM unnest({list(article_ids):b}::bigint[], {story_ids:b}::bigint[])
                WITH ORDINALITY AS requested (id, story_id, input_index)
            JOIN analyses n ON n.article_id = requested.id JOIN articles a ON a.id = requested.id ORDER BY input_index
        """
        articles = fetch_records(conn, CandidateArticle, query)
        articles_by_id = {article.id: article for article in articles}
        for article_id, language, tokens in iter_article_tokens(
            conn, list(articles_by_id) if matcher.raw_phrases else []
        ):
            articles_by_id[article_id].phrases.extend(matcher.find_in_tokens(tokens, language))
        yield from articles


def load_summary_sentences(conn: Connection, article_ids: Iterable[int]) -> dict[int, list[SummarySentence]]:
    query = t"SELECT article_id, sentences FROM analyses WHERE article_id = ANY({list(article_ids)}::bigint[])"
    return dict(conn.execute(query).fetchall())


def list_earlier_story_sentences(conn: Connection, story_id: int, before: datetime) -> list[str]:
    """Lists the titles and summary sentences of up to 5 articles analysed before `before`, developments first."""
    query = t"""
        SELECT title, sentences FROM analyses JOIN articles ON id = article_id
        WHERE story_id = {story_id} AND analysed_at < {before} ORDER BY is_development DESC, centrality DESC LIMIT 5
    """
    rows = conn.execute(query)
    return [text for row in rows for text in (row.title, *build_summary(row.sentences))]
