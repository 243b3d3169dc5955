"""Reads every article for `daybrief export`."""

from collections.abc import Generator
from typing import Any

from psycopg.rows import dict_row

from db.analysis.summary_sentences import build_summary
from db.connection import Connection
from db.feeds.pictures import extract_picture_urls
from db.text.plain_text import resolve_article_text


def iter_exported_articles(conn: Connection) -> Generator[dict[str, Any]]:
    """Streams articles in id order from a server-side cursor. An unanalysed one has no summary, category or story.

    It omits personal feeds, the articles that only they list, and erased articles, which have no title.
    """
    with conn.transaction(), conn.cursor("export", row_factory=dict_row) as cursor:
        cursor.execute(
            """
            SELECT a.id, regexp_replace(f.url, '^(https?://)[^/?#]*@', '\\1') AS feed,
                a.url, a.title, a.author, a.published, a.text, a.html, a.partial,
                a.kind, a.discussion_url,
                n.language, n.sentences AS summary, n.category, n.story_id AS story
            FROM articles a LEFT JOIN analyses n ON n.article_id = a.id LEFT JOIN LATERAL (
                SELECT f.url FROM items i JOIN feeds s ON s.id = i.feed_id
                JOIN feeds f ON f.id = coalesce(s.parent_feed_id, s.id)
                WHERE i.article_id = a.id AND s.visibility <> 'personal' ORDER BY s.id <> a.feed_id, i.id LIMIT 1
            ) f ON true
            WHERE f.url IS NOT NULL OR a.feed_id IS NULL AND a.title <> ''
            ORDER BY a.id
            """
        )
        for row in cursor:
            html, summary = row.pop("html"), build_summary(row["summary"] or [])
            yield row | {
                "text": resolve_article_text(row["text"], html),
                "summary": summary,
                "pictures": extract_picture_urls(html),
            }
