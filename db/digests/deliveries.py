"""Stores deliveries: one digest, alert or account link to one email address or webhook, with its state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from string.templatelib import Template
from typing import Any, Literal, TypedDict
from uuid import UUID

from psycopg.types.json import Jsonb

from db.connection import Connection, fetch_records, fetch_scalar
from db.messages import Message, MessageCode, parse_message_column
from db.queue.jobs import JobType, Priority, enqueue_jobs

INITIAL_DELIVERY_RETRY_DELAY = timedelta(minutes=1)
MAX_DELIVERY_RETRY_DELAY = timedelta(minutes=30)
DELIVERY_TTL = timedelta(hours=20)  # after this, the next daily digest is almost due
DELIVERY_RETENTION = timedelta(days=30)

DeliveryPurpose = Literal["digest", "test", "draft", "alert", "invitation", "password"]
DeliveryState = Literal["waiting", "sent", "failed", "withdrawn"]


class WebhookRequest(TypedDict):
    """A request for the crawler to send to a webhook. It is stored as JSON, so the keys must not change."""

    url: str
    headers: dict[str, str]
    body: str


@dataclass(frozen=True, slots=True)
class Delivery:
    id: int
    user_id: int  # the owner of the digest, briefing, watch or account
    purpose: DeliveryPurpose
    email: str | None  # None for a webhook
    digest_id: int | None
    briefing_id: int | None
    watch_id: int | None
    article_ids: list[int] | None  # of an alert
    link: str | None  # the URL for setting a password; cleared once it is sent
    webhook_request: WebhookRequest | None
    message_id: UUID
    unsubscribe_secret: str | None
    is_to_owner: bool
    state: DeliveryState
    attempts: int
    error: Message | None
    created_at: datetime
    retry_at: datetime | None
    sent_at: datetime | None


def _select_deliveries(conn: Connection, clauses: Template) -> list[Delivery]:
    """Selects deliveries. `clauses` starts at WHERE, and refers to `deliveries` and `recipients` by table name."""
    query = t"""
        SELECT deliveries.id, deliveries.user_id, purpose, digest_id, digests.briefing_id, watch_id, article_ids, link,
            webhook_request, message_id, state, attempts, error, deliveries.created_at, retry_at, sent_at,
            CASE WHEN webhook_request IS NULL THEN coalesce(account.email, recipients.email, owner.email) END AS email,
            coalesce(recipients.secret, mail_preferences.unsubscribe_secret) AS unsubscribe_secret,
            recipients.id IS NULL OR recipients.user_id IS NOT DISTINCT FROM deliveries.user_id AS is_to_owner
        FROM deliveries JOIN users owner ON owner.id = deliveries.user_id
        LEFT JOIN mail_preferences ON mail_preferences.user_id = owner.id
        LEFT JOIN digests ON digests.id = digest_id
        LEFT JOIN recipients ON recipients.id = recipient_id LEFT JOIN users account ON account.id = recipients.user_id
        {clauses:q}
    """
    rows = fetch_records(conn, dict, query)
    return [Delivery(**parse_message_column(row, "error")) for row in rows]


def enqueue_delivery(conn: Connection, user_id: int, purpose: DeliveryPurpose, **column_values: Any) -> None:
    """Enqueues a mail, or a webhook post if `column_values` has `webhook_request`.

    A digest is delivered at most once to each recipient.
    """
    enqueue_deliveries(conn, purpose, [{"user_id": user_id, **column_values}])


def enqueue_deliveries(conn: Connection, purpose: DeliveryPurpose, rows: Sequence[Mapping[str, Any]]) -> None:
    columns = t"user_id, webhook_request, digest_id, recipient_id, watch_id, article_ids, link"
    query = t"""
        INSERT INTO deliveries (purpose, {columns:q})
        SELECT {purpose}, {columns:q} FROM jsonb_populate_recordset(NULL::deliveries, {Jsonb(rows)})
        ON CONFLICT DO NOTHING RETURNING id, webhook_request IS NOT NULL
    """
    is_webhook_by_id = dict(conn.execute(query))
    _enqueue_send_jobs(conn, is_webhook_by_id, Priority.NORMAL if purpose == "digest" else Priority.URGENT)


def _enqueue_send_jobs(
    conn: Connection, is_webhook_by_id: Mapping[int, bool], priority: int, not_before: datetime | None = None
) -> None:
    # Each webhook job gets a unique host key, so that a hanging request does not block the others.
    hosts = {delivery_id: f"webhook {delivery_id}" for delivery_id in is_webhook_by_id if is_webhook_by_id[delivery_id]}
    enqueue_jobs(conn, JobType.WEBHOOK, hosts, hosts=hosts.values(), priority=priority, not_before=not_before)
    enqueue_jobs(conn, JobType.MAIL, is_webhook_by_id.keys() - hosts.keys(), priority=priority, not_before=not_before)


def count_deliveries_in_last_hour(conn: Connection, user_id: int, purpose: DeliveryPurpose) -> int:
    """Counts the user's deliveries for `purpose`. It locks the user's row to serialise concurrent rate limit checks."""
    conn.execute(t"SELECT FROM users WHERE id = {user_id} FOR NO KEY UPDATE")
    query = t"""
        SELECT count(*) FROM deliveries
        WHERE (user_id, purpose) = ({user_id}, {purpose}) AND created_at > now() - interval '1 hour'
    """
    return int(fetch_scalar(conn, query))


def filter_sendable_deliveries(conn: Connection, delivery_ids: list[int]) -> dict[int, Delivery]:
    """Returns, by id, the deliveries that are still to be sent.

    It first withdraws those whose account is disabled, whose recipient or channel has been turned off, whose draft has
    been sent, or whose digest is superseded. It then fails those older than `DELIVERY_TTL`.
    """
    conn.execute(t"""
        UPDATE deliveries d SET state = 'withdrawn', retry_at = NULL, link = NULL
        FROM users u WHERE d.id = ANY({delivery_ids}::bigint[]) AND d.state = 'waiting' AND u.id = d.user_id AND (
            u.disabled_at IS NOT NULL OR EXISTS (
                SELECT FROM recipients r LEFT JOIN users account ON account.id = r.user_id
                WHERE r.id = d.recipient_id AND coalesce(r.unsubscribed_at, account.disabled_at) IS NOT NULL
            ) OR EXISTS (
                SELECT FROM watches w
                WHERE w.id = d.watch_id AND CASE WHEN d.webhook_request IS NULL THEN NOT w.alert_by_mail
                    ELSE w.webhook ->> 'url' IS DISTINCT FROM d.webhook_request ->> 'url' END
            ) OR d.purpose = 'draft' AND NOT (SELECT draft FROM digests WHERE id = d.digest_id)
            OR d.purpose = 'digest' AND d.recipient_id IS NULL AND (
                NOT EXISTS (SELECT FROM mail_preferences WHERE user_id = u.id AND enabled) OR EXISTS (
                    SELECT FROM deliveries n WHERE n.user_id = u.id AND n.purpose = 'digest' AND n.recipient_id IS NULL
                        AND n.digest_id > d.digest_id
                )
            )
        )
    """)
    conn.execute(t"""
        UPDATE deliveries SET state = 'failed', retry_at = NULL, link = NULL,
            error = coalesce(error, {Jsonb(Message(MessageCode.DELIVERY_EXPIRED))})
        WHERE id = ANY({delivery_ids}::bigint[]) AND state = 'waiting' AND created_at < now() - {DELIVERY_TTL}
    """)
    deliveries = _select_deliveries(conn, t"WHERE deliveries.id = ANY({delivery_ids}::bigint[]) AND state = 'waiting'")
    return {delivery.id: delivery for delivery in deliveries}


def record_delivery_sent(conn: Connection, delivery_id: int) -> None:
    query = t"""
        UPDATE deliveries SET state = 'sent', sent_at = now(), attempts = attempts + 1, error = NULL, retry_at = NULL,
            link = NULL
        WHERE id = {delivery_id}
    """
    conn.execute(query)


def cancel_delivery(conn: Connection, delivery_id: int) -> None:
    conn.execute(t"UPDATE deliveries SET state = 'withdrawn', retry_at = NULL WHERE id = {delivery_id}")


def record_delivery_failure(conn: Connection, delivery: Delivery, error: Message, *, is_permanent: bool) -> None:
    """Records `error`, and enqueues a retry with exponential backoff.

    A "test" delivery is never retried, because a user is waiting for its result.
    """
    delay = min(INITIAL_DELIVERY_RETRY_DELAY * 2 ** min(delivery.attempts, 10), MAX_DELIVERY_RETRY_DELAY)
    retry_at = fetch_scalar(conn, t"SELECT now() + {delay}")
    should_retry = not is_permanent and delivery.purpose != "test" and retry_at < delivery.created_at + DELIVERY_TTL
    state, retry_at, link = ("waiting", retry_at, delivery.link) if should_retry else ("failed", None, None)
    conn.execute(t"""
        UPDATE deliveries SET state = {state}, attempts = attempts + 1, error = {Jsonb(error)}, retry_at = {retry_at},
            link = {link}
        WHERE id = {delivery.id}
    """)
    if should_retry:
        _enqueue_send_jobs(conn, {delivery.id: bool(delivery.webhook_request)}, Priority.NORMAL, retry_at)


def find_latest_mail_delivery(conn: Connection, user_id: int) -> Delivery | None:
    """Returns the newest delivery of the user's personal digest or of a test mail, unless it was withdrawn."""
    clauses = t"""
        WHERE deliveries.user_id = {user_id} AND purpose IN ('digest', 'test') AND recipients.id IS NULL
            AND watch_id IS NULL AND state <> 'withdrawn'
        ORDER BY deliveries.id DESC LIMIT 1
    """
    return next(iter(_select_deliveries(conn, clauses)), None)


def list_watch_deliveries(conn: Connection, watch_id: int, limit: int) -> list[Delivery]:
    clauses = t"WHERE watch_id = {watch_id} AND state <> 'withdrawn' ORDER BY deliveries.id DESC LIMIT {limit}"
    return _select_deliveries(conn, clauses)


def list_failed_mail_deliveries(conn: Connection, limit: int = 50) -> list[Delivery]:
    """Lists the last 7 days' mails that await a retry or have failed, newest first.

    A failed mail is omitted once a later mail to the same recipient has been sent.
    """
    clauses = t"""
        WHERE error IS NOT NULL AND webhook_request IS NULL AND deliveries.created_at > now() - interval '7 days' AND (
            state = 'waiting' OR state = 'failed' AND NOT EXISTS (
                SELECT FROM deliveries later
                WHERE later.user_id = deliveries.user_id AND later.webhook_request IS NULL
                    AND later.sent_at > deliveries.created_at
                    AND later.recipient_id IS NOT DISTINCT FROM deliveries.recipient_id
            )
        )
        ORDER BY deliveries.id DESC LIMIT {limit}
    """
    return _select_deliveries(conn, clauses)


def delete_expired_deliveries(conn: Connection, user_id: int) -> None:
    conn.execute(t"DELETE FROM deliveries WHERE user_id = {user_id} AND created_at < now() - {DELIVERY_RETENTION}")
