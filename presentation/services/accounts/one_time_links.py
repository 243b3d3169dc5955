"""Creates and redeems one-time links: for the first admin, to set a password, and to sign in."""

from dataclasses import dataclass
from datetime import UTC, datetime

from db.connection import Connection
from db.digests.deliveries import count_deliveries_in_last_hour, enqueue_delivery
from db.errors import DaybriefError
from db.users.accounts import User, find_user, list_active_admins, reset_password_hash
from db.users.sessions import (
    ACCOUNT_LINK_TTL,
    AccountLink,
    AccountLinkPurpose,
    consume_account_link,
    delete_password_attempts,
    find_account_link,
    insert_account_link,
    try_record_password_attempt,
)
from presentation.formats.email_addresses import validate_email
from presentation.services.accounts.passwords import hash_password
from presentation.services.accounts.sessions import Session, start_session
from presentation.services.accounts.settings import AuthenticationSettings
from presentation.services.accounts.user_accounts import change_account_name, ensure_admin, find_account
from presentation.settings import SiteSettings

LINK_TTL_DAYS = ACCOUNT_LINK_TTL.days
MAX_RESET_MAILS_PER_HOUR = 3


class ExpiredLinkError(DaybriefError):
    def __init__(self) -> None:
        super().__init__("This link has been used or has expired. Sign in, or ask an admin for a new link.")


@dataclass(frozen=True)
class PasswordLink:
    email: str
    url: str


@dataclass(frozen=True)
class ValidLink:
    secret: str
    purpose: AccountLinkPurpose
    user: User | None  # None for the first admin, whose account does not exist yet

    @property
    def is_for_new_user(self) -> bool:
        return self.purpose != "sign-in" and not (self.user and self.user.has_password)


def create_first_admin_link(conn: Connection) -> str | None:
    """Returns a link that creates the first admin, or None if an admin can already sign in."""
    return None if can_admin_sign_in(conn) else _create_link(conn, "first-admin", None)


def create_password_link(conn: Connection, user: User, creator_id: int | None = None) -> str:
    if user.disabled_at:
        raise DaybriefError(f"The account of {user.email} is disabled. Enable it first.")
    return _create_link(conn, "password", user.id, creator_id)


def create_sign_in_link(conn: Connection, user_id: int) -> str:
    """Returns a link that signs `user_id` in and redirects to Today."""
    return _create_link(conn, "sign-in", user_id)


def request_password_reset(conn: Connection, email: str, client_network: str, now: datetime) -> None:
    """Queues a mail with a password link. The result does not reveal whether `email` has an account."""
    email = validate_email(email)
    # Rate-limited under a key separate from sign-in, so that reset requests cannot lock the account's owner out.
    if not try_record_password_attempt(conn, f"reset {email}", client_network, now):
        raise DaybriefError("That is too many tries. Wait a quarter of an hour.")
    with conn.transaction():
        user = find_account(conn, email)
        can_reset = user and user.has_password and not user.disabled_at
        if user and can_reset and count_deliveries_in_last_hour(conn, user.id, "password") < MAX_RESET_MAILS_PER_HOUR:
            enqueue_delivery(conn, user.id, "password", link=create_password_link(conn, user))


def is_link_valid(conn: Connection, url: str, now: datetime) -> bool:
    return find_account_link(conn, url.rpartition("/")[2], now) is not None


def get_valid_link(conn: Connection, secret: str, now: datetime) -> ValidLink:
    """Returns the link with `secret` without consuming it, or raises `ExpiredLinkError`."""
    link = find_account_link(conn, secret, now)
    if not link or (link.purpose == "first-admin" and can_admin_sign_in(conn)):
        raise ExpiredLinkError
    return ValidLink(secret, link.purpose, find_user(conn, link.user_id) if link.user_id else None)


def redeem_link(
    conn: Connection, link: ValidLink, *, email: str, name: str, password: str, client_network: str, now: datetime
) -> Session:
    """Consumes `link` and signs in. `email` is for the first admin; a sign-in link needs no `name` or `password`."""
    with conn.transaction():
        if not consume_account_link(conn, link.secret, AccountLink(link.purpose, link.user.id if link.user else None)):
            raise ExpiredLinkError
        user = link.user or ensure_admin(conn, email)
        if link.purpose != "sign-in":
            reset_password_hash(conn, user.id, hash_password(password))
            change_account_name(conn, user.id, name or user.name)
            delete_password_attempts(conn, user.email, client_network)
    return start_session(conn, user, now)


def can_admin_sign_in(conn: Connection) -> bool:
    settings = AuthenticationSettings.load()
    sso_provider = settings.identity_header or settings.oidc_issuer
    return any(admin.has_password or sso_provider for admin in list_active_admins(conn))


def _create_link(
    conn: Connection, purpose: AccountLinkPurpose, user_id: int | None, creator_id: int | None = None
) -> str:
    secret = insert_account_link(conn, purpose, user_id, datetime.now(UTC), creator_id)
    return f"{SiteSettings.load().public_url}/join/{secret}"
