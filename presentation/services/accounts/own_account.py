"""A user's changes to their own account."""

from dataclasses import dataclass
from datetime import datetime

from db.connection import Connection
from db.errors import DaybriefError
from db.users.accounts import User, set_password_hash
from presentation.services.accounts.passwords import authenticate_password, hash_password
from presentation.services.accounts.sessions import Session, start_session
from presentation.services.accounts.user_accounts import remove_account


@dataclass(frozen=True)
class Reauthentication:
    """Evidence that the user is present, so that an unattended session cannot take over or delete the account."""

    password: str
    is_proxy_authenticated: bool
    client_network: str
    now: datetime


def change_own_password(conn: Connection, user: User, new_password: str, reauthentication: Reauthentication) -> Session:
    """Sets the password, which ends all of the user's sessions. Returns a new one."""
    if reauthentication.is_proxy_authenticated:
        raise DaybriefError("You sign in through single sign-on, so your password is not Daybrief's to change.")
    _reauthenticate_user(conn, user, reauthentication)
    set_password_hash(conn, user.id, hash_password(new_password))
    return start_session(conn, user, reauthentication.now)


def delete_own_account(
    conn: Connection, user: User, confirmation_email: str, reauthentication: Reauthentication
) -> None:
    if confirmation_email.strip().lower() != user.email.lower():
        raise DaybriefError(f"To delete this account, type its address: {user.email}.")
    _reauthenticate_user(conn, user, reauthentication)
    remove_account(conn, user.id)


def _reauthenticate_user(conn: Connection, user: User, reauthentication: Reauthentication) -> None:
    if user.has_password and not reauthentication.is_proxy_authenticated:
        with authenticate_password(
            conn,
            user.email,
            reauthentication.password,
            reauthentication.client_network,
            reauthentication.now,
            "That is not your current password.",
        ):
            pass
