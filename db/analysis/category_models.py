"""Selects training examples for the category model, and stores the trained model."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from db.connection import Connection, fetch_column, fetch_records, fetch_scalar
from db.queue.jobs import JobType, enqueue_jobs

MAX_LABELLED_EXAMPLES = 4000
MAX_EXAMPLES_PER_CATEGORY = 1000
MAX_UNLABELLED_EXAMPLES = 1500
# Growth in labelled examples below this fraction changes the model little, so the refit waits for REFIT_DELAY.
REFIT_GROWTH_THRESHOLD = 0.05
REFIT_DELAY = timedelta(hours=1)


class CategoryModelState(NamedTuple):
    category_names: tuple[str, ...]
    version: int | None
    trained_at: datetime | None
    example_count: int | None


def load_category_model_state(conn: Connection) -> CategoryModelState:
    """Loads the category names and the newest model's metadata, which is None if there is no model."""
    category_names, *model_fields = conn.execute(
        """
        SELECT category_names, version, trained_at, example_count
        FROM (SELECT array_agg(name ORDER BY name) AS category_names FROM categories) c
        LEFT JOIN (SELECT * FROM category_models ORDER BY version DESC LIMIT 1) AS newest ON true
        """
    ).fetchall()[0]
    return CategoryModelState(tuple(category_names), *model_fields)


def load_category_model_data(conn: Connection) -> bytes | None:
    row = conn.execute("SELECT data FROM category_models ORDER BY version DESC LIMIT 1", binary=True).fetchone()
    return row.data if row else None


def store_category_model(conn: Connection, data: bytes | None, example_count: int, created_at: datetime) -> None:
    conn.execute("DELETE FROM category_models")
    conn.execute(
        t"""
        INSERT INTO category_models (data, example_count, trained_at)
        VALUES ({data:b}, {example_count}, {created_at})
        """
    )


def load_training_labels(conn: Connection) -> dict[int, str]:
    """Loads the training labels by article id, excluding private articles.

    Corrections come first. Then each category takes articles from its feeds round-robin, newest first.
    """
    rows = conn.execute(
        t"""
        WITH by_feed AS (
            SELECT article_id, l.category, l.feed_id IS NULL AS is_corrected,
                row_number() OVER (PARTITION BY l.category, l.feed_id ORDER BY article_id DESC) AS feed_rank
            FROM labels l JOIN analyses USING (article_id) JOIN articles a ON a.id = article_id
            WHERE a.scope = 0
        ), by_category AS (
            SELECT *, row_number() OVER (
                PARTITION BY category ORDER BY is_corrected DESC, feed_rank, article_id DESC
            ) AS category_rank
            FROM by_feed
        )
        SELECT * FROM by_category WHERE category_rank <= {MAX_EXAMPLES_PER_CATEGORY}
        ORDER BY is_corrected DESC, category_rank, category LIMIT {MAX_LABELLED_EXAMPLES}
        """
    )
    return {row.article_id: row.category for row in rows}


def list_unlabelled_article_ids(conn: Connection) -> list[int]:
    """Lists the most recently analysed non-private articles that have no label."""
    return fetch_column(
        conn,
        t"""
        SELECT article_id FROM analyses n JOIN articles a ON a.id = n.article_id
        WHERE a.scope = 0 AND NOT n.is_labelled ORDER BY n.analysed_at DESC LIMIT {MAX_UNLABELLED_EXAMPLES}
        """,
    )


class CompactedArticleFeatures(NamedTuple):
    """The training features that remain after an article is compacted."""

    article_id: int
    language: str
    keywords: dict[str, float]
    vector: bytes | None


def load_compacted_article_features(conn: Connection, article_ids: Iterable[int]) -> list[CompactedArticleFeatures]:
    query = t"""
        SELECT article_id, language, keywords, vector FROM analyses
        WHERE article_id = ANY({list(article_ids)}::bigint[]) ORDER BY 1
    """
    return fetch_records(conn, CompactedArticleFeatures, query)


def schedule_refit_for_new_examples(conn: Connection, model_state: CategoryModelState, now: datetime) -> None:
    """Enqueues a refit: immediately if the examples grew by `REFIT_GROWTH_THRESHOLD`, else after `REFIT_DELAY`."""
    min_new_count = int((model_state.example_count or 0) * REFIT_GROWTH_THRESHOLD) + 1
    query = t"""
        SELECT count(*) FROM (
            SELECT FROM analyses WHERE is_labelled AND analysed_at > {model_state.trained_at} LIMIT {min_new_count}
        ) AS new
    """
    is_due = model_state.trained_at is None or fetch_scalar(conn, query) >= min_new_count
    enqueue_jobs(conn, JobType.REFIT, not_before=None if is_due else now + REFIT_DELAY)
