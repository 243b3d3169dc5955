"""Compares the CPU per article on real pages with trafilatura, sumy and Miniflux, in one run.

    python -m benchmarks.speed DATA [--miniflux BINARY] [--rounds 3]

sumy is measured if it is installed (`pip install sumy`).
"""

import argparse
import importlib.util
import logging
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import httpx
import psutil
import sentencex
import trafilatura

from benchmarks.support.miniflux_server import start_miniflux
from benchmarks.support.page_corpus import load_corpus_pages, serve_corpus_pages
from benchmarks.support.resource_usage import measure_cpu_by_role, measure_megabytes_by_role
from daybrief.demo.outlet_sites import serve_demo_sites
from daybrief.runtime.idle_wait import wait_until_idle
from daybrief.services.home import Home
from db.connection import fetch_scalar, open_connection
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockSite
from tests.support.processes import BackgroundInstance, build_home_environment, create_shared_directory, wait_until

FEED_COUNT = 12
BASELINE_NAME = "trafilatura"


def measure_cpu_cost(list_processes: Callable[[], list[psutil.Process]], operation: Callable[[], None]) -> Counter[str]:
    cpu_before = measure_cpu_by_role(list_processes())
    operation()
    return measure_cpu_by_role(list_processes()) - cpu_before


def measure_daybrief(
    feed_urls: list[str], warm_up_urls: list[str], article_count: int
) -> tuple[Counter[str], Counter[str]]:
    with create_shared_directory() as directory, BackgroundInstance(build_home_environment(directory)) as instance:
        wait_until(instance.is_healthy)
        with open_connection(Home(directory).postgres.url) as conn:

            def ingest_feeds(urls: list[str]) -> None:
                for url in urls:
                    add_feed(conn, url)
                wait_until_idle(conn)

            ingest_feeds(warm_up_urls)
            initial_count = fetch_scalar(conn, "SELECT count(*) FROM analyses")
            seconds = measure_cpu_cost(instance.list_processes, lambda: ingest_feeds(feed_urls))
            assert fetch_scalar(conn, "SELECT count(*) FROM analyses") - initial_count == article_count
        return seconds, measure_megabytes_by_role(instance.list_processes())


def measure_miniflux(binary: Path, feed_urls: list[str], warm_up_urls: list[str]) -> float:
    with (
        create_shared_directory() as directory,
        Home(directory).acquire_services() as home,
        start_miniflux(binary, home) as peer,
    ):
        postgres = home.postgres.find_process()
        assert postgres

        def ingest_feeds(urls: list[str]) -> None:
            for url in urls:
                peer.api_client.post(
                    "/v1/feeds", json={"feed_url": url, "category_id": 1, "crawler": True}
                ).raise_for_status()

        ingest_feeds(warm_up_urls)
        return measure_cpu_cost(
            lambda: [peer.process, postgres, *postgres.children()], lambda: ingest_feeds(feed_urls)
        ).total()


def measure_libraries(sites: list[MockSite]) -> dict[str, float]:
    urls = [site.base_url + path for site in sites for path in site.routes if path.endswith(".html")]
    with httpx.Client(trust_env=False) as client:
        start_time = time.thread_time()
        texts = [trafilatura.extract(client.get(url).content, include_comments=False) or "" for url in urls]
        seconds = {BASELINE_NAME: time.thread_time() - start_time}
    if importlib.util.find_spec("sumy"):
        summarise = create_lexrank_summariser()
        start_time = time.thread_time()
        for text in texts:
            summarise(text)
        seconds["trafilatura + sumy"] = seconds[BASELINE_NAME] + time.thread_time() - start_time
    return seconds


def create_lexrank_summariser() -> Callable[[str], object]:
    from sumy.nlp.stemmers import Stemmer
    from sumy.parsers.plaintext import PlaintextParser
    from sumy.summarizers.lex_rank import LexRankSummarizer
    from sumy.utils import get_stop_words

    # Quicker than sumy's own tokeniser, which also needs a download.
    tokeniser = SimpleNamespace(
        to_sentences=lambda text: sentencex.segment("en", text), to_words=re.compile(r"\w+").findall
    )
    summariser = LexRankSummarizer(Stemmer("english"))
    summariser.stop_words = get_stop_words("english")
    return lambda text: summariser(PlaintextParser(text, tokeniser).document, 3)


def main(data_directory: Path, miniflux_binary: Path | None, round_count: int) -> None:
    logging.disable()
    pages = load_corpus_pages(data_directory)
    seconds, memory = defaultdict(list), Counter[str]()
    with ExitStack() as stack:
        sites = serve_corpus_pages(stack, pages, FEED_COUNT)
        warm_up_urls = stack.enter_context(serve_demo_sites())
        feed_urls = [site.feed_url for site in sites]
        for _ in range(round_count):
            peer_seconds = measure_libraries(sites)
            if miniflux_binary:
                peer_seconds["Miniflux"] = measure_miniflux(miniflux_binary, feed_urls, warm_up_urls)
            seconds_by_role, memory = measure_daybrief(feed_urls, warm_up_urls, len(pages))
            for name, cpu_time in (
                peer_seconds | {"Daybrief": seconds_by_role.total(), **{role: seconds_by_role[role] for role in memory}}
            ).items():
                seconds[name].append(cpu_time)
    memory["Daybrief"] = memory.total()
    print(f"{len(pages)} pages, the median of {round_count} rounds\n")
    print(f"| | ms of CPU per article | × {BASELINE_NAME} | MB |\n|---|--:|--:|--:|")
    for name, samples in seconds.items():
        ratio = median(sample / baseline for sample, baseline in zip(samples, seconds[BASELINE_NAME], strict=True))
        print(f"| {name} | {1000 * median(samples) / len(pages):.1f} | {ratio:.2f} | {round(memory[name]) or ''} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--miniflux", dest="binary", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    main(options.data, options.binary, options.rounds)
