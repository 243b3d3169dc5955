"""Measures the disk space per article, before compaction and over the whole retention period.

    python -m benchmarks.disk [--each 100]

It simulates 180 days in two-day steps, with `--each` synthetic articles per step. After each step the database is
pruned, and vacuumed as autovacuum would. Sizes include indexes, and exclude the size of an empty instance.
"""

import argparse
import os
from datetime import timedelta

from benchmarks.support.article_publisher import start_article_publisher
from crawler.settings import CrawlerSettings
from db.connection import Connection, fetch_scalar
from db.feeds import compaction
from db.queue.jobs import JobType, enqueue_jobs
from tests.support.processes import LOOPBACK_ENVIRONMENT
from tests.support.temporary_instance import create_temporary_database, run_tiers

STEP_DURATION = timedelta(days=2)


def measure_table_sizes(conn: Connection) -> dict[str, int]:
    query = "SELECT tablename, pg_total_relation_size(tablename::text) FROM pg_tables WHERE schemaname = 'public'"
    return dict(conn.execute(query).fetchall())


def main(articles_per_step: int) -> None:
    os.environ.update(LOOPBACK_ENVIRONMENT)
    compaction.MIN_UNCOMPACTED_ARTICLES = 0  # as on an instance with more than 150 articles a day
    compaction_step_count = compaction.MIN_COMPACTION_AGE // STEP_DURATION
    step_count = timedelta(days=CrawlerSettings.load().retention_days) // STEP_DURATION
    with create_temporary_database() as conn, start_article_publisher() as publisher:
        initial_sizes, step_times = measure_table_sizes(conn), []
        for step in range(step_count):
            step_times.append(fetch_scalar(conn, "SELECT now()"))
            publisher.publish_articles(conn, range(step * articles_per_step, (step + 1) * articles_per_step))
            run_tiers(conn, "crawler", "preprocess", "ir")
            if step + 1 in (compaction_step_count, step_count):
                article_count = fetch_scalar(conn, "SELECT count(*) FROM articles")
                kilobytes_per_article = {
                    table: (size - initial_sizes[table]) / article_count / 1000
                    for table, size in measure_table_sizes(conn).items()
                }
                largest_tables = ", ".join(
                    f"{table} {size:.1f}" for table, size in kilobytes_per_article.items() if size > 0.1
                )
                print(
                    f"Day {(step + 1) * STEP_DURATION.days}, {article_count:,} articles: "
                    f"{sum(kilobytes_per_article.values()):.1f} kB each ({largest_tables})"
                )
            if step >= compaction_step_count:
                compaction.MIN_COMPACTION_AGE = (
                    fetch_scalar(conn, "SELECT now()") - step_times[step + 1 - compaction_step_count]
                )
            for job_type in (JobType.PRUNE, JobType.MERGE_TERM_DELTAS):
                enqueue_jobs(conn, job_type)
            run_tiers(conn, "crawler", "preprocess")
            conn.execute("VACUUM")
        print(
            f"An article has {fetch_scalar(conn, 'SELECT avg(octet_length(text)) FROM articles'):,.0f} bytes of text."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--each", type=int, default=100)
    main(parser.parse_args().each)
