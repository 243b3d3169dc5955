"""Stores readers' reactions to articles: read, open, star, more and less. The id of a merged article is accepted."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from string.templatelib import Template
from typing import Any, Literal

from db.analysis.stories import resolve_story_ids
from db.connection import Connection, fetch_column, fetch_scalar
from db.feeds.merged_articles import build_resolved_id, resolve_article_id, resolve_article_ids
from db.feeds.pictures import enqueue_picture_fetches
from db.queue.jobs import Priority
from db.reading.profile_signals import insert_profile_signal
from db.reading.visible_articles import build_display_feed_query, build_visibility_condition

ReactionType = Literal["read", "open", "star", "more", "less"]

OPPOSITE_REACTIONS: dict[ReactionType, ReactionType] = {"more": "less", "less": "more"}


def record_reaction(
    conn: Connection, user_id: int, article_id: int, reaction_type: ReactionType, now: datetime
) -> bool:
    """Stores a reaction. Returns False if the article is not visible to `user_id`.

    "open" also records "read". "more" and "less" replace each other.
    """
    lock_query = t"""
        SELECT id FROM articles a
        WHERE id = {build_resolved_id(article_id):q} AND {build_visibility_condition("a", user_id):q} FOR KEY SHARE
    """
    reaction_types = [reaction_type, "read"] if reaction_type == "open" else [reaction_type]
    with conn.transaction():
        # The second attempt finds the survivor, if the first waited for a merge that deleted the article.
        if not (article_id := fetch_scalar(conn, lock_query) or fetch_scalar(conn, lock_query)):
            return False
        source_name = build_source_name_query("a", user_id) if reaction_type == "star" else t"NULL"
        insert_query = t"""
            INSERT INTO reactions (user_id, article_id, reaction_type, created_at, source_name)
            SELECT {user_id}, id, unnest({reaction_types}::text[]), {now}, {source_name:q}
            FROM articles a WHERE id = {article_id} ON CONFLICT DO NOTHING RETURNING reaction_type
        """
        if reaction_type in OPPOSITE_REACTIONS:
            delete_reaction(conn, user_id, article_id, OPPOSITE_REACTIONS[reaction_type])
        inserted_types = fetch_column(conn, insert_query)
        if reaction_type != "read" and reaction_type in inserted_types:
            insert_profile_signal(conn, user_id, article_id, reaction_type, now)
        if "star" in inserted_types:
            enqueue_picture_fetches(conn, article_id, Priority.NORMAL)
    return True


def build_source_name_query(article_alias: str, user_id: int) -> Template:
    """Builds a scalar subquery for the source name that a new star records."""
    return t"(SELECT source_name FROM ({build_display_feed_query(article_alias, user_id):q}) f)"


def delete_reaction(conn: Connection, user_id: int, article_id: int, reaction_type: ReactionType) -> None:
    """Deletes a reaction and its profile signal. Deleting "read" marks the article unread."""
    if reaction_type == "read":
        mark_articles_unread(conn, user_id, [article_id])
        return
    article_id = resolve_article_id(conn, article_id)
    query = t"""
        WITH deleted_signal AS (
            DELETE FROM profile_signals
            WHERE (user_id, article_id, reaction_type) = ({user_id}, {article_id}, {reaction_type})
        )
        DELETE FROM reactions WHERE (user_id, article_id, reaction_type) = ({user_id}, {article_id}, {reaction_type})
    """
    conn.execute(query)


def mark_articles_read(conn: Connection, user_id: int, article_ids: Iterable[int], now: datetime) -> list[int]:
    """Marks visible articles read, without a profile signal. Returns the ids that had no read mark."""
    current_ids = list(resolve_article_ids(conn, article_ids).values())
    query = t"""
        INSERT INTO reactions (user_id, article_id, reaction_type, created_at)
        SELECT {user_id}, id, 'read', {now} FROM articles a
        WHERE id = ANY({current_ids}::bigint[]) AND {build_visibility_condition("a", user_id):q}
        ORDER BY id FOR KEY SHARE
        ON CONFLICT DO NOTHING RETURNING article_id
    """
    return fetch_column(conn, query)


def mark_articles_unread(conn: Connection, user_id: int, article_ids: Iterable[int]) -> None:
    """Marks articles unread. They stay unread, even beyond `MAX_UNREAD_AGE`, until they are marked read."""
    ids = list(resolve_article_ids(conn, article_ids).values())
    query = t"""
        DELETE FROM reactions WHERE user_id = {user_id} AND reaction_type = 'read' AND article_id = ANY({ids}::bigint[])
    """
    with conn.transaction():
        pin_articles_unread(conn, user_id, ids)
        conn.execute(query)


def pin_articles_unread(conn: Connection, user_id: int, article_ids: list[int]) -> None:
    """Exempts articles from counting as read when they are older than `MAX_UNREAD_AGE`."""
    query = t"""
        INSERT INTO unread_overrides (user_id, article_id) SELECT {user_id}, id FROM articles a
        WHERE id = ANY({article_ids}::bigint[]) AND {build_visibility_condition("a", user_id):q}
        ORDER BY id FOR KEY SHARE ON CONFLICT DO NOTHING
    """
    conn.execute(query)


def delete_read_marks(conn: Connection, user_id: int, marked_at: datetime) -> int:
    """Deletes the read marks created at exactly `marked_at`, to undo one bulk action. Returns the row count."""
    query = t"DELETE FROM reactions WHERE user_id = {user_id} AND reaction_type = 'read' AND created_at = {marked_at}"
    return conn.execute(query).rowcount


def load_story_reactions(
    conn: Connection, user_id: int, story_ids: Iterable[int]
) -> dict[int, dict[ReactionType, list[int]]]:
    """Loads article ids by story id and reaction type. A story is read or starred when any of its articles is."""
    current_ids_by_requested_id = resolve_story_ids(conn, story_ids)
    query = t"""
        SELECT n.story_id, r.reaction_type, array_agg(a.id) AS article_ids
        FROM analyses n JOIN articles a ON a.id = n.article_id JOIN reactions r ON r.article_id = a.id
        WHERE n.story_id = ANY({list(current_ids_by_requested_id.values())}::bigint[]) AND r.user_id = {user_id}
            AND {build_visibility_condition("a", user_id):q}
        GROUP BY 1, 2
    """
    reactions_by_story: dict[int, dict[ReactionType, list[int]]] = defaultdict(dict)
    for row in conn.execute(query):
        reactions_by_story[row.story_id][row.reaction_type] = row.article_ids
    return defaultdict(
        dict,
        {
            requested_id: reactions_by_story[current_id]
            for requested_id, current_id in current_ids_by_requested_id.items()
            if current_id in reactions_by_story
        },
    )


def export_reactions(conn: Connection, user_id: int) -> list[dict[str, Any]]:
    """Lists a user's reactions. A star on an article that is now hidden has only its starred title."""
    query = t"""
        SELECT r.reaction_type, r.created_at, coalesce(v.title, a.title) AS title,
            CASE WHEN NOT is_visible THEN NULL WHEN v.id IS NULL THEN a.url ELSE v.url END AS url
        FROM reactions r JOIN articles a ON a.id = r.article_id LEFT JOIN article_revisions v ON v.id = r.revision_id,
            LATERAL (SELECT {build_visibility_condition("a", user_id):q} IS TRUE AS is_visible) visibility
        WHERE r.user_id = {user_id} AND (is_visible OR r.reaction_type = 'star') ORDER BY r.created_at
    """
    rows = conn.execute(query)
    return [{"kind": row.reaction_type, "made_at": row.created_at, "title": row.title, "url": row.url} for row in rows]
