"""A temporary Daybrief instance whose tiers run in the current process."""

from collections.abc import Iterator
from contextlib import contextmanager

import crawler.tier
import ir.tier
import preprocess.tier
import presentation.tier
from daybrief.services.home import Home
from db.connection import Connection, fetch_scalar, open_connection
from db.migrate import migrate_database
from db.queue.heartbeats import WorkerIdentity
from db.queue.jobs import JobType, enqueue_jobs
from db.queue.worker_session import WorkerSession
from tests.support.processes import create_shared_directory
from training.datasets import DatasetRow

TIER_MODULES = {
    "crawler": crawler.tier,
    "preprocess": preprocess.tier,
    "ir": ir.tier,
    "presentation": presentation.tier,
}


@contextmanager
def create_temporary_database() -> Iterator[Connection]:
    with (
        create_shared_directory() as directory,
        Home(directory).acquire_services() as home,
        open_connection(home.postgres.url) as conn,
    ):
        migrate_database(conn)
        yield conn


def create_test_feeds(conn: Connection, feed_count: int) -> list[int]:
    query = "INSERT INTO feeds (url, host, title) VALUES (%s, %s, %s) RETURNING id"
    return [
        fetch_scalar(conn, query, [f"https://{index}.invalid/feed", f"{index}.invalid", f"Outlet {index}"])
        for index in range(feed_count)
    ]


def create_queued_article(conn: Connection, feed_id: int, article: DatasetRow) -> int:
    article_id: int = fetch_scalar(
        conn,
        """
        WITH article AS (
            INSERT INTO articles (feed_id, title, text, published) VALUES (%s, %s, %s, now()) RETURNING feed_id, id
        )
        INSERT INTO items (feed_id, article_id) SELECT * FROM article RETURNING article_id
        """,
        [feed_id, article["title"], article["text"]],
    )
    enqueue_jobs(conn, JobType.PREPROCESS, [article_id])
    return article_id


def run_tiers(conn: Connection, *tiers: str) -> None:
    for tier in tiers:
        TIER_MODULES[tier].run_jobs(WorkerSession(conn, WorkerIdentity(f"{tier}-benchmark", tier), lease_seconds=3600))
    if error := fetch_scalar(conn, "SELECT error FROM jobs WHERE error IS NOT NULL"):
        raise RuntimeError(f"A job failed while running tiers {tiers}: {error}")
