"""Locks, merges and resolves stories. A story is the set of articles about one event."""

from collections.abc import Iterable, Mapping

from db.connection import Connection


def lock_stories(conn: Connection) -> None:
    """Takes the stories lock until the transaction ends. Take it before writing to `analyses` or `stories`."""
    conn.execute("SELECT pg_advisory_xact_lock(hashtext('daybrief stories'))")


def delete_empty_stories(conn: Connection, story_ids: Iterable[int]) -> None:
    """Deletes those of `story_ids` that have no articles. The caller must hold `lock_stories`."""
    conn.execute(
        t"""
        DELETE FROM stories s
        WHERE id = ANY({list(story_ids)}) AND NOT EXISTS (SELECT FROM analyses WHERE story_id = s.id)
        """
    )


def merge_stories(conn: Connection, target_ids_by_source_id: Mapping[int, int]) -> None:
    """Moves each source story's articles to its target, and redirects its id. The caller must hold `lock_stories`."""
    for source_id, target_id in target_ids_by_source_id.items():
        conn.execute(
            t"""
            WITH moved AS (UPDATE analyses SET story_id = {target_id} WHERE story_id = {source_id} RETURNING article_id)
            UPDATE story_keys SET story_id = {target_id} WHERE article_id = ANY(ARRAY(SELECT article_id FROM moved))
            """
        )
        conn.execute(t"UPDATE merged_stories SET story_id = {target_id} WHERE story_id = {source_id}")
        conn.execute(
            t"""
            WITH deleted AS (DELETE FROM stories WHERE id = {source_id} RETURNING id)
            INSERT INTO merged_stories (id, story_id) SELECT id, {target_id} FROM deleted
            """
        )


def load_story_ids_by_article(conn: Connection, article_ids: Iterable[int]) -> dict[int, int]:
    query = t"SELECT article_id, story_id FROM analyses WHERE article_id = ANY({list(article_ids):b}::bigint[])"
    return dict(conn.execute(query).fetchall())


def resolve_story_ids(conn: Connection, story_ids: Iterable[int]) -> dict[int, int]:
    """Maps each of `story_ids` to the story that it was merged into, or to itself."""
    requested_ids = list(story_ids)
    redirects = conn.execute(t"SELECT id, story_id FROM merged_stories WHERE id = ANY({requested_ids:b}::bigint[])")
    return {story_id: story_id for story_id in requested_ids} | dict(redirects.fetchall())


def load_merged_story_ids(conn: Connection, story_ids: Iterable[int]) -> dict[int, int]:
    """Maps the id of each story that was merged into one of `story_ids` to its target's id."""
    query = t"SELECT id, story_id FROM merged_stories WHERE story_id = ANY({list(story_ids):b}::bigint[])"
    return dict(conn.execute(query).fetchall())
