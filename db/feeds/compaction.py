"""Compacts old articles by dropping data that only recent ones need, nearly half of an article's storage.

`daybrief reprocess` regenerates that data.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from db.analysis.stories import lock_stories
from db.connection import Connection, fetch_column
from db.text.plain_text import convert_html_to_text

MIN_COMPACTION_AGE = timedelta(days=14)
MIN_UNCOMPACTED_ARTICLES = 2000  # so that a small instance keeps enough documents for term statistics and categories


def list_compactable_article_ids(conn: Connection, now: datetime, limit: int) -> list[int]:
    """Lists the oldest uncompacted articles that have no preprocess, analyse or embed job."""
    query = t"""
        SELECT article_id FROM analyses n
        WHERE fingerprint IS NOT NULL AND analysed_at < {now - MIN_COMPACTION_AGE}
            AND analysed_at <= (
                SELECT analysed_at FROM analyses ORDER BY analysed_at DESC OFFSET {MIN_UNCOMPACTED_ARTICLES} LIMIT 1
            )
            AND NOT EXISTS (
                SELECT FROM jobs WHERE job_type IN ('words', 'analyse', 'embed') AND subject_id = n.article_id
            )
        ORDER BY analysed_at LIMIT {limit}
    """
    return fetch_column(conn, query)


def compact_articles(conn: Connection, article_ids: Sequence[int]) -> None:
    """Drops the articles' fingerprints, their documents except the tokens, and `text` if `html` reproduces it exactly.

    The caller must hold `lock_articles`.
    """
    if not article_ids:
        return
    rows = conn.execute(t"SELECT id, text, html FROM articles WHERE id = ANY({article_ids}::bigint[]) AND text <> ''")
    redundant_text_ids = [row.id for row in rows if row.text == convert_html_to_text(row.html)]
    conn.execute(t"UPDATE articles SET text = NULL WHERE id = ANY({redundant_text_ids}::bigint[])")
    lock_stories(conn)
    conn.execute(
        t"UPDATE documents SET stems = NULL, packed_document = NULL WHERE article_id = ANY({article_ids}::bigint[])"
    )
    conn.execute(
        t"UPDATE analyses SET fingerprint = NULL, vector_number = NULL WHERE article_id = ANY({article_ids}::bigint[])"
    )
