"""`daybrief users`: account management, and recovery for an admin who is locked out."""

from typing import TYPE_CHECKING, Annotated

import typer

from daybrief.commands import open_database
from daybrief.terminal import JsonOption, build_terminal_table, print_json_lines, stderr, stdout, strip_control_chars
from db.errors import DaybriefError
from db.users.roles import Role

if TYPE_CHECKING:
    from presentation.services.accounts.one_time_links import PasswordLink

app = typer.Typer()
users_app = typer.Typer(help="Add accounts, change their roles, and reset their passwords.", no_args_is_help=True)
app.add_typer(users_app, name="users", rich_help_panel="Feeds and readers")

EmailArgument = Annotated[str, typer.Argument(help="The account's e-mail address.", show_default=False)]
ROLE_HELP = "A reader has their own feeds. An operator also looks after shared ones, an admin also accounts and queues."


@users_app.command("add")
def run_users_add(
    email: EmailArgument,
    role: Annotated[Role, typer.Option(help=ROLE_HELP)] = "reader",
    name: Annotated[str, typer.Option(help="What to call them.", show_default=False)] = "",
) -> None:
    """Make an account, and print a one-time link to set its password."""
    from presentation.services.accounts.administration import invite_user
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        link = invite_user(conn, COMMAND_LINE, email, role, name)
    _print_password_link(link, f"Added {link.email} as {role}.")


@users_app.command("list")
def run_users_list(as_json: JsonOption = False) -> None:
    """Show every account, with its role and whether it can sign in."""
    from presentation.services.accounts.administration import list_accounts
    from presentation.services.accounts.user_accounts import get_account_status
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.own_feed_limits import load_own_feed_limits

    with open_database() as conn:
        users, limits = list_accounts(conn, COMMAND_LINE), load_own_feed_limits(conn, COMMAND_LINE)
    rows = [
        {
            "email": user.email,
            "name": user.name,
            "role": user.role,
            "status": get_account_status(user),
            "own_feed_limit": limits[user.id],
        }
        for user in users
    ]
    if as_json:
        print_json_lines(row | {"created_at": user.created_at} for row, user in zip(rows, users, strict=True))
    elif users:
        stdout.print(
            build_terminal_table(
                ["E-mail", "Name", "Role", "Status", "Feed limit"], (list(row.values()) for row in rows)
            )
        )
    else:
        _print_message("There are no accounts yet. Make one with `daybrief users add EMAIL --role admin`.")


@users_app.command("role")
def run_users_role(email: EmailArgument, role: Annotated[Role, typer.Argument(help=ROLE_HELP)]) -> None:
    """Change an account's role. The last admin stays an admin."""
    from presentation.services.accounts.administration import change_account_role
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        change_account_role(conn, COMMAND_LINE, require_account(conn, email).id, role)
    _print_message(f"The role of {email} is now {role}.")


@users_app.command("email")
def run_users_email(email: EmailArgument, new_email: Annotated[str, typer.Argument(help="Its new address.")]) -> None:
    """Change the address that an account signs in with and gets mail at."""
    from presentation.services.accounts.administration import change_account_email
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        stored_email = change_account_email(conn, COMMAND_LINE, require_account(conn, email).id, new_email)
    _print_message(f"{email} is now {stored_email}.")


@users_app.command("limit")
def run_users_limit(
    email: EmailArgument, limit: Annotated[int, typer.Argument(help="0 turns off adding feeds.", show_default=False)]
) -> None:
    """Set how many feeds of their own an account can have. Those that it has already stay."""
    from presentation.services.accounts.user_accounts import describe_own_feed_limit, require_account
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.own_feed_limits import change_own_feed_limit

    with open_database() as conn:
        user = require_account(conn, email)
        change_own_feed_limit(conn, COMMAND_LINE, user.id, limit)
    _print_message(describe_own_feed_limit(user, limit))


@users_app.command("reset")
def run_users_reset(email: EmailArgument) -> None:
    """Print a one-time link to set a new password. The old password works until the link is used."""
    from presentation.services.accounts.administration import issue_password_link
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        link = issue_password_link(conn, COMMAND_LINE, require_account(conn, email).id)
    _print_password_link(link, f"Made a link for {link.email}.")


@users_app.command("disable")
def run_users_disable(email: EmailArgument) -> None:
    """Shut an account out: its sessions, links, API tokens, Atom feed and mail end, and its own feeds rest."""
    from presentation.services.accounts.administration import disable_account
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        disable_account(conn, COMMAND_LINE, require_account(conn, email).id)
    _print_message(f"Disabled {email}.")


@users_app.command("enable")
def run_users_enable(email: EmailArgument) -> None:
    """Let a disabled account sign in again."""
    from presentation.services.accounts.administration import enable_account
    from presentation.services.accounts.user_accounts import describe_sign_in_access, require_account
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        user = enable_account(conn, COMMAND_LINE, require_account(conn, email).id)
    _print_message(f"Enabled {email}. {describe_sign_in_access(user)}")


@users_app.command("delete")
def run_users_delete(email: EmailArgument) -> None:
    """Delete a disabled account for good, with its digests, stars, profile and own feeds."""
    from presentation.services.accounts.administration import AccountEnabledError, delete_disabled_account
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        user = require_account(conn, email)
        try:
            delete_disabled_account(conn, COMMAND_LINE, user.id)
        except AccountEnabledError:
            raise DaybriefError(
                f"Deleting cannot be undone, so disable it first: `daybrief users disable {user.email}`."
            ) from None
    _print_message(f"Deleted {user.email} and their data.")


@users_app.command("recover")
def run_users_recover(email: EmailArgument) -> None:
    """Get an admin back: make this account an enabled admin, adding it if need be, and print a password link."""
    from presentation.services.accounts.administration import recover_admin
    from presentation.services.actors import COMMAND_LINE

    with open_database() as conn:
        link = recover_admin(conn, COMMAND_LINE, email)
    _print_password_link(link, f"{link.email} is an admin.")


def _print_password_link(link: PasswordLink, message: str) -> None:
    from presentation.services.accounts.one_time_links import LINK_TTL_DAYS

    _print_message(f"{message} This link sets the password, once, within {LINK_TTL_DAYS} days:")
    print(link.url)


def _print_message(message: str) -> None:
    stderr.print(strip_control_chars(message))
