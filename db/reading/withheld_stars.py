"""Loads the stars whose source has become another user's private source. Only their headlines remain visible."""

from datetime import datetime
from typing import NamedTuple

from db.connection import Connection, fetch_records
from db.feeds.merged_articles import resolve_article_ids
from db.reading.visible_articles import build_visibility_condition


class WithheldStar(NamedTuple):
    article_id: int
    title: str  # as it was starred
    source_name: str | None
    published: datetime
    starred_at: datetime


def list_withheld_stars(conn: Connection, viewer_id: int, article_ids: list[int] | None = None) -> list[WithheldStar]:
    """Lists the viewer's stars on articles that are hidden from them, newest first.

    `article_ids`, unless None, limits the articles considered.
    """
    current_ids = None if article_ids is None else list(resolve_article_ids(conn, article_ids).values())
    query = t"""
        SELECT a.id AS article_id, coalesce(v.title, a.title) AS title, r.source_name, a.published,
            r.created_at AS starred_at
        FROM reactions r JOIN articles a ON a.id = r.article_id LEFT JOIN article_revisions v ON v.id = r.revision_id
        WHERE r.user_id = {viewer_id} AND r.reaction_type = 'star' AND a.scope <> 0
            AND ({current_ids}::bigint[] IS NULL OR a.id = ANY({current_ids}))
            AND {build_visibility_condition("a", viewer_id):q} IS NOT TRUE
        ORDER BY r.created_at DESC, a.id DESC
    """
    return fetch_records(conn, WithheldStar, query, prepare=False)
