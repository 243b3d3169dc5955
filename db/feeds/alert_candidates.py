"""Records the articles that may trigger a watch's alert. The alert job evaluates them."""

from collections.abc import Sequence
from datetime import timedelta
from string.templatelib import Template

from db.connection import Connection, fetch_column, fetch_scalar
from db.queue.jobs import JobType, Priority, enqueue_jobs

ALERT_BATCHING_DELAY = timedelta(seconds=20)
MAX_ALERT_AGE = timedelta(days=3)  # since `first_seen`; a later edit of the article triggers no alert

_PIPELINE_JOB_TYPES = [JobType.PAGE.value, JobType.PREPROCESS.value, JobType.ANALYSE.value]


def record_alert_candidates(conn: Connection, article_ids: Sequence[int]) -> None:
    """Records candidates among `article_ids`, which have just been analysed. Their publication date is irrelevant."""
    _record_candidates(conn, article_ids, t"NOT a.is_backfill AND a.first_seen > now() - {MAX_ALERT_AGE}")


def record_relisted_alert_candidates(conn: Connection, article_ids: Sequence[int]) -> None:
    """Records candidates among `article_ids`, which another source has just listed, other than as backfill.

    The ir tier records an unanalysed article later, if its job has normal priority. So the jobs of one that came from
    an imported feed are promoted.
    """
    if not article_ids:
        return
    conn.execute(t"""
        UPDATE jobs SET priority = {int(Priority.NORMAL)} WHERE id IN (
            SELECT id FROM jobs
            WHERE job_type = ANY({_PIPELINE_JOB_TYPES}) AND subject_id = ANY({list(article_ids)}::bigint[])
                AND priority = {int(Priority.BACKFILL)}
            FOR UPDATE SKIP LOCKED
        )
    """)
    _record_candidates(conn, article_ids, t"EXISTS (SELECT FROM analyses WHERE article_id = a.id)")


def _record_candidates(conn: Connection, article_ids: Sequence[int], article_condition: Template) -> None:
    """Finds by index the watches that `article_ids` may match and have not notified, and enqueues their alert jobs."""
    query = t"""
        WITH new_articles AS MATERIALIZED (
            SELECT a.id, search_keys(d.tokens) COLLATE "C" AS keys, lower(d.tokens COLLATE "C") AS tokens
            FROM articles a JOIN documents d ON d.article_id = a.id
            WHERE a.id = ANY({list(article_ids)}::bigint[]) AND {article_condition:q}
                AND EXISTS (SELECT FROM alert_phrases)
        )
        SELECT DISTINCT w.user_id, n.watch_id, new_articles.id AS article_id FROM new_articles, LATERAL (
            SELECT watch_id FROM alert_phrases WHERE longest_key = ANY(new_articles.keys)
                AND CASE WHEN shortest_key IN (SELECT unnest(new_articles.keys))
                    THEN strpos(new_articles.tokens, phrase_tokens) > 0 END
        ) n JOIN watches w ON w.id = n.watch_id
        WHERE NOT EXISTS (SELECT FROM alerts WHERE watch_id = w.id AND article_id = new_articles.id AND is_notified)
    """
    if not (article_ids and (rows := conn.execute(query).fetchall())):
        return
    user_ids, watch_ids, candidate_ids = map(list, zip(*rows, strict=True))
    with conn.transaction():
        _enqueue_alert_jobs(conn, user_ids)
        conn.execute(t"""
            INSERT INTO alerts (watch_id, article_id)
            SELECT watch_id, article_id FROM unnest({watch_ids}::bigint[], {candidate_ids}::bigint[])
                AS candidates (watch_id, article_id) JOIN watches w ON w.id = watch_id
            FOR KEY SHARE OF w  -- waits for a concurrent deletion of the watch
            ON CONFLICT DO NOTHING
        """)


def copy_alert_states(conn: Connection, source_article_id: int, target_article_id: int) -> None:
    """Copies an article's alerts to its survivor in a merge, or to its copy in a split, so that none is repeated."""
    query = t"""
        SELECT user_id FROM alerts JOIN watches w ON w.id = watch_id
        WHERE article_id = {source_article_id} AND NOT is_notified
    """
    if user_ids := fetch_column(conn, query):
        _enqueue_alert_jobs(conn, user_ids)
    conn.execute(t"""
        INSERT INTO alerts (watch_id, article_id, is_notified)
        SELECT watch_id, {target_article_id}, is_notified FROM alerts JOIN watches w ON w.id = watch_id
        WHERE article_id = {source_article_id} FOR KEY SHARE OF w
        ON CONFLICT (watch_id, article_id) DO UPDATE SET is_notified = true WHERE excluded.is_notified
    """)


def _enqueue_alert_jobs(conn: Connection, user_ids: list[int]) -> None:
    """Call it before writing to `alerts`: the alert job's commit also locks `jobs` first."""
    enqueue_jobs(conn, JobType.ALERT, user_ids, not_before=fetch_scalar(conn, t"SELECT now() + {ALERT_BATCHING_DELAY}"))
