"""Stores whether each reader receives their personal digest by mail, and on which weekdays."""

from dataclasses import dataclass
from datetime import date

from db.connection import Connection, fetch_record, fetch_scalar
from db.digests.deliveries import delete_expired_deliveries, enqueue_delivery

ALL_WEEKDAYS = [1, 2, 3, 4, 5, 6, 7]  # ISO weekdays: 1 is Monday


@dataclass(frozen=True, slots=True)
class MailPreferences:
    enabled: bool
    weekdays: list[int]


def load_mail_preferences(conn: Connection, user_id: int) -> MailPreferences:
    query = t"SELECT enabled, weekdays FROM mail_preferences WHERE user_id = {user_id}"
    return fetch_record(conn, MailPreferences, query) or MailPreferences(False, ALL_WEEKDAYS)


def set_mail_preferences(conn: Connection, user_id: int, is_enabled: bool, weekdays: list[int]) -> None:
    conn.execute(t"""
        INSERT INTO mail_preferences (user_id, enabled, weekdays) VALUES ({user_id}, {is_enabled}, {weekdays})
        ON CONFLICT (user_id) DO UPDATE SET enabled = excluded.enabled, weekdays = excluded.weekdays
    """)


def is_subscribed_to_mail(conn: Connection, secret: str) -> bool | None:
    """Returns whether mail is enabled for the reader with the unsubscribe `secret`, or None if it is unknown."""
    query = t"SELECT enabled FROM mail_preferences WHERE unsubscribe_secret = {secret}"
    is_enabled: bool | None = fetch_scalar(conn, query)
    return is_enabled


def unsubscribe_from_mail(conn: Connection, secret: str) -> None:
    conn.execute(t"UPDATE mail_preferences SET enabled = false WHERE unsubscribe_secret = {secret}")


def enqueue_digest_mail(conn: Connection, user_id: int, digest_id: int, day: date) -> None:
    """Enqueues a digest's mail once, if it covers one of the user's weekdays. It supersedes any unsent digest mail."""
    query = t"""
        SELECT enabled AND weekdays && ARRAY(
            SELECT extract(isodow FROM {day} - days_ago)::int FROM generate_series(0, 6) AS days_ago
            WHERE days_ago = 0
                OR {day} - days_ago > (SELECT max(day) FROM digests WHERE user_id = {user_id} AND day < {day})
        )
        FROM mail_preferences WHERE user_id = {user_id}
    """
    delete_expired_deliveries(conn, user_id)
    if fetch_scalar(conn, query):
        enqueue_delivery(conn, user_id, "digest", digest_id=digest_id)
