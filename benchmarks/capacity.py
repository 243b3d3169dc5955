"""Measures a whole instance's resource usage: idle, on one core and on two, and during a large import.

python -m benchmarks.capacity DATA [idle] [cores] [import]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.support.command_timing import time_commands
from benchmarks.support.page_corpus import load_corpus_pages, serve_corpus_pages
from benchmarks.support.resource_usage import measure_cpu_by_role, measure_megabytes_by_role
from daybrief.demo.outlet_sites import serve_demo_sites
from daybrief.runtime.idle_wait import wait_until_idle
from daybrief.services.home import Home
from db.connection import Connection, fetch_scalar, open_connection
from db.feeds.feeds import enqueue_feed_poll
from db.queue.jobs import Priority
from db.queue.queue_admin import load_database_size_bytes
from db.queue.scheduling import count_unfinished_jobs
from presentation.services.accounts.user_accounts import create_account
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockSite
from tests.support.processes import BackgroundInstance, build_home_environment, create_shared_directory, wait_until
from tests.support.synthetic_articles import generate_synthetic_article

IDLE_SECONDS = 120
BACKLOG_COPY_COUNT = 3
IMPORT_FEED_COUNT, ITEMS_PER_FEED, IMPORT_HOST_COUNT = 400, 20, 40


@contextmanager
def start_instance() -> Iterator[tuple[BackgroundInstance, Connection, Path]]:
    """Starts an instance with one reader, warmed up on the demo feeds. Yields it, a connection and its home."""
    with (
        create_shared_directory() as directory,
        BackgroundInstance(build_home_environment(directory)) as instance,
        serve_demo_sites() as feed_urls,
    ):
        wait_until(instance.is_healthy)
        with open_connection(Home(directory).postgres.url) as conn:
            create_account(conn, "reader@example.org")
            for feed_url in feed_urls:
                add_feed(conn, feed_url)
            wait_until_idle(conn)
            yield instance, conn, directory


def measure_idle_usage(_data_directory: Path) -> None:
    with start_instance() as (instance, _, _):
        cpu_before = measure_cpu_by_role(instance.list_processes())
        time.sleep(IDLE_SECONDS)
        cpu_usage = measure_cpu_by_role(instance.list_processes()) - cpu_before
        megabytes = measure_megabytes_by_role(instance.list_processes()).total()
        print(f"idle: {cpu_usage.total() / IDLE_SECONDS:.2%} of a core, {megabytes:.0f} MB")


def measure_core_scaling(data_directory: Path) -> None:
    pages = load_corpus_pages(data_directory) * BACKLOG_COPY_COUNT
    available_cores = sorted(os.sched_getaffinity(0))
    rates = []
    for core_count in (1, 2):
        os.sched_setaffinity(0, available_cores[:core_count])  # children inherit it
        with ExitStack() as stack, start_instance() as (_, conn, _):
            sites = serve_corpus_pages(stack, pages, 12 * BACKLOG_COPY_COUNT + 1)
            start_time = time.monotonic()
            for site in sites:
                add_feed(conn, site.feed_url)
            wait_until_idle(conn)
            rates.append(len(pages) / (time.monotonic() - start_time))
    os.sched_setaffinity(0, available_cores)
    print(f"cores: {rates[0]:.0f} articles a second on one, {rates[1]:.0f} on two: {rates[1] / rates[0]:.2f} times")


def measure_large_import(_data_directory: Path) -> None:
    with ExitStack() as stack, start_instance() as (instance, conn, directory):
        sites = [stack.enter_context(MockSite()) for _ in range(IMPORT_HOST_COUNT)]
        feed_urls = [
            create_backfill_feed(sites[feed_index % IMPORT_HOST_COUNT], feed_index)
            for feed_index in range(IMPORT_FEED_COUNT)
        ]
        news_site = stack.enter_context(MockSite())
        add_feed(conn, news_site.feed_url)
        wait_until_idle(conn)
        temporary_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        baseline_seconds = time_commands(directory, conn, temporary_directory)
        start_time, peak_megabytes, article_count = time.monotonic(), 0.0, IMPORT_FEED_COUNT * ITEMS_PER_FEED
        for feed_url in feed_urls:
            add_feed(conn, feed_url, priority=Priority.BACKFILL)
        latency_report = None
        while pending_count := sum(count_unfinished_jobs(conn).values()):
            peak_megabytes = max(peak_megabytes, measure_megabytes_by_role(instance.list_processes()).total())
            if not latency_report and fetch_scalar(conn, "SELECT count(*) FROM analyses") > article_count / 10:
                latency_seconds = measure_analysis_latency(conn, news_site)
                latency_report = f"a new article took {latency_seconds:.1f} s, with {pending_count} items queued"
            time.sleep(1)
        disk_bytes = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
        print(
            f"import: {article_count} articles in {time.monotonic() - start_time:.0f} s; peak {peak_megabytes:.0f} MB; "
            f"database {load_database_size_bytes(conn) / 1e6:.0f} MB, home {disk_bytes / 1e6:.0f} MB; {latency_report}"
        )
        for name, seconds in time_commands(directory, conn, temporary_directory).items():
            print(f"| `{name}` | {baseline_seconds[name]:.1f} | {seconds:.1f} |")


def create_backfill_feed(site: MockSite, feed_index: int) -> str:
    """Adds a feed to `site` with one item for each of the last ITEMS_PER_FEED days, and returns its URL."""
    site.items = []
    for day in range(ITEMS_PER_FEED):
        site.publish_article(
            *generate_synthetic_article(feed_index * ITEMS_PER_FEED + day),
            published=datetime.now(UTC) - timedelta(days=day),
        )
    site.routes[f"/feed-{feed_index}.xml"] = site.routes["/feed.xml"](None)
    return f"{site.base_url}/feed-{feed_index}.xml"


def measure_analysis_latency(conn: Connection, site: MockSite) -> float:
    url, start_time = site.publish_article(*generate_synthetic_article(-1)), time.monotonic()
    enqueue_feed_poll(conn, fetch_scalar(conn, "SELECT id FROM feeds WHERE url = %s", [site.feed_url]))
    wait_until(
        lambda: fetch_scalar(conn, "SELECT 1 FROM articles JOIN analyses ON article_id = id WHERE url = %s", [url]), 900
    )
    return time.monotonic() - start_time


if __name__ == "__main__":
    scenarios = {"idle": measure_idle_usage, "cores": measure_core_scaling, "import": measure_large_import}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help="all by default")
    arguments = parser.parse_args()
    for name in arguments.trials or scenarios:
        scenarios[name](arguments.data)
