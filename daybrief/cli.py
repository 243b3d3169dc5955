"""The `daybrief` command."""

import os
import sys
from typing import Annotated

import typer

from daybrief.commands import (
    analysis_commands,
    backup_commands,
    briefing_commands,
    digest_commands,
    feed_commands,
    import_commands,
    process_commands,
    refresh_commands,
    status_commands,
    user_commands,
    watch_commands,
)
from daybrief.stop_signals import install_stop_handlers
from daybrief.terminal import stderr, strip_control_chars
from daybrief.threads import limit_numeric_threads
from db.errors import DaybriefError, format_error_summary

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Settings are DAYBRIEF_* environment variables: `daybrief settings` lists them.",
)
for module in (
    process_commands,
    feed_commands,
    import_commands,
    refresh_commands,
    user_commands,
    digest_commands,
    briefing_commands,
    watch_commands,
    analysis_commands,
    status_commands,
    backup_commands,
):
    app.add_typer(module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"daybrief {version('daybrief')}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A self-hosted personal newspaper: feeds in, a daily digest of summarised stories out.

    To see it: `daybrief demo`. To run it: `daybrief up`, and open the link that it prints.

    Without a browser, its commands are: `feeds add URL`, `users add EMAIL`, `refresh`, then `digest EMAIL`.
    """


def describe_expected_error(error: Exception) -> str | None:
    """Returns a message for an expected failure, or None for a bug."""
    if isinstance(error, DaybriefError):
        return str(error)
    if isinstance(error, UnicodeEncodeError):
        return f"Some text is not valid {error.encoding}. Set the terminal and its locale to UTF-8."
    return _describe_postgres_error(error) if "psycopg" in sys.modules else None


def _describe_postgres_error(error: Exception) -> str | None:
    import psycopg

    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return f"Postgres refused: {format_error_summary(error)}. Make Daybrief's role the owner of its database."
    if isinstance(error, psycopg.errors.NumericValueOutOfRange):
        return "That number is too large to be the id of anything."
    if isinstance(error, psycopg.OperationalError):
        return f"Cannot use Postgres: {format_error_summary(error)}\nStart it, or correct DAYBRIEF_DATABASE_URL."
    return None


def main() -> None:
    limit_numeric_threads()
    install_stop_handlers()
    try:
        app(prog_name="daybrief")
    except Exception as error:
        message = describe_expected_error(error)
        if message is None or os.environ.get("DAYBRIEF_LOG_LEVEL") == "debug":
            raise
        stderr.print(strip_control_chars(f"daybrief: {message}"), style="red")
        sys.exit(1)
