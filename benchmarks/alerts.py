"""Measures the CPU per article that 1,000 readers with 10 alerting watches each add.

    python -m benchmarks.alerts DATA

Real pages are crawled and analysed twice, without the watches and with them. The watches are two-word names sampled
from the texts of DATA/stories, so they include names that are in the news. Delivery is not measured.
"""

import argparse
import random
import re
from itertools import batched
from pathlib import Path

from benchmarks.digests import measure_ingest_cpu, measure_thread_and_postgres_cpu
from benchmarks.support.page_corpus import load_corpus_pages
from db.connection import fetch_scalar
from db.queue.heartbeats import WorkerIdentity
from db.queue.worker_session import WorkerSession
from db.users.watches import Watch, upsert_watch
from presentation.delivery.alert_job import ALERT_JOB_HANDLER
from presentation.services.accounts.user_accounts import create_account
from presentation.services.briefings.webhook_validation import create_webhook
from tests.support.temporary_instance import create_temporary_database
from training.datasets import read_datasets

READER_COUNT, WATCHES_PER_READER = 1000, 10


def measure_alert_cost(pages: list[bytes], watch_names: list[str]) -> None:
    webhook = create_webhook("https://hooks.invalid/alerts")
    with create_temporary_database() as conn:
        with conn.transaction():
            for reader_index, names in enumerate(batched(watch_names, WATCHES_PER_READER, strict=False)):
                user = create_account(conn, f"reader{reader_index}@example.org")
                for name in set(names):
                    upsert_watch(conn, user.id, Watch(name=name, webhook=webhook))
        conn.execute("UPDATE readers SET provisional_until = NULL; DELETE FROM jobs; ANALYZE")
        ingest_seconds = sum(measure_ingest_cpu(conn, pages))
        conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'alert'")
        alert_seconds = sum(
            measure_thread_and_postgres_cpu(
                conn,
                lambda: WorkerSession(conn, WorkerIdentity("benchmark", "presentation"), 3600).drain_queue(
                    ALERT_JOB_HANDLER
                ),
            )
        )
        alert_count = fetch_scalar(conn, "SELECT count(*) FROM alerts")
    print(
        f"{len(watch_names):>6,} watches: {1000 * ingest_seconds / len(pages):5.1f} ms an article, and "
        f"{1000 * alert_seconds / len(pages):4.1f} for its {alert_count / len(pages):.1f} alerts"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data
    texts = (
        row["text"]
        for split in ("train", "test")
        for rows in read_datasets(data_directory / "stories" / split).values()
        for row in rows
    )
    proper_names = {
        name for text in texts for name in re.findall(r"(?<=[a-z,] )[A-Z][a-z]+ [A-Z][a-z]+(?= [a-z])", text)
    }
    watch_names = random.Random(0).choices(sorted(proper_names), k=READER_COUNT * WATCHES_PER_READER)
    pages = load_corpus_pages(data_directory)
    with create_temporary_database() as conn:
        measure_ingest_cpu(conn, pages[:24])  # loads the models
    measure_alert_cost(pages, [])
    measure_alert_cost(pages, watch_names)


if __name__ == "__main__":
    main()
