"""Stores profile signals: copies of reactions that outlive their articles, from which a profile is built."""

from datetime import datetime
from typing import NamedTuple

from db.connection import Connection, fetch_records

MAX_PROFILE_SIGNALS = 100  # per user, applied separately to "open" and to explicit reactions
MAX_KEYWORDS_PER_SIGNAL = 10


class ProfileSignal(NamedTuple):
    """A reaction, with a copy of its article's features."""

    article_id: int
    reaction_type: str
    created_at: datetime
    story_id: int
    title: str
    category: str | None
    vector: bytes | None
    keywords: dict[str, float]
    keyword_spellings: dict[str, str]


def list_profile_signals(conn: Connection, user_id: int) -> list[ProfileSignal]:
    """Lists signals newest first, except those from feeds that have become another user's private feeds."""
    query = t"""
        SELECT article_id, reaction_type, created_at, story_id, title, category, vector, keywords, keyword_spellings
        FROM profile_signals s WHERE user_id = {user_id}
            AND NOT EXISTS (SELECT FROM hidden_feeds({user_id}) h WHERE h.feed_id = s.feed_id)
        ORDER BY created_at DESC
    """
    return fetch_records(conn, ProfileSignal, query)


def delete_signals_by_term(conn: Connection, user_id: int, stem: str) -> None:
    """Deletes every signal that has `stem` as a keyword, which also removes its vector from the profile."""
    conn.execute(t"DELETE FROM profile_signals WHERE user_id = {user_id} AND keywords::jsonb ? {stem}")


def delete_signals_by_category(conn: Connection, user_id: int, category: str) -> None:
    conn.execute(t"DELETE FROM profile_signals WHERE user_id = {user_id} AND category = {category}")


def delete_profile_signals(conn: Connection, user_id: int) -> None:
    """Deletes all of a user's signals. Stars, read marks and explicit interests are kept."""
    conn.execute(t"DELETE FROM profile_signals WHERE user_id = {user_id}")


def insert_profile_signal(conn: Connection, user_id: int, article_id: int, reaction_type: str, now: datetime) -> None:
    """Copies an article's features into a signal, and deletes the oldest signals beyond `MAX_PROFILE_SIGNALS`."""
    conn.execute(t"""
        INSERT INTO profile_signals (
            user_id, article_id, reaction_type, created_at, story_id, title, feed_id, category, vector, keywords,
            keyword_spellings
        )
        SELECT {user_id}, a.id, {reaction_type}, {now}, n.story_id, a.title, a.feed_id, n.category, n.vector,
            coalesce(top_keywords.keywords, '{{}}'), coalesce(top_keywords.keyword_spellings, '{{}}')
        FROM articles a JOIN analyses n ON n.article_id = a.id, LATERAL (
            SELECT json_object_agg(key, round(value::numeric, 3)) AS keywords,
                json_object_agg(key, coalesce(n.keyword_spellings ->> key, key)) AS keyword_spellings
            FROM (
                SELECT * FROM jsonb_each(n.keywords) ORDER BY value DESC, key LIMIT {MAX_KEYWORDS_PER_SIGNAL}
            ) AS keyword
        ) AS top_keywords
        WHERE a.id = {article_id} ON CONFLICT DO NOTHING
    """)
    conn.execute(t"""
        DELETE FROM profile_signals WHERE user_id = {user_id} AND (article_id, reaction_type) IN (
            SELECT article_id, reaction_type FROM profile_signals
            WHERE user_id = {user_id} AND (reaction_type = 'open') = ({reaction_type} = 'open')
            ORDER BY created_at DESC OFFSET {MAX_PROFILE_SIGNALS}
        )
    """)


def insert_pending_star_signals(conn: Connection, user_id: int, article_ids: list[int]) -> None:
    """Records imported stars, so that each becomes a signal as soon as its article is analysed."""
    query = t"""
        INSERT INTO pending_signals (user_id, article_id) SELECT {user_id}, unnest({article_ids}::bigint[])
        ON CONFLICT DO NOTHING
    """
    conn.execute(query)
    apply_pending_star_signals(conn, article_ids)


def apply_pending_star_signals(conn: Connection, article_ids: list[int]) -> None:
    """Converts the pending stars of analysed `article_ids` to signals, if they are among their user's newest stars."""
    query = t"""
        WITH due AS (
            DELETE FROM pending_signals s USING analyses n
            WHERE s.article_id = ANY({article_ids}::bigint[]) AND n.article_id = s.article_id RETURNING s.*
        )
        SELECT user_id, article_id, now() FROM due WHERE article_id IN (
            SELECT article_id FROM reactions WHERE user_id = due.user_id AND reaction_type = 'star'
            ORDER BY created_at DESC, article_id DESC LIMIT {MAX_PROFILE_SIGNALS}
        )
    """
    for user_id, article_id, now in conn.execute(query).fetchall():
        insert_profile_signal(conn, user_id, article_id, "star", now)
