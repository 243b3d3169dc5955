"""Admins' management of accounts."""

from db.connection import Connection
from db.digests.deliveries import enqueue_delivery
from db.errors import DaybriefError
from db.users.accounts import User, disable_user, enable_user, find_user, list_users, set_user_email, set_user_role
from db.users.roles import Role
from presentation.formats.email_addresses import validate_email
from presentation.services.accounts.one_time_links import PasswordLink, create_password_link
from presentation.services.accounts.user_accounts import (
    check_not_last_admin,
    create_account,
    ensure_admin,
    remove_account,
)
from presentation.services.actors import Actor, require_role
from presentation.services.errors import NotFoundError


class AccountEnabledError(DaybriefError):
    """An account must be disabled before it is deleted."""


def list_accounts(conn: Connection, actor: Actor) -> list[User]:
    require_role(actor, "admin")
    return list_users(conn)


def get_account(conn: Connection, actor: Actor, user_id: int) -> User:
    require_role(actor, "admin")
    if user := find_user(conn, user_id):
        return user
    raise NotFoundError("account")


def invite_user(
    conn: Connection, actor: Actor, email: str, role: Role, name: str = "", *, should_mail: bool = False
) -> PasswordLink:
    """Creates an account, and the link that sets its first password."""
    require_role(actor, "admin")
    with conn.transaction():
        user = create_account(conn, email, role, name)
        url = create_password_link(conn, user, actor.id)
        if should_mail:
            enqueue_delivery(conn, user.id, "invitation", link=url)
    return PasswordLink(user.email, url)


def issue_password_link(conn: Connection, actor: Actor, user_id: int) -> PasswordLink:
    with conn.transaction():
        user = get_account(conn, actor, user_id)
        return PasswordLink(user.email, create_password_link(conn, user, actor.id))


def recover_admin(conn: Connection, actor: Actor, email: str) -> PasswordLink:
    """Makes the account with `email` an enabled admin, creating it if needed, and issues its password link."""
    require_role(actor, "admin")
    with conn.transaction():
        return issue_password_link(conn, actor, ensure_admin(conn, email).id)


def change_account_email(conn: Connection, actor: Actor, user_id: int, email: str) -> str:
    """Returns `email` as stored. Admins only: emails are not verified, and single sign-on identifies users by them."""
    user = get_account(conn, actor, user_id)
    if not set_user_email(conn, user.id, email := validate_email(email)):
        raise DaybriefError(f"{email} belongs to another account. Choose another address.")
    return email


def change_account_role(conn: Connection, actor: Actor, user_id: int, role: Role) -> User:
    with conn.transaction():
        user = get_account(conn, actor, user_id)
        if role != "admin":
            check_not_last_admin(conn, user_id)
        set_user_role(conn, user_id, role)
    return user


def disable_account(conn: Connection, actor: Actor, user_id: int) -> User:
    with conn.transaction():
        user = get_account(conn, actor, user_id)
        check_not_last_admin(conn, user_id)
        disable_user(conn, user_id)
    return user


def enable_account(conn: Connection, actor: Actor, user_id: int) -> User:
    user = get_account(conn, actor, user_id)
    enable_user(conn, user_id)
    return user


def delete_disabled_account(conn: Connection, actor: Actor, user_id: int) -> User:
    with conn.transaction():
        user = get_account(conn, actor, user_id)
        if not user.disabled_at:
            raise AccountEnabledError(f"Disable {user.email} before deleting their account.")
        remove_account(conn, user_id)
    return user
