"""Loads and resolves the candidate articles of watches' alerts."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from psycopg.types.json import Jsonb

from db.connection import Connection, fetch_column, fetch_records
from db.queue.jobs import JobType


class PendingAlert(NamedTuple):
    """The candidate articles of one watch that have not been evaluated yet."""

    user_id: int
    is_user_enabled: bool
    watch_id: int
    article_ids: list[int]


def list_pending_alerts(conn: Connection, user_ids: list[int]) -> list[PendingAlert]:
    query = t"""
        SELECT w.user_id, u.disabled_at IS NULL AS is_user_enabled, w.id AS watch_id,
            array_agg(a.article_id) AS article_ids
        FROM users u JOIN watches w ON w.user_id = u.id JOIN alerts a ON a.watch_id = w.id
        WHERE u.id = ANY({user_ids}::bigint[]) AND NOT a.is_notified GROUP BY w.id, u.id ORDER BY w.id
    """
    return fetch_records(conn, PendingAlert, query)


def load_notified_story_ids(conn: Connection, watch_id: int, story_ids: list[int]) -> set[int]:
    query = t"""
        SELECT story_id FROM analyses JOIN alerts USING (article_id)
        WHERE story_id = ANY({story_ids}::bigint[]) AND watch_id = {watch_id} AND is_notified
    """
    return set(fetch_column(conn, query))


def resolve_pending_alerts(
    conn: Connection, pending_alerts: Sequence[PendingAlert], notified_ids_by_watch: Mapping[int, Collection[int]]
) -> set[int]:
    """Marks the candidates in `notified_ids_by_watch` as notified and deletes the others.

    Call it after completing the alert jobs. A user whose job remains keeps the other candidates, because a feed that
    they follow may have listed one since it was evaluated. Returns the ids of the watches that still exist.
    """
    watch_ids = [alert.watch_id for alert in pending_alerts]
    query = t"SELECT id FROM watches WHERE id = ANY({watch_ids}::bigint[]) ORDER BY id FOR KEY SHARE"
    existing_watch_ids = set(fetch_column(conn, query))
    rows = [
        {
            "watch_id": alert.watch_id,
            "article_id": article_id,
            "is_notified": article_id in notified_ids_by_watch.get(alert.watch_id, ()),
        }
        for alert in pending_alerts
        for article_id in alert.article_ids
    ]
    conn.execute(t"""
        MERGE INTO alerts a USING jsonb_populate_recordset(NULL::alerts, {Jsonb(rows)}) evaluated
        ON (a.watch_id, a.article_id) = (evaluated.watch_id, evaluated.article_id)
        WHEN MATCHED AND evaluated.is_notified THEN UPDATE SET is_notified = true
        WHEN MATCHED AND NOT a.is_notified AND NOT EXISTS (
            SELECT FROM watches w JOIN jobs j ON j.job_type = {JobType.ALERT.value} AND j.subject_id = w.user_id
            WHERE w.id = a.watch_id
        ) THEN DELETE
    """)
    return existing_watch_ids
