"""Measures how long each of the two global locks is held per article, which bounds throughput at any worker count.

    python -m benchmarks.locks DATA [--articles 2000] [--workers 1 2 4]

Workers analyse the articles of `benchmarks.digests`, and one crawls real pages from 12 feeds. A lock is held until its
transaction commits. CPU time covers the worker and its Postgres backend. Unlike wall-clock time, it does not depend
on each worker having its own core.
"""

import argparse
import multiprocessing
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
from numpy.typing import NDArray
from psycopg.pq import TransactionStatus

import ir.tier
from benchmarks.digests import measure_ingest_cpu, seed_digest_day
from benchmarks.support.page_corpus import load_corpus_pages
from db.analysis.stories import lock_stories
from db.connection import Connection, fetch_column, open_connection
from db.feeds.retention import lock_articles
from db.queue.heartbeats import WorkerIdentity
from db.queue.jobs import JobType, enqueue_jobs
from db.queue.worker_session import WorkerSession
from tests.support.temporary_instance import create_temporary_database


@contextmanager
def measure_lock_time(conn: Connection, acquire_lock: Callable[[Connection], None]) -> Iterator[NDArray[np.float64]]:
    """Yields an array that accumulates the wall-clock and CPU seconds from each `acquire_lock` call to its commit."""
    transaction, backend = conn.transaction, psutil.Process(conn.info.backend_pid)
    lock_seconds, acquire_times = np.zeros(2), []

    def read_clocks() -> NDArray[np.float64]:
        return np.array([time.monotonic(), time.thread_time() + sum(backend.cpu_times()[:2])])

    def acquire_timed_lock(conn: Connection) -> None:
        acquire_lock(conn)
        acquire_times.append(read_clocks())

    @contextmanager
    def open_timed_transaction() -> Iterator[None]:
        with transaction():
            yield
        if acquire_times and conn.info.transaction_status == TransactionStatus.IDLE:
            lock_seconds[:] += read_clocks() - acquire_times[0]
            acquire_times.clear()

    function_name = acquire_lock.__name__
    with ExitStack() as stack:
        # Callers import the function by name, so each importing module needs its own patch.
        for module in list(sys.modules.values()):
            if getattr(module, "__dict__", {}).get(function_name) is acquire_lock:
                stack.enter_context(patch.object(module, function_name, acquire_timed_lock))
        stack.enter_context(patch.object(conn, "transaction", open_timed_transaction))
        yield lock_seconds


def run_ir_worker(database_url: str) -> NDArray[np.float64]:
    with open_connection(database_url) as conn, measure_lock_time(conn, lock_stories) as lock_seconds:
        ir.tier.run_jobs(WorkerSession(conn, WorkerIdentity(f"ir-{os.getpid()}", "ir"), lease_seconds=3600))
    return lock_seconds


def print_lock_row(lock_name: str, worker_count: int, lock_seconds: NDArray[np.float64]) -> None:
    wall_ms, cpu_ms = 1000 * lock_seconds
    assert wall_ms > 0, f"no acquisition of the {lock_name} lock was timed"
    print(f"| {lock_name} | {worker_count} | {wall_ms:.2f} | {cpu_ms:.2f} | {1000 / cpu_ms:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--articles", type=int, default=2000)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    options = parser.parse_args()
    pages = load_corpus_pages(options.data)
    print("| Lock | Workers | ms held | ms of CPU in that | Articles a second, at most |\n|---|--:|--:|--:|--:|")
    with create_temporary_database() as conn:
        seed_digest_day(conn, options.data, options.articles, reader_count=0).set_time(datetime.now(UTC))
        for worker_count in options.workers:
            article_ids = fetch_column(conn, "SELECT article_id FROM analyses")
            conn.execute("TRUNCATE stories CASCADE")
            for article_id in random.Random(0).sample(article_ids, len(article_ids)):  # the data is sorted by story
                enqueue_jobs(conn, JobType.ANALYSE, [article_id], not_before=datetime.now(UTC))
            with multiprocessing.get_context("fork").Pool(worker_count) as pool:
                lock_seconds = sum(pool.map(run_ir_worker, [conn.info.dsn] * worker_count, chunksize=1), np.zeros(2))
            assert len(fetch_column(conn, "SELECT article_id FROM analyses")) == len(article_ids)
            print_lock_row("Stories", worker_count, lock_seconds / len(article_ids))
        with measure_lock_time(conn, lock_articles) as lock_seconds:
            measure_ingest_cpu(conn, pages)
        print_lock_row("Articles", 1, lock_seconds / len(pages))


if __name__ == "__main__":
    main()
