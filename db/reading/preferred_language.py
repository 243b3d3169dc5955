"""Infers the language in which a reader prefers to read a story."""

from db.connection import Connection, fetch_scalar

REACTION_VOTE_WEIGHT = 3  # a followed feed's vote has weight 1
MAX_SAMPLED_FEEDS = 100


def find_preferred_language(conn: Connection, user_id: int) -> str | None:
    """Returns the language, among those the reader allows, of most of their reactions and followed feeds."""
    query = t"""
        WITH votes AS (
            SELECT article_id, {REACTION_VOTE_WEIGHT} AS weight FROM profile_signals
            WHERE user_id = {user_id} AND reaction_type <> 'less'
            UNION ALL
            SELECT (SELECT article_id FROM items WHERE feed_id = f.feed_id AND published IS NOT NULL
                    ORDER BY published DESC LIMIT 1), 1
            FROM (SELECT feed_id FROM followed_feeds({user_id}) ORDER BY feed_id LIMIT {MAX_SAMPLED_FEEDS}) AS f
        )
        SELECT language
        FROM votes v, LATERAL (SELECT language FROM analyses WHERE article_id = v.article_id LIMIT 1) AS n, readers r
        WHERE r.user_id = {user_id} AND (r.languages = '{{}}' OR language = ANY(r.languages))
        GROUP BY language ORDER BY sum(weight) DESC, language LIMIT 1
    """
    language: str | None = fetch_scalar(conn, query)
    return language
