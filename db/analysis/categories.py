"""Stores categories, and the labels that operators assign through feeds and corrections."""

from itertools import batched
from typing import NamedTuple

from db.analysis.stories import lock_stories
from db.connection import Connection, fetch_column, fetch_records
from db.queue.jobs import JobType, Priority, enqueue_jobs

RELABEL_BATCH_SIZE = 1000


def list_category_names(conn: Connection) -> list[str]:
    return fetch_column(conn, "SELECT name FROM categories ORDER BY name")


def load_category_display_names(conn: Connection) -> dict[str, str]:
    """Maps each category's lowercase name to its display name."""
    return dict(conn.execute("SELECT name, coalesce(display_name, name) FROM categories ORDER BY name").fetchall())


def upsert_category(conn: Connection, name: str, display_name: str | None) -> None:
    query = t"""
        INSERT INTO categories AS c (name, display_name) VALUES ({name}, {display_name})
        ON CONFLICT (name) DO UPDATE SET display_name = coalesce(excluded.display_name, c.display_name)
    """
    with conn.transaction():
        conn.execute(query)
        enqueue_category_refit(conn)


def delete_category(conn: Connection, name: str) -> None:
    """Deletes a category with its labels and corrections, and enqueues the articles predicted as it for analysis."""
    with conn.transaction():
        conn.execute(t"UPDATE feeds SET category = NULL WHERE category = {name}")
        predicted_ids = fetch_column(conn, t"SELECT article_id FROM analyses WHERE predicted_category = {name}")
        enqueue_jobs(conn, JobType.ANALYSE, predicted_ids, priority=Priority.REPROCESS)
        lock_stories(conn)
        conn.execute(t"DELETE FROM categories WHERE name = {name}")
        conn.execute(
            t"""
            UPDATE analyses SET predicted_category = nullif(predicted_category, {name}),
                is_labelled = is_labelled AND category <> {name},
                category = coalesce(nullif(category, {name}), nullif(predicted_category, {name}))
            WHERE {name} IN (category, predicted_category)
            """
        )
        enqueue_category_refit(conn)


def record_category_correction(conn: Connection, article_id: int, category: str) -> None:
    """Permanently sets an article's category, with immediate effect, and enqueues a refit."""
    with conn.transaction():
        lock_stories(conn)
        query = t"""
            INSERT INTO corrections (article_id, category) SELECT id, {category} FROM articles WHERE id = {article_id}
            ON CONFLICT (article_id) DO UPDATE SET category = excluded.category, corrected_at = now()
        """
        conn.execute(query)
        apply_category_labels(conn, [article_id])
        enqueue_category_refit(conn)


def enqueue_category_refit(conn: Connection) -> None:
    """Enqueues retraining of the category model. Call it after a label changes."""
    enqueue_jobs(conn, JobType.REFIT)


def apply_category_labels(conn: Connection, article_ids: list[int]) -> None:
    """Sets each article's category to its label, or else its prediction. The caller must hold `lock_stories`."""
    conn.execute(
        t"""
        -- Binds the array once. The planner inlines it at both uses.
        WITH input AS NOT MATERIALIZED (SELECT {article_ids}::bigint[] AS ids)
        UPDATE analyses n SET category = coalesce(l.category, n.predicted_category),
            is_labelled = l.category IS NOT NULL
        FROM input, unnest(input.ids) AS requested (article_id)
        LEFT JOIN (SELECT labels.* FROM labels, input WHERE article_id = ANY(input.ids)) AS l USING (article_id)
        WHERE n.article_id = requested.article_id
        """
    )


def apply_changed_category_labels(conn: Connection) -> None:
    """Updates the analyses whose label has changed, in batches so that new articles do not wait for the lock."""
    stale_ids = fetch_column(
        conn,
        """
        SELECT article_id FROM (SELECT article_id, category FROM analyses WHERE is_labelled) AS applied
        FULL JOIN labels l USING (article_id) WHERE l.category IS DISTINCT FROM applied.category
        """,
    )
    for batch in batched(stale_ids, RELABEL_BATCH_SIZE, strict=False):
        with conn.transaction():
            lock_stories(conn)
            apply_category_labels(conn, list(batch))


class CategoryUsage(NamedTuple):
    name: str
    article_count: int
    feed_count: int  # feeds labelled with the category
    correction_count: int


def list_category_usage(conn: Connection) -> list[CategoryUsage]:
    query = """
        SELECT name, coalesce(article_count, 0) AS article_count,
            (SELECT count(*) FROM feeds WHERE category = c.name) AS feed_count,
            (SELECT count(*) FROM corrections WHERE category = c.name) AS correction_count
        FROM categories c
        LEFT JOIN (
            SELECT category AS name, count(*) AS article_count FROM analyses GROUP BY category
        ) AS category_counts USING (name)
        ORDER BY name
    """
    return fetch_records(conn, CategoryUsage, query)
