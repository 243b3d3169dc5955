"""Enqueues rebuilds of new readers' provisional digests as articles are analysed."""

from datetime import timedelta

from db.connection import Connection
from db.digests.pipeline_status import has_pending_article_jobs
from db.digests.subscribers import enqueue_delayed_digests, list_provisional_digest_user_ids

REBUILD_DELAY_DURING_IMPORT = timedelta(seconds=4)
MAX_READERS_PER_SECOND = 10  # the delay grows with the reader count, which bounds the worker time that rebuilds take


def enqueue_provisional_digests(conn: Connection) -> None:
    if user_ids := list_provisional_digest_user_ids(conn):
        delay = REBUILD_DELAY_DURING_IMPORT * has_pending_article_jobs(conn)
        enqueue_delayed_digests(conn, user_ids, delay + timedelta(seconds=len(user_ids) // MAX_READERS_PER_SECOND))
