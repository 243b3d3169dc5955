"""Stores the ir tier's analyses of articles."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import batched
from typing import NamedTuple

from psycopg.types.json import Jsonb

from db.analysis.analysis_records import ANALYSIS_VERSION, Analysis, StoryArticle
from db.analysis.story_articles import pack_fingerprint, store_story_keys
from db.analysis.vectors import pack_vector
from db.connection import Connection, fetch_column, fetch_records
from db.item_kinds import ItemKind
from db.queue.jobs import JobType, Priority, enqueue_jobs
from db.text.document_records import Document

REPROCESS_BATCH_SIZE = 500  # keeps locks short on job rows that workers need


class ArticleMetadata(NamedTuple):
    """An article's stored fields other than its text."""

    id: int
    revision: int
    scope: int
    feed_id: int | None
    url: str | None
    tags: list[str]
    published: datetime
    partial: bool
    kind: ItemKind
    label: str | None
    story_id: int | None  # this field and the next two are None until the first analysis
    reprint: bool | None
    is_development: bool | None


class AnalysisResult(NamedTuple):
    metadata: ArticleMetadata
    document: Document
    analysis: Analysis
    article: StoryArticle
    keywords: dict[str, float]  # the keywords that reader profiles are built from


def load_article_metadata(conn: Connection, article_ids: Iterable[int]) -> dict[int, ArticleMetadata]:
    query = t"""
        SELECT a.id, a.revision, a.scope, a.feed_id, a.url, a.tags, a.published, a.partial, a.kind,
            (SELECT category FROM labels WHERE article_id = a.id) AS label, n.story_id, n.reprint, n.is_development
        FROM articles a LEFT JOIN analyses n ON n.article_id = a.id WHERE a.id = ANY({list(article_ids)}::bigint[])
    """
    records = fetch_records(conn, ArticleMetadata, query)
    return {metadata.id: metadata for metadata in records}


def store_analyses(conn: Connection, results: Sequence[AnalysisResult]) -> None:
    """Upserts analyses and creates any new stories. The caller must hold `lock_stories`."""
    query = """
        WITH new_story AS (
            INSERT INTO stories (id, scope) OVERRIDING SYSTEM VALUE VALUES (%(story_id)s, %(scope)s)
            ON CONFLICT DO NOTHING
        )
        INSERT INTO analyses (
            article_id, revision, version, language, word_count, category, predicted_category, is_labelled, story_id,
            centrality, reprint, is_development, vector, fingerprint, keywords, keyword_spellings, phrases, sentences,
            vector_number
        )
        SELECT %(id)s, %(revision)s, %(version)s, %(language)s, %(word_count)s,
            coalesce(%(label)s, predicted_category), predicted_category, %(label)s::text IS NOT NULL, %(story_id)s,
            %(centrality)s, %(reprint)s, %(is_development)s, %(vector)b, %(fingerprint)b, %(keywords)s,
            %(keyword_spellings)s, %(phrases)s, %(sentences)s, nextval('vector_numbers')
        FROM (
            SELECT min(name) AS predicted_category FROM categories WHERE name = %(predicted_category)s
        ) AS existing_category
        ON CONFLICT (article_id) DO UPDATE SET
            revision = excluded.revision, version = excluded.version, language = excluded.language,
            word_count = excluded.word_count, category = excluded.category,
            predicted_category = excluded.predicted_category, is_labelled = excluded.is_labelled,
            centrality = excluded.centrality, vector = excluded.vector, fingerprint = excluded.fingerprint,
            keywords = excluded.keywords, keyword_spellings = excluded.keyword_spellings,
            phrases = excluded.phrases, sentences = excluded.sentences,
            vector_number = CASE WHEN analyses.revision = excluded.revision
                THEN analyses.vector_number ELSE excluded.vector_number END,
            revised_at = CASE WHEN analyses.revision = excluded.revision THEN analyses.revised_at ELSE now() END
    """
    conn.cursor().executemany(query, map(_build_analysis_row, results))
    store_story_keys(conn, [result.article for result in results])


def _build_analysis_row(result: AnalysisResult) -> dict[str, object]:
    metadata, document, analysis, article, keywords = result
    spellings = {stem: document.stem_spellings[stem] for stem in keywords if stem in document.stem_spellings}
    return metadata._asdict() | {
        "version": ANALYSIS_VERSION,
        "language": document.language,
        "phrases": document.phrases,
        "predicted_category": analysis.category,
        "story_id": article.story_id,
        "reprint": article.reprint,
        "is_development": article.is_development,
        "centrality": float(article.centrality),
        "word_count": analysis.fingerprint.word_count,
        "vector": pack_vector(article.fingerprint.vector),
        "fingerprint": pack_fingerprint(article.fingerprint),
        "keywords": Jsonb(keywords),
        "keyword_spellings": Jsonb(spellings),
        "sentences": Jsonb(analysis.sentences),
    }


def enqueue_reprocessing(conn: Connection, published_since: datetime | None) -> int:
    """Enqueues articles for preprocessing and analysis, newest first at the lowest priority. Returns the count."""
    query = t"""
        SELECT id FROM articles
        WHERE text_source <> 'awaited' AND published >= coalesce({published_since}::timestamptz, '-infinity')
        ORDER BY published DESC
    """
    article_ids = fetch_column(conn, query)
    for batch in batched(article_ids, REPROCESS_BATCH_SIZE, strict=False):
        enqueue_jobs(conn, JobType.PREPROCESS, batch, priority=Priority.REPROCESS, version=ANALYSIS_VERSION)
    return len(article_ids)


def has_claimable_jobs(conn: Connection, *job_types: JobType) -> bool:
    """Returns whether any job of `job_types` is due and unleased."""
    type_names = [job_type.value for job_type in job_types]
    query = t"""
        SELECT 1 FROM jobs
        WHERE job_type = ANY({type_names}) AND lease_token IS NULL AND dead_lettered_at IS NULL AND not_before <= now()
        LIMIT 1
    """
    return bool(fetch_column(conn, query))


def list_article_ids_by_url(conn: Connection, url: str) -> list[int]:
    return fetch_column(conn, t"SELECT id FROM articles WHERE url = {url} ORDER BY id")
