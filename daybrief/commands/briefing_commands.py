"""`daybrief briefings`, on behalf of one account."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from daybrief.commands import open_database
from daybrief.commands.options import OwnerArgument, RepeatedStrings, drop_unset_options
from daybrief.terminal import JsonOption, build_terminal_table, print_json_lines, stderr, stdout, strip_control_chars
from db.errors import DaybriefError

if TYPE_CHECKING:
    from db.connection import Connection
    from presentation.services.actors import User
    from presentation.services.briefings.briefings import Briefing

app = typer.Typer()
briefings_app = typer.Typer(help="Make briefings, and choose whom they go to.", no_args_is_help=True)
app.add_typer(briefings_app, name="briefings", rich_help_panel="Feeds and readers")

UNLISTED_FIELD_NAMES = "atom_secret", "share_secret", "folder_ids"

BriefingNameArgument = Annotated[str, typer.Argument(help="The briefing's name.", show_default=False)]


def _find_briefing(conn: Connection, email: str, name: str) -> tuple[User, Briefing | None]:
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.briefings.briefings import find_briefing_by_name

    owner = require_account(conn, email)
    return owner, find_briefing_by_name(conn, owner, name)


def _require_briefing(conn: Connection, email: str, name: str) -> tuple[User, Briefing]:
    owner, briefing = _find_briefing(conn, email, name)
    if not briefing:
        raise DaybriefError(f"{owner.email} has no briefing of that name. `daybrief briefings list` shows theirs.")
    return owner, briefing


@briefings_app.command("list")
def run_briefings_list(email: OwnerArgument, as_json: JsonOption = False) -> None:
    """Show an account's briefings."""
    from dataclasses import asdict

    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.briefings.briefings import list_own_briefings
    from presentation.services.briefings.recipients import list_recipients

    with open_database() as conn:
        owner = require_account(conn, email)
        records = [
            {name: value for name, value in asdict(briefing).items() if name not in UNLISTED_FIELD_NAMES}
            | {
                "recipients": [
                    recipient.email or "webhook"
                    for recipient in list_recipients(conn, owner, briefing.id)
                    if not recipient.has_unsubscribed
                ]
            }
            for briefing in list_own_briefings(conn, owner)
        ]
    if as_json:
        print_json_lines(records)
    else:
        rows = (
            (record["name"], f"{record['due_at']:%Y-%m-%d %H:%M %Z}", len(record["recipients"])) for record in records
        )
        stdout.print(build_terminal_table(["Name", "Next due", "Recipients"], rows))


@briefings_app.command("set")
def run_briefings_set(
    email: OwnerArgument,
    name: BriefingNameArgument,
    folder: Annotated[RepeatedStrings, typer.Option(help="A folder to draw on.")] = None,
    feed: Annotated[list[int] | None, typer.Option(help="The number of a feed to draw on.")] = None,
    category: Annotated[RepeatedStrings, typer.Option(help="Take only these categories.")] = None,
    language: Annotated[RepeatedStrings, typer.Option(help="Take only these languages.")] = None,
    topic: Annotated[RepeatedStrings, typer.Option(help="Stories on it rise.")] = None,
    watch: Annotated[list[int] | None, typer.Option(help="The number of one of the owner's watches.")] = None,
    length: Annotated[int | None, typer.Option(help="In stories.")] = None,
    day: Annotated[list[int] | None, typer.Option(help="From 1 for Monday to 7 for Sunday.")] = None,
    hour: Annotated[list[int] | None, typer.Option(help="From 0 to 23.")] = None,
    zone: Annotated[str | None, typer.Option(help="Such as Europe/Paris.")] = None,
    review: Annotated[bool | None, typer.Option(help="Hold each digest as a draft.")] = None,
    review_minutes: Annotated[int | None, typer.Option(help="After which a draft goes by itself. 0 for never.")] = None,
) -> None:
    """Make a briefing, or change the one of that name. Repeat an option for several values, which replace the old."""
    from presentation.i18n.formatting import format_local_time
    from presentation.services.briefings.briefings import BriefingChanges, add_briefing, change_briefing

    options: dict[str, Any] = {"folders": folder, "feeds": feed, "categories": category, "languages": language}
    options |= {"topics": topic, "watches": watch, "length": length, "weekdays": day, "hours": hour, "zone": zone}
    settings = drop_unset_options(options | {"reviewed": review, "review_minutes": review_minutes})
    with open_database() as conn:
        owner, stored_briefing = _find_briefing(conn, email, name)
        if stored_briefing:
            saved_briefing = change_briefing(conn, owner, stored_briefing.id, BriefingChanges(**settings))
        else:
            saved_briefing = add_briefing(conn, owner, BriefingChanges(name=name, **settings))
    assert saved_briefing.due_at
    stderr.print(
        strip_control_chars(
            f"{saved_briefing.name} is next due at {format_local_time(saved_briefing.due_at, saved_briefing.zone)}."
        )
    )


@briefings_app.command("recipients")
def run_briefings_recipients(
    email: OwnerArgument,
    name: BriefingNameArgument,
    add: Annotated[RepeatedStrings, typer.Option(help="One or more addresses, or a webhook's.")] = None,
    remove: Annotated[RepeatedStrings, typer.Option(help="An address, or a webhook's.")] = None,
) -> None:
    """Show whom a briefing goes to, after any changes."""
    from presentation.services.briefings.recipients import RecipientChanges, change_recipients, list_recipients
    from presentation.services.briefings.webhook_validation import get_webhook_host

    changes = RecipientChanges(
        added_email_lists=[destination for destination in add or [] if "://" not in destination],
        added_webhook_urls=[destination for destination in add or [] if "://" in destination],
        removed_destinations=remove or [],
    )
    with open_database() as conn:
        owner, briefing = _require_briefing(conn, email, name)
        if add or remove:
            change_recipients(conn, owner, briefing.id, changes)
        rows = [
            (
                f"webhook at {get_webhook_host(recipient.webhook)}" if recipient.webhook else recipient.email,
                "left" if recipient.has_unsubscribed else recipient.state or "",
            )
            for recipient in list_recipients(conn, owner, briefing.id)
        ]
    stdout.print(build_terminal_table(["Recipient", "Last delivery"], rows))


@briefings_app.command("preview")
def run_briefings_preview(email: OwnerArgument, name: BriefingNameArgument) -> None:
    """Print a briefing's next digest as it would be now, in Markdown. Nothing is stored or sent."""
    from presentation.formats.markdown import render_digest_markdown
    from presentation.services.briefings.briefing_digests import preview_briefing

    with open_database() as conn:
        owner, briefing = _require_briefing(conn, email, name)
        digest = preview_briefing(conn, owner, briefing.id)
    sys.stdout.buffer.write(strip_control_chars(render_digest_markdown(digest)).encode())


@briefings_app.command("send")
def run_briefings_send(email: OwnerArgument, name: BriefingNameArgument) -> None:
    """Send a briefing's draft or, with none waiting, ask for a digest now. Daybrief must be running for either."""
    from presentation.services.briefings.briefing_digests import request_briefing_digest
    from presentation.services.briefings.draft_review import find_draft_review, send_draft

    with open_database() as conn:
        owner, briefing = _require_briefing(conn, email, name)
        draft = find_draft_review(conn, owner, briefing.id)
        (send_draft if draft else request_briefing_digest)(conn, owner, briefing.id)
    stderr.print("Asked for a draft." if briefing.reviewed and not draft else "Asked for it to be sent.")


@briefings_app.command("remove")
def run_briefings_remove(email: OwnerArgument, name: BriefingNameArgument) -> None:
    """Remove a briefing, with its digests and recipients."""
    from presentation.services.briefings.briefings import remove_briefing

    with open_database() as conn:
        owner, briefing = _require_briefing(conn, email, name)
        remove_briefing(conn, owner, briefing.id)
    stderr.print(strip_control_chars(f"Removed {briefing.name}."))
