"""Checks that memory usage stays constant under a continuous stream of articles.

    python -m benchmarks.memory [--articles 20000]

`daybrief up` fetches and analyses them from loopback sites in batches of 500, for a new reader whose provisional
digest is rebuilt as they arrive. Proportional set size is sampled after each batch, which needs Linux.
It exits with 1 if the run's last quarter uses over 5% more than its second, or if a process was restarted.
"""

import argparse
import sys
import time
from collections.abc import Iterable

import numpy as np
import psutil

from benchmarks.support.article_publisher import start_article_publisher
from benchmarks.support.resource_usage import measure_megabytes_by_role
from daybrief.services.home import Home
from daybrief.services.server import EmbeddedServer
from db.connection import fetch_scalar, open_connection
from db.queue.scheduling import count_unfinished_jobs
from db.queue.tiers import Tier
from tests.support.factories import create_test_user
from tests.support.processes import BackgroundInstance, build_home_environment, create_shared_directory, wait_until

ARTICLE_BATCH_SIZE = 500
MAX_GROWTH_RATIO = 1.05


def measure_total_megabytes(processes: Iterable[psutil.Process]) -> float:
    return measure_megabytes_by_role(processes).total()


def list_server_processes(server: EmbeddedServer) -> list[psutil.Process]:
    process = server.find_process()
    return [process, *process.children()] if process else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--articles", type=int, default=20_000)
    options = parser.parse_args()
    with (
        create_shared_directory() as directory,
        Home(directory).acquire_services() as home,
        open_connection(home.postgres.url) as conn,
        start_article_publisher() as publisher,
        BackgroundInstance(build_home_environment(directory)) as instance,
    ):
        wait_until(instance.is_healthy)
        create_test_user(conn)
        restartable_processes = instance.find_processes_by_title(f"daybrief worker {Tier.PRESENTATION}")
        persistent_processes = [
            process for process in instance.list_processes() if process not in restartable_processes
        ]
        memory_samples = []
        headings = ["Articles", *Tier, "All of Daybrief", "Most seen while busy", "Postgres and Redis"]
        print(f"| {' | '.join(headings)} |\n{'|--:' * len(headings)}|")
        for start in range(0, options.articles, ARTICLE_BATCH_SIZE):
            publisher.publish_articles(conn, range(start, start + ARTICLE_BATCH_SIZE))
            peak_megabytes = 0.0
            while count_unfinished_jobs(conn):
                peak_megabytes = max(peak_megabytes, measure_total_megabytes(instance.list_processes()))
                time.sleep(1)
            time.sleep(0.5)  # lets the last worker session end
            memory_samples.append(measure_total_megabytes(instance.list_processes()))
            tier_megabytes = [
                measure_total_megabytes(instance.find_processes_by_title(f"daybrief worker {tier}")) for tier in Tier
            ]
            values = [
                *tier_megabytes,
                memory_samples[-1],
                max(peak_megabytes, memory_samples[-1]),
                measure_total_megabytes(list_server_processes(home.postgres) + list_server_processes(home.redis)),
            ]
            analysed_count = fetch_scalar(conn, "SELECT count(*) FROM analyses")
            print(f"| {analysed_count:,} | {' | '.join(f'{value:.0f}' for value in values)} |", flush=True)
        has_restarted = not all(process.is_running() for process in persistent_processes)
        stored_bytes_per_article = fetch_scalar(conn, "SELECT pg_database_size(current_database())") / analysed_count
        mean_text_bytes = fetch_scalar(conn, "SELECT avg(octet_length(text)) FROM articles")
    print(
        f"\nMemory is in MB. An article has {mean_text_bytes:,.0f} bytes of text, "
        f"and takes {stored_bytes_per_article:,.0f} in the database."
    )
    _, second_quarter_mean, _, last_quarter_mean = map(np.mean, np.array_split(memory_samples, 4))
    sys.exit(
        "A process was restarted."
        if has_restarted
        else bool(last_quarter_mean > MAX_GROWTH_RATIO * second_quarter_mean)
    )


if __name__ == "__main__":
    main()
