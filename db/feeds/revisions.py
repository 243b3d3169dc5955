"""Copies an article's content for its stars before it changes. Every caller must hold `lock_articles`."""

from collections.abc import Sequence

from db.analysis.summary_sentences import DEFAULT_SUMMARY_LENGTH
from db.connection import Connection, build_column_list, fetch_column

# The columns of `articles` that a revision preserves.
REVISION_FIELD_NAMES = (
    "title", "url", "author", "text", "html", "partial", "image_url", "enclosure_url", "enclosure_type",
    "discussion_url",
)  # fmt: skip
SUMMARY_JSONPATH = f"$[0 to {DEFAULT_SUMMARY_LENGTH - 1}]"

_REVISION_COLUMNS = build_column_list(REVISION_FIELD_NAMES)


def list_ids_starred_at_current_revision(conn: Connection, article_ids: Sequence[int]) -> list[int]:
    query = t"""
        SELECT DISTINCT article_id FROM reactions
        WHERE article_id = ANY({article_ids}::bigint[]) AND reaction_type = 'star' AND revision_id IS NULL
    """
    return fetch_column(conn, query)


def preserve_starred_revision(conn: Connection, article_id: int) -> None:
    """Copies the article's current content into one revision for its stars that have none yet."""
    star_condition = t"article_id = {article_id} AND reaction_type = 'star' AND revision_id IS NULL"
    conn.execute(t"""
        WITH revision AS (
            INSERT INTO article_revisions ({_REVISION_COLUMNS:q}, word_count, sentences)
            SELECT {build_column_list(REVISION_FIELD_NAMES, "a"):q}, coalesce(n.word_count, 0),
                coalesce(jsonb_path_query_array(n.sentences, {SUMMARY_JSONPATH:l}), '[]')
            FROM articles a LEFT JOIN analyses n ON n.article_id = a.id AND n.revision = a.revision
            WHERE a.id = {article_id} AND EXISTS (SELECT FROM reactions WHERE {star_condition:q})
            RETURNING id
        )
        UPDATE reactions SET revision_id = revision.id FROM revision WHERE {star_condition:q}
    """)


def restore_revision(conn: Connection, article_id: int, revision_id: int) -> None:
    """Replaces the article's content by that of `revision_id`, and keeps what each of its stars shows."""
    preserve_starred_revision(conn, article_id)
    conn.execute(t"""
        UPDATE articles SET revision = revision + 1,
            ({_REVISION_COLUMNS:q}) = (SELECT {_REVISION_COLUMNS:q} FROM article_revisions WHERE id = {revision_id})
        WHERE id = {article_id}
    """)


def delete_unused_revisions(conn: Connection) -> None:
    conn.execute("DELETE FROM article_revisions v WHERE NOT EXISTS (SELECT FROM reactions WHERE revision_id = v.id)")
