"""Stores a briefing's recipients: email addresses, with or without an account, and webhooks."""

from dataclasses import dataclass
from string.templatelib import Template

from psycopg.types.json import Jsonb

from db.connection import Connection, fetch_records
from db.digests.deliveries import DeliveryState
from db.messages import Message, parse_message_column
from db.users.watches import Webhook


@dataclass(frozen=True, slots=True)
class Recipient:
    id: int
    briefing_id: int
    user_id: int | None
    email: str | None  # for a recipient with an account, the account's current email
    webhook: Webhook | None
    secret: str  # authorises reading the briefing and unsubscribing
    has_unsubscribed: bool
    is_disabled: bool  # whether its account is disabled
    state: DeliveryState | None  # of its last delivery
    error: Message | None


def _select_recipients(conn: Connection, clauses: Template) -> list[Recipient]:
    """Selects recipients. `clauses` starts at WHERE, and refers to `recipients` by table name."""
    query = t"""
        SELECT recipients.id, briefing_id, user_id, coalesce(u.email, recipients.email) AS email, webhook, secret,
            unsubscribed_at IS NOT NULL AS has_unsubscribed, u.disabled_at IS NOT NULL AS is_disabled,
            last_delivery.state, last_delivery.error
        FROM recipients LEFT JOIN users u ON u.id = user_id
        LEFT JOIN LATERAL (
            SELECT state, error FROM deliveries WHERE recipient_id = recipients.id ORDER BY id DESC LIMIT 1
        ) last_delivery ON true
        {clauses:q}
    """
    rows = fetch_records(conn, dict, query)
    return [Recipient(**parse_message_column(row, "error")) for row in rows]


def list_briefing_recipients(conn: Connection, briefing_id: int) -> list[Recipient]:
    return _select_recipients(conn, t"WHERE briefing_id = {briefing_id} ORDER BY email, recipients.id")


def list_recipients_for_user(conn: Connection, user_id: int) -> list[Recipient]:
    """Lists the user's recipient rows, including those added by email before the account existed."""
    clauses = t"""
        WHERE user_id = {user_id}
            OR user_id IS NULL AND lower(recipients.email) = (SELECT lower(email) FROM users WHERE id = {user_id})
    """
    return _select_recipients(conn, clauses)


def find_recipient_by_secret(conn: Connection, secret: str) -> Recipient | None:
    return next(iter(_select_recipients(conn, t"WHERE secret = {secret}")), None)


def insert_email_recipients(conn: Connection, briefing_id: int, emails: list[str]) -> None:
    query = t"""
        INSERT INTO recipients (briefing_id, email, user_id)
        SELECT {briefing_id}, new_email, (SELECT id FROM users WHERE lower(email) = lower(new_email))
        FROM unnest({emails}::text[]) AS new_email
    """
    conn.execute(query)


def insert_webhook_recipient(conn: Connection, briefing_id: int, webhook: Webhook) -> None:
    conn.execute(t"INSERT INTO recipients (briefing_id, webhook) VALUES ({briefing_id}, {Jsonb(webhook)})")


def delete_recipient(conn: Connection, briefing_id: int, recipient_id: int) -> bool:
    """Deletes a recipient, unless it has unsubscribed: that row is kept so that nobody can add it again."""
    query = t"""
        DELETE FROM recipients WHERE briefing_id = {briefing_id} AND id = {recipient_id} AND unsubscribed_at IS NULL
    """
    return conn.execute(query).rowcount > 0


def set_recipient_unsubscribed(conn: Connection, recipient_id: int, is_unsubscribed: bool) -> None:
    conn.execute(t"""
        UPDATE recipients SET unsubscribed_at = CASE WHEN {is_unsubscribed} THEN now() END WHERE id = {recipient_id}
    """)
