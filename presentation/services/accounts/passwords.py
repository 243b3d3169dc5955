"""Argon2id password hashing, and rate limiting of password attempts."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from threading import Lock

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from db.connection import Connection
from db.errors import DaybriefError
from db.users.accounts import User, lock_password_hash
from db.users.credentials import generate_secret
from db.users.sessions import PASSWORD_ATTEMPT_WINDOW, delete_password_attempts, try_record_password_attempt
from presentation.formats.email_addresses import normalize_email
from presentation.services.accounts.user_accounts import find_account

MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 1000

# OWASP's parameters. The lock serializes hashing, which limits concurrent sign-ins to 19 MB.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_hasher_lock = Lock()


class TooManyAttemptsError(DaybriefError):
    """The rate limit of password attempts is reached."""


def hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise DaybriefError(
            f"A password needs {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH:,} characters. A few words do well."
        )
    with _hasher_lock:
        return _hasher.hash(_normalize_password(password))


@contextmanager
def authenticate_password(
    conn: Connection, email: str, password: str, client_network: str, now: datetime, error_message: str
) -> Iterator[User]:
    """Yields the active user with `email` and `password`. An unknown `email` takes as long as a known one.

    The password hash is locked inside the block, so a session created there cannot survive a concurrent change.
    """
    email = normalize_email(email)
    if not try_record_password_attempt(conn, email, client_network, now):
        window_minutes = PASSWORD_ATTEMPT_WINDOW.seconds // 60
        raise TooManyAttemptsError(
            f"Too many wrong passwords. Try again in {window_minutes} minutes, or ask an admin for a reset link."
        )
    user = find_account(conn, email)
    with conn.transaction():
        password_hash = user and lock_password_hash(conn, user.id)
        if not _verify_password(password_hash or _get_dummy_hash(), password) or not user:
            raise DaybriefError(error_message)
        yield user
    delete_password_attempts(conn, email, client_network)


def _verify_password(password_hash: str, password: str) -> bool:
    try:
        with _hasher_lock:
            return _hasher.verify(password_hash, _normalize_password(password))
    except VerificationError:
        return False


def _normalize_password(password: str) -> str:
    # Keyboards differ in which code points they produce for an accented letter.
    return unicodedata.normalize("NFKC", password)


@cache
def _get_dummy_hash() -> str:
    return hash_password(generate_secret())
