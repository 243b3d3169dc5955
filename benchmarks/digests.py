"""Compares the CPU per digest and per article, including Postgres: `python -m benchmarks.digests DATA`.

The day's articles are the full texts of DATA/stories and DATA/categories. Each reader has 30 earlier digests and
110 reactions, follows two categories and three topics, mutes two phrases and a feed, and has a watch with an alias.
Topics and mutes are sampled from the day's key phrases by frequency, and watches from its distinct names.
"""

import argparse
import os
import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.support.page_corpus import load_corpus_pages, serve_corpus_pages
from benchmarks.support.resource_usage import measure_server_cpu
from db.analysis.categories import list_category_names
from db.connection import Connection, fetch_column, fetch_scalar
from db.digests.digest_records import Digest
from db.digests.digests import DigestHistory, upsert_digest
from db.reading.reactions import record_reaction
from presentation.services.accounts.user_accounts import create_account
from presentation.services.reading.interests import MAX_PHRASE_LENGTH
from tests.support.briefing_factories import create_test_watch
from tests.support.database_clock import DatabaseClock
from tests.support.feed_actions import add_feed
from tests.support.processes import LOOPBACK_ENVIRONMENT
from tests.support.reader_actions import change_category_choice, change_feed_choice, change_phrase_choice
from tests.support.temporary_instance import (
    create_queued_article,
    create_temporary_database,
    create_test_feeds,
    run_tiers,
)
from training.datasets import read_datasets

DIGEST_DUE_TIME = datetime(2026, 3, 2, 7, tzinfo=UTC)
DATASET_DIRECTORIES = ("stories/test", "stories/train", "categories/test", "categories/train")
MIN_TEXT_LENGTH = 1000
FEED_COUNT = 400
REACTION_HISTORY_COUNT = 20  # readers whose signals come from real reactions; the others get copies


def measure_thread_and_postgres_cpu(conn: Connection, operation: Callable[[], None]) -> tuple[float, float]:
    """Runs `operation`, and returns the CPU seconds of this thread and of all Postgres processes."""
    server = psutil.Process(fetch_scalar(conn, "SELECT pg_backend_pid()")).parent()
    assert server

    def read_cpu_seconds() -> tuple[float, float]:
        return time.thread_time(), measure_server_cpu(server)

    before = read_cpu_seconds()
    operation()
    after = read_cpu_seconds()
    return after[0] - before[0], after[1] - before[1]


def create_readers(
    conn: Connection, reader_count: int, feed_ids: list[int], article_ids: list[int], rng: random.Random
) -> None:
    category_names = list_category_names(conn)
    phrases = fetch_column(conn, "SELECT unnest(phrases[:3]) FROM analyses ORDER BY article_id")
    proper_names = sorted({phrase for phrase in phrases if phrase.istitle()})
    user_ids = [create_account(conn, f"reader{index}@example.org").id for index in range(reader_count)]
    for reader_index, user_id in enumerate(user_ids):
        with conn.transaction():
            sampled_phrases = [
                phrase[:MAX_PHRASE_LENGTH] for phrase in rng.sample(phrases, 5) + rng.sample(proper_names, 2)
            ]
            for name in rng.sample(category_names, 2):
                change_category_choice(conn, user_id, name, "follow")
            for phrase, choice in zip(sampled_phrases[:5], ["follow"] * 3 + ["mute"] * 2, strict=True):
                change_phrase_choice(conn, user_id, phrase, choice)
            create_test_watch(conn, user_id, name=sampled_phrases[5], aliases=sampled_phrases[6:])
            change_feed_choice(conn, user_id, rng.choice(feed_ids), "mute")
            for age in range(1, 31):
                digest_time = DIGEST_DUE_TIME - timedelta(days=age)
                story_ids = [-age * 15 - index for index in range(15)]
                upsert_digest(
                    conn,
                    Digest(0, user_id, digest_time.date(), "daily", digest_time, [], []),
                    DigestHistory(digest_time, story_ids),
                )
            for age, article_id in enumerate(
                rng.sample(article_ids, 110) if reader_index < REACTION_HISTORY_COUNT else ()
            ):
                record_reaction(
                    conn,
                    user_id,
                    article_id,
                    "less" if age % 11 == 0 else "open",
                    DIGEST_DUE_TIME - timedelta(hours=3 * age),
                )
    conn.execute(
        """
        UPDATE profile_signals SET story_id = -story_id;
        UPDATE readers SET provisional_until = NULL
        """
    )
    conn.execute(
        """
        INSERT INTO profile_signals (
            user_id, article_id, reaction_type, created_at, story_id, title, category, vector, keywords,
            keyword_spellings
        )
        SELECT u.id, article_id, reaction_type, s.created_at, story_id, title, category, vector, keywords,
            keyword_spellings
        FROM users u JOIN profile_signals s ON (u.id - s.user_id) %% %s = 0 AND u.id > s.user_id ORDER BY s.created_at
        """,
        [REACTION_HISTORY_COUNT],
    )


def seed_digest_day(conn: Connection, data_directory: Path, article_count: int, reader_count: int) -> DatabaseClock:
    """Analyses a day's articles, adds its readers, and sets the clock to when their digests are due."""
    rows = (
        row
        for directory in DATASET_DIRECTORIES
        for rows in read_datasets(data_directory / directory).values()
        for row in rows
    )
    article_rows = [row for row in rows if row["title"] and len(row["text"]) >= MIN_TEXT_LENGTH][:article_count]
    rng, clock = random.Random(0), DatabaseClock(conn, DIGEST_DUE_TIME - timedelta(hours=6))
    feed_ids = create_test_feeds(conn, FEED_COUNT)
    article_ids = [create_queued_article(conn, rng.choice(feed_ids), article_row) for article_row in article_rows]
    run_tiers(conn, "preprocess", "ir")
    create_readers(conn, reader_count, feed_ids, article_ids, rng)
    conn.execute("ANALYZE")
    clock.set_time(DIGEST_DUE_TIME)
    return clock


def measure_ingest_cpu(conn: Connection, pages: list[bytes]) -> tuple[float, float]:
    """Returns the thread and Postgres CPU seconds to crawl and analyse `pages`, excluding the server threads."""
    os.environ |= LOOPBACK_ENVIRONMENT | {"no_proxy": "*"}
    initial_count = fetch_scalar(conn, "SELECT count(*) FROM analyses")
    with ExitStack() as stack:
        for site in serve_corpus_pages(stack, pages, 12):
            add_feed(conn, site.feed_url)
        seconds = measure_thread_and_postgres_cpu(conn, lambda: run_tiers(conn, "crawler", "preprocess", "ir"))
    assert fetch_scalar(conn, "SELECT count(*) FROM analyses") - initial_count == len(pages)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--readers", type=int, default=1000)
    parser.add_argument("--articles", type=int, default=5000)
    arguments = parser.parse_args()
    with create_temporary_database() as conn:
        clock = seed_digest_day(conn, arguments.data, arguments.articles, arguments.readers)
        digest_seconds = measure_thread_and_postgres_cpu(conn, lambda: run_tiers(conn, "presentation"))
        digest_count = fetch_scalar(conn, "SELECT count(*) FROM digests WHERE day = %s", [DIGEST_DUE_TIME.date()])
        match_count = fetch_scalar(conn, "SELECT sum(jsonb_array_length(history -> 'watched')) FROM digests")
        pages = load_corpus_pages(arguments.data)
        clock.set_time(datetime.now(UTC))
        ingest_seconds = measure_ingest_cpu(conn, pages)
    print(f"A watch matched {match_count / digest_count:.1f} stories on average.")
    for name, count, seconds in (
        ("article", len(pages), ingest_seconds),
        ("digest", digest_count, digest_seconds),
    ):
        worker_ms, postgres_ms = (1000 * component_seconds / count for component_seconds in seconds)
        print(
            f"{name:<8} {worker_ms + postgres_ms:5.1f} ms of CPU each, "
            f"{postgres_ms:.1f} of it in Postgres, over {count}"
        )


if __name__ == "__main__":
    main()
