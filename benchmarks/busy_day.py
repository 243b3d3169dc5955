"""Checks that the digests of a very busy day fit a worker's default memory and time limits.

    python -m benchmarks.busy_day DATA [--sizes 10000 200000] [--readers 25]

The articles and readers are those of `benchmarks.digests`. Its 5,000 real articles are cloned, with distinct stories,
titles and URLs, up to each size. One real worker then builds the readers' digests, and another a team briefing of
every feed. Memory is the worker's peak RSS, which is what DAYBRIEF_TASK_MEGABYTES limits.
"""

import argparse
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.digests import DIGEST_DUE_TIME, seed_digest_day
from benchmarks.support.resource_usage import measure_cpu_by_role
from daybrief.services.home import Home
from db.connection import Connection, fetch_scalar, open_connection
from db.migrate import migrate_database
from presentation.services.accounts.user_accounts import create_account
from presentation.services.briefings.briefings import change_briefing_link
from tests.support.briefing_factories import create_test_briefing
from tests.support.processes import BackgroundCommand, create_shared_directory

REAL_ARTICLE_COUNT = 5000
# For each table, the SET clause that derives the next copy of its rows from the previous one.
COPY_ASSIGNMENTS_SQL = {
    "articles": "id = id + {n}, title = regexp_replace(title, '( \\d+)?$', ' ' || id), "
    "url = 'https://' || feed_id || '.invalid/news/' || id || '/' || replace(title, ' ', '-')",
    "items": "id = id + {n}, article_id = article_id + {n}",
    "documents": "article_id = article_id + {n}",
    "stories": "id = id + {n}",
    "analyses": "article_id = article_id + {n}, story_id = story_id + {n}",
}


def clone_articles(conn: Connection, target_count: int) -> None:
    """Clones articles up to `target_count`. Drops the search index: it is slow to update and digests do not use it."""
    conn.execute("DROP INDEX IF EXISTS documents_search; SET session_replication_role = replica")
    copy_count = (target_count - fetch_scalar(conn, "SELECT count(*) FROM articles")) // REAL_ARTICLE_COUNT
    for table, assignments in COPY_ASSIGNMENTS_SQL.items():
        conn.execute(f"CREATE TEMP TABLE IF NOT EXISTS last_{table} AS TABLE {table}")
        for _ in range(copy_count):
            conn.execute(f"UPDATE last_{table} SET {assignments.format(n=REAL_ARTICLE_COUNT)}")
            conn.execute(f"INSERT INTO {table} OVERRIDING SYSTEM VALUE TABLE last_{table}")
    conn.execute("RESET session_replication_role; ANALYZE")


def measure_digest_worker(conn: Connection, environment: dict[str, str], job_type: str) -> str:
    """Starts a worker, waits for it to run the due jobs of `job_type`, and returns the cells of a table row."""
    condition = "(briefing_id IS NULL) = (%(job_type)s = 'digest') AND day = %(day)s"
    params = {"job_type": job_type, "day": DIGEST_DUE_TIME.date()}
    conn.execute(f"DELETE FROM digests WHERE {condition}", params)
    conn.execute("UPDATE briefings SET due_at = now() + interval '1 hour' * (%(job_type)s = 'digest')::int", params)
    conn.execute("UPDATE jobs SET not_before = now() + interval '1 hour' * (job_type <> %(job_type)s)::int", params)
    with (
        BackgroundCommand(environment, "worker", "presentation") as worker,
        BackgroundCommand(environment, "scheduler"),
    ):
        worker.wait_for_output("Ready")
        start_time, peak_rss_bytes, worker_cpu_seconds = time.monotonic(), 0, 0.0
        while fetch_scalar(conn, "SELECT count(*) FROM jobs WHERE job_type = %s AND not_before <= now()", [job_type]):
            assert not (error := fetch_scalar(conn, "SELECT max(error) FROM jobs")), error
            for process in worker.list_processes():
                with suppress(psutil.NoSuchProcess):
                    peak_rss_bytes = max(peak_rss_bytes, process.memory_info().rss)
            worker_cpu_seconds = max(worker_cpu_seconds, measure_cpu_by_role(worker.list_processes()).total())
            time.sleep(0.05)
        elapsed_seconds = time.monotonic() - start_time
    digest_count = fetch_scalar(
        conn, f"SELECT count(*) FROM digests WHERE {condition} AND history -> 'stories' <> '[]'", params
    )
    return (
        f"{job_type} | {digest_count} | {peak_rss_bytes / 1e6:.0f} | {elapsed_seconds:.0f} | {worker_cpu_seconds:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 200_000])
    parser.add_argument("--readers", type=int, default=25)
    options = parser.parse_args()
    with (
        create_shared_directory() as directory,
        Home(directory).acquire_services() as home,
        open_connection(home.postgres.url) as conn,
    ):
        migrate_database(conn)
        clock = seed_digest_day(conn, options.data, REAL_ARTICLE_COUNT, options.readers - 1)
        editor = create_account(conn, "editor@example.org", role="operator")
        briefing = create_test_briefing(conn, editor.id, name="All the news", topics=["election"])
        change_briefing_link(conn, editor, briefing.id, "share", is_enabled=True)
        environment = os.environ | {"DAYBRIEF_DATABASE_URL": home.postgres.url, "DAYBRIEF_REDIS_URL": home.redis.url}
        print("| Articles | Kind | Made | MB | Seconds | Of the worker's CPU |\n|--:|---|--:|--:|--:|--:|")
        for article_count in sorted(options.sizes):
            clone_articles(conn, article_count)
            for job_type in ("digest", "briefing"):
                clock.set_time(DIGEST_DUE_TIME)
                cells = measure_digest_worker(conn, environment | clock.build_environment(), job_type)
                print(f"| {article_count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
