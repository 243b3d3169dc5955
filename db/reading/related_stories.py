"""Finds stories that share a story's keywords, at a cost that is independent of the archive's size."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from db.connection import Connection, fetch_column, fetch_records

MAX_LOOKUP_KEYS = 16  # the keys that occur in the most articles of the story
MAX_ARTICLES_PER_KEY = 400
MIN_SHARED_KEYS = 2
MAX_RELATED_STORY_CANDIDATES = 24


class ArticleKeywords(NamedTuple):
    """An article's keyword weights, by stem."""

    article_id: int
    keywords: dict[str, float]
    keyword_spellings: dict[str, str]  # by stem, its spelling in the article


def list_related_story_ids(conn: Connection, article_ids: Sequence[int], since: datetime, until: datetime) -> list[int]:
    """Lists the stories between `since` and `until` that share the most keys with `article_ids`.

    The caller must check visibility.
    """
    query = t"""
        SELECT story_id
        FROM (
            SELECT key FROM story_keys WHERE article_id = ANY({list(article_ids):b}::bigint[])
            GROUP BY key ORDER BY count(*) DESC, key LIMIT {MAX_LOOKUP_KEYS}
        ) AS story_key, LATERAL (
            SELECT story_id FROM story_keys k WHERE k.key = story_key.key AND published BETWEEN {since} AND {until}
            ORDER BY published DESC LIMIT {MAX_ARTICLES_PER_KEY}
        ) AS related
        GROUP BY story_id HAVING count(DISTINCT key) >= {MIN_SHARED_KEYS}
        ORDER BY count(DISTINCT key) DESC, count(*) DESC, story_id DESC LIMIT {MAX_RELATED_STORY_CANDIDATES}
    """
    return fetch_column(conn, query)


def load_article_keywords(conn: Connection, article_ids: Sequence[int]) -> dict[int, ArticleKeywords]:
    query = t"""
        SELECT article_id, keywords, keyword_spellings FROM analyses
        WHERE article_id = ANY({list(article_ids):b}::bigint[])
    """
    return {row.article_id: row for row in fetch_records(conn, ArticleKeywords, query)}
