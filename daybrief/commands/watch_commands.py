"""`daybrief watches`, on behalf of one account."""

from typing import TYPE_CHECKING, Annotated

import typer

from daybrief.commands import open_database
from daybrief.commands.options import OwnerArgument, RepeatedStrings, drop_unset_options
from daybrief.terminal import JsonOption, build_terminal_table, print_json_lines, stderr, stdout, strip_control_chars
from db.errors import DaybriefError

if TYPE_CHECKING:
    from db.connection import Connection
    from presentation.services.actors import User
    from presentation.services.briefings.watches import Watch

app = typer.Typer()
watches_app = typer.Typer(help="Watch names, and have alerts sent for them.", no_args_is_help=True)
app.add_typer(watches_app, name="watches", rich_help_panel="Feeds and readers")

WatchNameArgument = Annotated[str, typer.Argument(help="The name that is watched.", show_default=False)]


def _require_watch(conn: Connection, email: str, name: str) -> tuple[User, Watch]:
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.briefings.watches import find_watch_by_name

    owner = require_account(conn, email)
    if not (watch := find_watch_by_name(conn, owner, name)):
        raise DaybriefError(f"{email} has no watch of that name. `daybrief watches list` shows theirs.")
    return owner, watch


@watches_app.command("list")
def run_watches_list(email: OwnerArgument, as_json: JsonOption = False) -> None:
    """Show an account's watches."""
    from dataclasses import asdict

    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.briefings.watches import list_own_watches

    with open_database() as conn:
        user_watches = list_own_watches(conn, require_account(conn, email))
    if as_json:
        print_json_lines(
            {name: value for name, value in asdict(watch).items() if name != "folder_ids"}
            | {"webhook": bool(watch.webhook)}
            for watch in user_watches
        )
    else:
        rows = (
            (watch.id, watch.name, ", ".join(watch.aliases), "yes" if watch.has_alerts else "")
            for watch in user_watches
        )
        stdout.print(build_terminal_table(["No.", "Name", "Aliases", "Alerts"], rows))


@watches_app.command("set")
def run_watches_set(
    email: OwnerArgument,
    name: WatchNameArgument,
    alias: Annotated[RepeatedStrings, typer.Option(help="Another name for it.")] = None,
    require: Annotated[
        RepeatedStrings, typer.Option(help="Catch only articles that also mention one of these.")
    ] = None,
    exclude: Annotated[RepeatedStrings, typer.Option(help="Catch no article that mentions this.")] = None,
    folder: Annotated[RepeatedStrings, typer.Option(help="Look only in these folders.")] = None,
    match_case: Annotated[bool | None, typer.Option(help="“Apple”, and not “apple juice”.")] = None,
    today: Annotated[bool | None, typer.Option(help="Give it a section in the personal digest.")] = None,
    mail: Annotated[bool | None, typer.Option(help="Send alerts by mail.")] = None,
    webhook: Annotated[str | None, typer.Option(help="Post alerts there. Empty for none.")] = None,
    webhook_format: Annotated[str | None, typer.Option(help="json, slack, discord or ntfy.")] = None,
) -> None:
    """Add a watch, or change the one of that name. Repeat an option for several values, which replace the old."""
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.briefings.watches import WatchChanges, add_watch, change_watch, find_watch_by_name

    list_options = {"aliases": alias, "requires": require, "exclusions": exclude, "folders": folder}
    changes = WatchChanges(
        name=name,
        match_case=match_case,
        in_today=today,
        alert_by_mail=mail,
        webhook_url=webhook,
        webhook_format=webhook_format,
        **drop_unset_options(list_options),
    )
    with open_database() as conn:
        owner = require_account(conn, email)
        if stored_watch := find_watch_by_name(conn, owner, name):
            saved_watch = change_watch(conn, owner, stored_watch.id, changes)
        else:
            saved_watch = add_watch(conn, owner, changes)
    stderr.print(strip_control_chars(f"Watching {saved_watch.name}, as number {saved_watch.id}."))
    if webhook and saved_watch.webhook and saved_watch.webhook["format"] == "json":
        stdout.print(f"Signing key: {saved_watch.webhook['secret']}", soft_wrap=True)


@watches_app.command("mentions")
def run_watches_mentions(
    email: OwnerArgument,
    name: WatchNameArgument,
    days: Annotated[int, typer.Option(min=1, max=366)] = 7,
    as_json: JsonOption = False,
) -> None:
    """Show what a watch has caught in the last days."""
    from datetime import UTC, datetime, timedelta

    from presentation.services.briefings.watch_history import load_watch_results

    with open_database() as conn:
        owner, watch = _require_watch(conn, email, name)
        results = load_watch_results(conn, owner, watch.id, datetime.now(UTC) - timedelta(days=days))
    if as_json:
        field_names = "published", "outlet", "title", "url"
        print_json_lines(
            {field_name: getattr(match.article, field_name) for field_name in field_names}
            | {"sentence": match.sentence}
            for match in results.mentions
        )
    else:
        stdout.print(
            build_terminal_table(
                ["Day", "Outlet", "Headline"],
                ((article.published.date(), article.outlet, article.title) for article in results.articles),
            )
        )


@watches_app.command("remove")
def run_watches_remove(email: OwnerArgument, name: WatchNameArgument) -> None:
    """Remove a watch, and stop its alerts."""
    from presentation.services.briefings.watches import remove_watch

    with open_database() as conn:
        owner, watch = _require_watch(conn, email, name)
        remove_watch(conn, owner, watch.id)
    stderr.print(strip_control_chars(f"Removed {watch.name}."))
