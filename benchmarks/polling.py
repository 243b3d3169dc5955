"""Measures the speedup of concurrent polling, and the crawler's CPU per unchanged feed and per article.

    python -m benchmarks.polling PAGES [--feeds 1000] [--hosts 100] [--gap 1]

The sites run in another process, on loopback. CPU is this process's and Postgres's together.
It exits with 1 if polling is less than 10 times as fast as in series.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from multiprocessing.connection import Connection as Pipe
from pathlib import Path

import httpx
import psutil

from db.connection import Connection, fetch_scalar
from db.feeds.feeds import enqueue_all_feed_polls, pause_feed
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockResponse, MockSite, build_rss_feed, build_rss_item, generate_article_text
from tests.support.processes import LOOPBACK_ENVIRONMENT
from tests.support.temporary_instance import create_temporary_database, run_tiers
from training.datasets import read_datasets

LATENCY_SECONDS = 0.3
ITEMS_PER_FEED = 20
PAGE_HOST_COUNT = 12
SERIAL_SAMPLE_SIZE = 10  # the serial time is extrapolated from this many requests


def serve_feeds(pipe: Pipe, feed_count: int, host_count: int, pages_directory: Path) -> None:
    """Serves feeds of real pages, and unchanging feeds with no ETag, which are the most expensive to poll."""
    with ExitStack() as stack:
        slow_sites = [stack.enter_context(MockSite()) for _ in range(host_count)]
        items = [
            build_rss_item(f"Report {index}", guid=str(index), text=generate_article_text(f"pier {index}", 2))
            for index in range(ITEMS_PER_FEED)
        ]
        for site in slow_sites:
            site.routes["/feed.xml"] = MockResponse(build_rss_feed(*items), delay_seconds=LATENCY_SECONDS)
        page_sites = [stack.enter_context(MockSite()) for _ in range(PAGE_HOST_COUNT)]
        for index, page in enumerate(page for pages in read_datasets(pages_directory).values() for page in pages):
            site = page_sites[index % PAGE_HOST_COUNT]
            site.routes[f"/{index}"] = page["html"].encode()
            site.items.append(build_rss_item(page["text"][:80], f"/{index}", published=datetime.now(UTC)))
        pipe.send(
            (
                [f"{slow_sites[index % host_count].feed_url}?{index}" for index in range(feed_count)],
                [site.feed_url for site in page_sites],
            )
        )
        pipe.recv()


@contextmanager
def start_feed_server(feed_count: int, host_count: int, pages_directory: Path) -> Iterator[tuple[list[str], list[str]]]:
    parent_pipe, child_pipe = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve_feeds, args=(child_pipe, feed_count, host_count, pages_directory))
    server.start()
    try:
        yield parent_pipe.recv()
    finally:
        server.kill()


def measure_wall_and_cpu(conn: Connection, operation: Callable[[], object]) -> tuple[float, float]:
    """Runs `operation`, and returns its wall-clock seconds and the CPU seconds of this process and its backend."""
    postgres = psutil.Process(conn.info.backend_pid)

    def read_cpu_seconds() -> float:
        return time.process_time() + sum(postgres.cpu_times()[:2])

    wall_before, cpu_before = time.monotonic(), read_cpu_seconds()
    operation()
    return time.monotonic() - wall_before, read_cpu_seconds() - cpu_before


def measure_crawl(conn: Connection) -> tuple[float, float]:
    enqueue_all_feed_polls(conn)
    timings = measure_wall_and_cpu(conn, lambda: run_tiers(conn, "crawler"))
    if failure := fetch_scalar(conn, "SELECT health FROM feeds WHERE failures > 0"):
        sys.exit(failure)
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", type=Path, help="a directory of pages, as for benchmarks.extraction")
    parser.add_argument("--feeds", type=int, default=1000)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--gap", default="1", help="seconds between polls of one host")
    options = parser.parse_args()
    os.environ |= LOOPBACK_ENVIRONMENT | {"no_proxy": "*"}
    with ExitStack() as stack:
        slow_feed_urls, page_feed_urls = stack.enter_context(
            start_feed_server(options.feeds, options.hosts, options.pages)
        )
        conn = stack.enter_context(create_temporary_database())

        with httpx.Client() as client:
            sample_seconds, _ = measure_wall_and_cpu(
                conn, lambda: [client.get(url) for url in slow_feed_urls[:SERIAL_SAMPLE_SIZE]]
            )
        serial_seconds = sample_seconds / SERIAL_SAMPLE_SIZE * len(slow_feed_urls)

        page_feeds = [add_feed(conn, url).feed for url in page_feed_urls]
        cpu_per_article = measure_crawl(conn)[1] / fetch_scalar(conn, "SELECT count(*) FROM articles")
        for feed in page_feeds:
            pause_feed(conn, feed.id)

        os.environ["DAYBRIEF_HOST_DELAY"] = options.gap
        for url in slow_feed_urls:
            add_feed(conn, url)
        first_poll_seconds, first_poll_cpu = measure_crawl(conn)
        conn.execute("ANALYZE")
        second_poll_seconds, second_poll_cpu = measure_crawl(conn)

    print("| | Seconds | Times as fast | CPU, ms each |\n|---|--:|--:|--:|")
    print(f"| {len(slow_feed_urls):,} feeds in series, from {SERIAL_SAMPLE_SIZE} | {serial_seconds:.0f} | 1 | |")
    for label, wall_seconds, cpu_seconds in (
        (f"New, {ITEMS_PER_FEED} items each", first_poll_seconds, first_poll_cpu),
        ("Unchanged", second_poll_seconds, second_poll_cpu),
    ):
        speedup, cpu_ms_per_feed = serial_seconds / wall_seconds, 1000 * cpu_seconds / len(slow_feed_urls)
        print(f"| {label} | {wall_seconds:.1f} | {speedup:.0f} | {cpu_ms_per_feed:.1f} |")
    print(f"| An article, in the crawler alone | | | {1000 * cpu_per_article:.1f} |")
    sys.exit(serial_seconds / second_poll_seconds < 10)


if __name__ == "__main__":
    main()
