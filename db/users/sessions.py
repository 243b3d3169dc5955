"""Stores sign-in sessions, single-use account links, and password attempts for rate limiting."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from db.connection import Connection, fetch_record
from db.users.accounts import User, build_user_columns
from db.users.credentials import generate_secret, hash_secret

AccountLinkPurpose = Literal["first-admin", "password", "sign-in"]

SESSION_IDLE_TIMEOUT = timedelta(days=30)
ACCOUNT_LINK_TTL = timedelta(days=7)
PASSWORD_ATTEMPT_WINDOW = timedelta(minutes=15)
# The lowest limit is per account and network together, so that one attacker cannot lock a user out.
MAX_ATTEMPTS_PER_ACCOUNT_AND_NETWORK = 5
MAX_ATTEMPTS_PER_NETWORK = 30
MAX_ATTEMPTS_PER_ACCOUNT = 50


@dataclass(frozen=True, slots=True)
class AccountLink:
    purpose: AccountLinkPurpose
    user_id: int | None


def insert_session(conn: Connection, user_id: int, now: datetime) -> str:
    conn.execute(t"DELETE FROM sessions WHERE last_used_at < {now - SESSION_IDLE_TIMEOUT}")
    secret = generate_secret()
    conn.execute(t"""
        INSERT INTO sessions (secret_hash, user_id, last_used_at) VALUES ({hash_secret(secret)}, {user_id}, {now})
    """)
    return secret


def resume_session(conn: Connection, secret: str, now: datetime) -> User | None:
    """Returns the enabled user of an unexpired session, and updates `last_used_at` at most once an hour."""
    query = t"""
        WITH active_session AS (
            SELECT secret_hash, user_id FROM sessions
            WHERE secret_hash = {hash_secret(secret)} AND last_used_at > {now - SESSION_IDLE_TIMEOUT}
        ), touched AS (
            UPDATE sessions SET last_used_at = {now}
            WHERE secret_hash IN (SELECT secret_hash FROM active_session) AND last_used_at < {now} - interval '1 hour'
        )
        SELECT {build_user_columns("u"):q} FROM active_session JOIN users u ON id = user_id WHERE disabled_at IS NULL
    """
    return fetch_record(conn, User, query)


def delete_session(conn: Connection, secret: str) -> None:
    conn.execute(t"DELETE FROM sessions WHERE secret_hash = {hash_secret(secret)}")


def insert_account_link(
    conn: Connection, purpose: AccountLinkPurpose, user_id: int | None, now: datetime, creator_id: int | None
) -> str:
    """Inserts a link and returns its secret. It replaces the user's previous link for the same `purpose`."""
    conn.execute(t"DELETE FROM account_links WHERE expires_at < {now} OR (purpose, user_id) = ({purpose}, {user_id})")
    secret = generate_secret()
    conn.execute(t"""
        INSERT INTO account_links (secret_hash, purpose, user_id, created_by, expires_at)
        VALUES ({hash_secret(secret)}, {purpose}, {user_id}, {creator_id}, {now + ACCOUNT_LINK_TTL})
    """)
    return secret


def find_account_link(conn: Connection, secret: str, now: datetime) -> AccountLink | None:
    query = t"""
        SELECT purpose, user_id FROM account_links WHERE secret_hash = {hash_secret(secret)} AND expires_at > {now}
    """
    return fetch_record(conn, AccountLink, query)


def consume_account_link(conn: Connection, secret: str, link: AccountLink) -> bool:
    """Deletes every link with the purpose and user of `link`. Returns False if `secret` was already consumed."""
    deleted_rows = conn.execute(t"""
        DELETE FROM account_links
        WHERE purpose = {link.purpose} AND user_id IS NOT DISTINCT FROM {link.user_id} RETURNING secret_hash
    """)
    return hash_secret(secret) in {row.secret_hash for row in deleted_rows}


def try_record_password_attempt(conn: Connection, email: str, network: str, now: datetime) -> bool:
    """Records a password attempt, or returns False if a rate limit is reached.

    The attempt is recorded before the password is verified, so the limits also hold for concurrent requests.
    """
    query = t"""
        WITH submitted AS (SELECT sha256(convert_to(lower({email.strip()}), 'utf8')) AS hash)
        INSERT INTO password_attempts (email_hash, network, attempted_at)
        SELECT (SELECT hash FROM submitted), {network}, {now} FROM password_attempts, submitted
        HAVING count(*) FILTER (WHERE email_hash = hash AND network = {network})
                < {MAX_ATTEMPTS_PER_ACCOUNT_AND_NETWORK}
            AND count(*) FILTER (WHERE network = {network}) < {MAX_ATTEMPTS_PER_NETWORK}
            AND count(*) FILTER (WHERE email_hash = hash) < {MAX_ATTEMPTS_PER_ACCOUNT}
    """
    with conn.transaction():
        conn.execute("LOCK password_attempts IN EXCLUSIVE MODE")
        conn.execute(t"DELETE FROM password_attempts WHERE attempted_at < {now - PASSWORD_ATTEMPT_WINDOW}")
        return conn.execute(query).rowcount == 1


def delete_password_attempts(conn: Connection, email: str, network: str) -> None:
    conn.execute(t"""
        DELETE FROM password_attempts
        WHERE email_hash = sha256(convert_to(lower({email.strip()}), 'utf8')) AND network = {network}
    """)
