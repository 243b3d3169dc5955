"""Selects the account on whose behalf a command acts."""

from db.connection import Connection
from db.errors import DaybriefError
from db.users.accounts import User, list_users
from presentation.services.accounts.user_accounts import require_account


def select_account(conn: Connection, email: str | None) -> User:
    """Returns the account with `email`. Without `email`, returns the only account if there is exactly one."""
    if email:
        return require_account(conn, email)
    if len(users := list_users(conn)) == 1:
        return users[0]
    raise DaybriefError(
        "Say whose with --reader EMAIL." if users else "Add an account first: `daybrief users add EMAIL`."
    )
