"""Resolves the ids of merged articles to their survivors."""

from collections.abc import Iterable
from string.templatelib import Template

from db.connection import Connection


def resolve_article_ids(conn: Connection, article_ids: Iterable[int]) -> dict[int, int]:
    """Maps each of `article_ids` to the article that it was merged into, or to itself."""
    if not (requested_ids := list(article_ids)):
        return {}
    redirects = conn.execute(t"SELECT id, article_id FROM merged_articles WHERE id = ANY({requested_ids:b}::bigint[])")
    return {article_id: article_id for article_id in requested_ids} | dict(redirects.fetchall())


def resolve_article_id(conn: Connection, article_id: int) -> int:
    return resolve_article_ids(conn, [article_id])[article_id]


def build_resolved_id(article_id: int) -> Template:
    """Builds the SQL expression for `resolve_article_id`, which saves a round trip."""
    return t"coalesce((SELECT article_id FROM merged_articles WHERE id = {article_id}), {article_id}::bigint)"
