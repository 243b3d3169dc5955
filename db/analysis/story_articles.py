"""Finds the stored articles that a new one might share a story with, at a cost independent of the archive's size."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple
from zlib import crc32

import orjson

from db.analysis.analysis_records import Fingerprint, StoryArticle
from db.analysis.vectors import unpack_vectors
from db.connection import Connection, fetch_column
from nlp.vectors import FloatArray

STORY_KEYS_PER_ARTICLE = 10  # the number of keywords under which an article is indexed
STORY_MATCH_WINDOW = timedelta(days=4)
MAX_NEIGHBOURS_PER_KEY = 20  # articles read per key, both before and after the publication time
MAX_CANDIDATE_STORIES = 6
MAX_COMPARED_ARTICLES_PER_STORY = 24


def compute_story_keys(article: StoryArticle) -> list[int]:
    """Hashes the top keywords of `article` with its scope, so that keys never match across scopes."""
    return [
        article.scope << 32 | crc32(stem.encode())
        for stem in islice(article.fingerprint.keywords, STORY_KEYS_PER_ARTICLE)
    ]


def pack_fingerprint(fingerprint: Fingerprint) -> bytes:
    """Serialises `fingerprint` without its language and vector, which have their own columns."""
    return orjson.dumps(
        [
            fingerprint.title,
            fingerprint.word_count,
            fingerprint.keywords,
            fingerprint.title_stems,
            fingerprint.sentence_hashes,
            fingerprint.stem_hashes,
            fingerprint.entity_weights,
            fingerprint.title_entities,
        ]
    )


def _unpack_fingerprint(data: bytes, language: str, vector: FloatArray) -> Fingerprint:
    title, word_count, keywords, title_stems, sentence_hashes, stem_hashes, *entity_fields = orjson.loads(data)
    # The entity fields are missing after an upgrade, until the article is embedded again.
    entity_weights, title_entities = entity_fields or ({}, [])
    return Fingerprint(
        title,
        word_count,
        keywords,
        title_stems,
        sentence_hashes,
        stem_hashes,
        language,
        entity_weights,
        title_entities,
        vector,
    )


class StoredVector(NamedTuple):
    article_id: int
    scope: int
    published: datetime
    vector: bytes | None
    vector_number: int


def list_vectors_after(conn: Connection, vector_number: int, limit: int) -> list[StoredVector]:
    """Lists the vectors stored after `vector_number`, newest first. `lock_stories` keeps numbers in commit order."""
    query = t"""
        SELECT n.article_id, a.scope, a.published, n.vector, n.vector_number
        FROM (
            SELECT article_id, vector, vector_number FROM analyses WHERE vector_number > {vector_number}
            ORDER BY vector_number DESC LIMIT {limit}
        ) AS n, LATERAL (SELECT scope, published FROM articles WHERE id = n.article_id LIMIT 1) AS a
        ORDER BY n.vector_number DESC
    """
    return [StoredVector(*row) for row in conn.execute(query, binary=True)]


def list_candidate_story_articles(
    conn: Connection, articles: Sequence[StoryArticle], neighbour_ids: Sequence[int]
) -> list[StoryArticle]:
    """Lists the stored articles that `articles` must be compared with, excluding `articles` themselves.

    They come from the stories that `articles` belong to or share keys with, and the stories of `neighbour_ids`.
    """
    key_pairs = [
        (article, key) for article in articles if article.story_id is None for key in compute_story_keys(article)
    ]
    key_article_ids = [article.id for article, _ in key_pairs]
    key_times = [article.published for article, _ in key_pairs]
    keys = [key for _, key in key_pairs]
    assigned_story_ids = [article.story_id for article in articles if article.story_id is not None]
    batch_ids = [article.id for article in articles]
    rows = conn.execute(
        t"""
        WITH votes AS (
            SELECT id, story_id, row_number() OVER (PARTITION BY id ORDER BY count(DISTINCT key) DESC, story_id DESC)
            FROM unnest({key_article_ids:b}::bigint[], {key_times:b}::timestamptz[], {keys:b}::bigint[])
                AS new (id, at, key),
            LATERAL (
                (SELECT story_id FROM story_keys k
                 WHERE k.key = new.key AND published BETWEEN at - {STORY_MATCH_WINDOW} AND at
                 ORDER BY published DESC LIMIT {MAX_NEIGHBOURS_PER_KEY})
                UNION ALL
                (SELECT story_id FROM story_keys k WHERE k.key = new.key AND published > at
                    AND published <= at + {STORY_MATCH_WINDOW} ORDER BY published LIMIT {MAX_NEIGHBOURS_PER_KEY})
            ) AS nearest
            GROUP BY id, story_id
        ), candidate_stories AS (
            SELECT story_id FROM votes WHERE row_number <= {MAX_CANDIDATE_STORIES}
            UNION SELECT unnest({assigned_story_ids:b}::bigint[])
            UNION SELECT story_id FROM analyses WHERE article_id = ANY({list(neighbour_ids):b}::bigint[])
        )
        SELECT n.*, a.published, a.feed_id, a.scope, a.partial, a.kind
        FROM candidate_stories, LATERAL (
            SELECT article_id, story_id, reprint, is_development, centrality, fingerprint, language, vector
            FROM analyses
            WHERE story_id = candidate_stories.story_id AND article_id <> ALL({batch_ids:b}::bigint[])
                AND fingerprint IS NOT NULL
            ORDER BY reprint, article_id DESC LIMIT {MAX_COMPARED_ARTICLES_PER_STORY}
        ) AS n JOIN articles a ON a.id = n.article_id
        ORDER BY n.article_id
        """,
        binary=True,
    ).fetchall()
    return _build_story_articles(rows)


def list_story_articles_after(conn: Connection, vector_number: int) -> list[StoryArticle]:
    """Lists the articles whose vectors were stored after `vector_number`."""
    query = t"""
        SELECT article_id, story_id, reprint, is_development, centrality, fingerprint, language, vector, a.*
        FROM analyses n, LATERAL (
            SELECT published, feed_id, scope, partial, kind FROM articles WHERE id = n.article_id LIMIT 1
        ) AS a
        WHERE n.vector_number > {vector_number} ORDER BY n.vector_number
    """
    return _build_story_articles(conn.execute(query, binary=True).fetchall())


def _build_story_articles(rows: Sequence[Any]) -> list[StoryArticle]:
    return [
        StoryArticle(
            id=row.article_id,
            fingerprint=_unpack_fingerprint(row.fingerprint, row.language, vector),
            published=row.published,
            source=row.feed_id,
            scope=row.scope,
            partial=row.partial,
            story_id=row.story_id,
            reprint=row.reprint,
            is_development=row.is_development,
            centrality=row.centrality,
            kind=row.kind,
        )
        for row, vector in zip(rows, unpack_vectors(row.vector for row in rows), strict=True)
    ]


def reserve_story_ids(conn: Connection, count: int) -> list[int]:
    query = t"SELECT nextval(pg_get_serial_sequence('stories', 'id')) FROM generate_series(1, {count})"
    return fetch_column(conn, query)


def store_story_keys(conn: Connection, articles: Sequence[StoryArticle]) -> None:
    """Replaces the story keys of `articles` with those of their current keywords."""
    key_pairs = [(article, key) for article in articles for key in compute_story_keys(article)]
    conn.execute(
        t"""
        WITH old AS (DELETE FROM story_keys WHERE article_id = ANY({[article.id for article in articles]:b}::bigint[]))
        INSERT INTO story_keys (key, published, story_id, article_id)
        SELECT * FROM unnest(
            {[key for _, key in key_pairs]:b}::bigint[],
            {[article.published for article, _ in key_pairs]:b}::timestamptz[],
            {[article.story_id for article, _ in key_pairs]:b}::bigint[],
            {[article.id for article, _ in key_pairs]:b}::bigint[]
        )
        """
    )


def update_story_roles(conn: Connection, articles: Sequence[StoryArticle]) -> None:
    """Stores each article's role in its story: `centrality`, `reprint` and `is_development`."""
    if not articles:
        return
    conn.execute(
        t"""
        UPDATE analyses SET centrality = new.centrality, reprint = new.reprint, is_development = new.is_development
        FROM (SELECT {[article.id for article in articles]:b}::bigint[] AS ids) AS input, unnest(
            input.ids,
            {[float(article.centrality) for article in articles]}::real[],
            {[article.reprint for article in articles]}::bool[],
            {[article.is_development for article in articles]}::bool[]
        ) AS new (id, centrality, reprint, is_development)
        WHERE article_id = ANY(input.ids) AND article_id = new.id
        """
    )
