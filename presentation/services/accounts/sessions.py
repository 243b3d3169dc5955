"""Starts, resumes and ends browser sessions."""

from dataclasses import dataclass
from datetime import datetime

from db.connection import Connection
from db.users.accounts import User
from db.users.credentials import generate_secret
from db.users.sessions import delete_session, insert_session, resume_session
from presentation.services.accounts.passwords import authenticate_password
from presentation.services.accounts.settings import AuthenticationSettings
from presentation.services.accounts.user_accounts import create_account, find_account
from presentation.services.errors import PermissionDeniedError
from presentation.services.reading.preferences import register_first_sign_in

__all__ = [
    "Session",
    "end_session",
    "generate_secret",
    "resolve_sso_user",
    "resume_session",
    "sign_in_with_password",
    "sign_in_with_verified_email",
    "start_session",
]

INVALID_CREDENTIALS_MESSAGE = "That e-mail address and password do not match an active account."


@dataclass(frozen=True)
class Session:
    user: User
    secret: str


def start_session(conn: Connection, user: User, now: datetime) -> Session:
    """Starts a session for `user`, whom the caller has authenticated."""
    register_first_sign_in(conn, user)
    return Session(user, insert_session(conn, user.id, now))


def end_session(conn: Connection, secret: str) -> None:
    delete_session(conn, secret)


def sign_in_with_password(conn: Connection, email: str, password: str, client_network: str, now: datetime) -> Session:
    with authenticate_password(conn, email, password, client_network, now, INVALID_CREDENTIALS_MESSAGE) as user:
        return start_session(conn, user, now)


def resolve_sso_user(conn: Connection, settings: AuthenticationSettings, email: str) -> User | None:
    """Returns the active user with `email`, which single sign-on has verified, creating one if `settings` allow."""
    user = find_account(conn, email)
    if not user and settings.identity_adds_readers:
        user = create_account(conn, email)
    if not user or user.disabled_at:
        return None
    register_first_sign_in(conn, user)
    return user


def sign_in_with_verified_email(
    conn: Connection, settings: AuthenticationSettings, email: str, now: datetime
) -> Session:
    """Signs in the account whose `email` an OpenID Connect provider has verified."""
    user = resolve_sso_user(conn, settings, email)
    # Only ASCII letters may differ in case. The account lookup folds Unicode case, which maps the Kelvin sign to "k".
    if not user or user.email.encode().lower() != email.encode().lower():
        raise PermissionDeniedError(f"{email} has no active account here. Ask an admin for one.")
    return start_session(conn, user, now)
