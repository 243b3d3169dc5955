"""The rules of an account, whoever acts on it: an admin, its owner, a one-time link or single sign-on."""

from db.connection import Connection
from db.errors import DaybriefError
from db.users.accounts import (
    User,
    delete_user,
    enable_user,
    find_user_by_email,
    insert_user,
    lock_active_admins,
    set_user_name,
    set_user_role,
)
from db.users.roles import Role
from presentation.formats.email_addresses import normalize_email, validate_email
from presentation.i18n.formatting import pluralize

MAX_DISPLAY_NAME_LENGTH = 100


def validate_display_name(raw_name: str) -> str:
    name = " ".join(raw_name.split())
    if len(name) > MAX_DISPLAY_NAME_LENGTH:
        raise DaybriefError(f"A name can have at most {MAX_DISPLAY_NAME_LENGTH} characters.")
    return name


def get_account_status(user: User) -> str:
    return "disabled" if user.disabled_at else "active" if user.has_password else "no password yet"


def describe_sign_in_access(user: User) -> str:
    return "They can sign in again." if user.has_password else "They have no password yet, and need a new link for one."


def describe_own_feed_limit(user: User, limit: int) -> str:
    if limit:
        return f"{user.email} can have {pluralize(limit, 'feed')} of their own."
    return f"{user.email} cannot add feeds of their own. Any that they have stay."


def find_account(conn: Connection, email: str) -> User | None:
    return find_user_by_email(conn, normalize_email(email))


def require_account(conn: Connection, email: str) -> User:
    if user := find_account(conn, email):
        return user
    raise DaybriefError(f"There is no account for {email}. `daybrief users list` shows those that there are.")


def create_account(conn: Connection, email: str, role: Role = "reader", name: str = "") -> User:
    if user := insert_user(conn, email := validate_email(email), role, validate_display_name(name)):
        return user
    raise DaybriefError(f"{email} already has an account. Reset its password to get a new link.")


def ensure_admin(conn: Connection, email: str) -> User:
    """Makes the account with `email` an enabled admin, creating it if it does not exist."""
    user = find_account(conn, email) or create_account(conn, email)
    set_user_role(conn, user.id, "admin")
    enable_user(conn, user.id)
    return require_account(conn, email)


def change_account_name(conn: Connection, user_id: int, name: str) -> None:
    set_user_name(conn, user_id, validate_display_name(name))


def remove_account(conn: Connection, user_id: int) -> None:
    with conn.transaction():
        check_not_last_admin(conn, user_id)
        delete_user(conn, user_id)


def check_not_last_admin(conn: Connection, user_id: int) -> None:
    """Raises if `user_id` is the only enabled admin. Locks the admins until the caller's transaction ends."""
    admins = lock_active_admins(conn)
    if [admin.id for admin in admins] == [user_id]:
        raise DaybriefError(f"{admins[0].email} is the last admin. Make someone else an admin first.")
