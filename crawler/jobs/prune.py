"""Deletes expired articles and compacts old ones in batches, and evicts pictures over the cache's size limit."""

from datetime import UTC, datetime, timedelta

from crawler.settings import CrawlerSettings
from db.feeds.compaction import compact_articles, list_compactable_article_ids
from db.feeds.pictures import evict_pictures
from db.feeds.retention import (
    advance_retention_clock,
    delete_expired_crawler_records,
    delete_unstarred_articles,
    list_expired_article_ids,
    lock_articles,
)
from db.feeds.revisions import delete_unused_revisions
from db.queue.jobs import Claim, JobType, Priority, enqueue_jobs
from db.queue.worker_session import WorkerSession

PRUNE_BATCH_SIZE = 500
PRUNE_INTERVAL = timedelta(hours=6)


def run_prune_job(session: WorkerSession, claims: list[Claim]) -> None:
    conn, now, settings = session.conn, datetime.now(UTC), CrawlerSettings.load()
    retention_days = settings.retention_days
    with conn.transaction():
        lock_articles(conn)
        with session.commit(claims) as owned_claims:
            if not owned_claims:
                return
            trusted_now = advance_retention_clock(conn, now)
            expired_ids = (
                list_expired_article_ids(conn, trusted_now - timedelta(days=retention_days), PRUNE_BATCH_SIZE)
                if retention_days
                else []
            )
            delete_unstarred_articles(conn, expired_ids)
            compactable_ids = list_compactable_article_ids(conn, trusted_now, PRUNE_BATCH_SIZE - len(expired_ids))
            compact_articles(conn, compactable_ids)
            if is_finished := len(expired_ids) + len(compactable_ids) < PRUNE_BATCH_SIZE:
                delete_expired_crawler_records(conn, trusted_now)
                delete_unused_revisions(conn)
                evict_pictures(conn, int(settings.picture_megabytes * 10**6))
            enqueue_jobs(
                conn,
                JobType.PRUNE,
                priority=Priority.REPROCESS,
                not_before=now + PRUNE_INTERVAL if is_finished else None,
            )
