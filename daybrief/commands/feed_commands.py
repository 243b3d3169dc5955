"""`daybrief feeds`: the feeds that the crawler polls."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daybrief.commands import open_database
from daybrief.terminal import JsonOption, build_terminal_table, print_json_lines, stderr, stdout, strip_control_chars
from db.errors import DaybriefError
from db.feeds.visibility import Visibility

if TYPE_CHECKING:
    from db.connection import Connection
    from presentation.services.actors import User
    from presentation.services.feeds.feed_queries import Feed

app = typer.Typer()
feeds_app = typer.Typer(help="Add, list and look after feeds.", no_args_is_help=True)
app.add_typer(feeds_app, name="feeds", rich_help_panel="Feeds and readers")

FeedArgument = Annotated[
    str, typer.Argument(metavar="FEED", help="Its number in `feeds list`, its address or its name.")
]
FolderOption = Annotated[str | None, typer.Option(help="The folder to file it in.")]
CategoryOption = Annotated[
    str | None, typer.Option(help="A category for all of its articles, such as `sports`. Daybrief learns from it.")
]
VisibilityOption = Annotated[
    Visibility | None,
    typer.Option(
        help="shared: every reader follows it. opt-in: readers choose to. private: for its owner alone. "
        "personal: one of --owner's own feeds, which these commands do not list. "
        "A new feed is shared, or private if its address holds a password."
    ),
]
OwnerOption = Annotated[
    str | None, typer.Option(metavar="EMAIL", help="The account that it belongs to. Without one, it is the admins'.")
]


@feeds_app.command("add")
def run_feeds_add(
    urls: Annotated[list[str], typer.Argument(metavar="URL...", help="A feed's address, or a site's.")],
    folder: FolderOption = None,
    category: CategoryOption = None,
    visibility: VisibilityOption = None,
    owner: OwnerOption = None,
) -> None:
    """Record feeds, or sites to find a feed on: `daybrief feeds add example.org`.

    Nothing is fetched until `daybrief up` or `daybrief refresh` runs.
    """
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_addition import FeedEntry, add_all_feeds

    entries = [FeedEntry(url, folder=folder or "", visibility=visibility, category=category) for url in urls]
    with open_database() as conn:
        results = add_all_feeds(conn, COMMAND_LINE, entries, owner=_resolve_owner(conn, owner))
    for result in results:
        _print_feed_message("Added" if result.is_new else "Already here:", result.feed, f" ({result.feed.visibility})")


@feeds_app.command("import")
def run_feeds_import(
    file: Annotated[Path, typer.Argument(help="An OPML file, or - for standard input.", allow_dash=True)],
    folder: Annotated[str, typer.Option(help="A folder to hold the file's own folders.")] = "",
    category: CategoryOption = None,
    visibility: VisibilityOption = None,
    owner: OwnerOption = None,
) -> None:
    """Record the feeds of an OPML file, which any feed reader can export, in their folders."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_addition import MAX_OPML_BYTES, import_opml

    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as source:
            data = source.read(MAX_OPML_BYTES + 1)
    except OSError as error:
        raise DaybriefError(f"Cannot read {file}: {error.strerror}.") from None
    with open_database() as conn:
        result = import_opml(
            conn,
            COMMAND_LINE,
            data,
            owner=_resolve_owner(conn, owner),
            folder=folder,
            category=category,
            visibility=visibility,
        )
    for rejection in result.rejections:
        stderr.print(strip_control_chars(rejection.message))
    stdout.print(
        f"{len(result.added_feeds)} added, {len(result.existing_feeds)} already here, {len(result.rejections)} refused."
    )


@feeds_app.command("export")
def run_feeds_export() -> None:
    """Print every feed as OPML: `daybrief feeds export > feeds.opml`. Addresses keep their passwords and tokens."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_export import export_opml

    with open_database() as conn:
        sys.stdout.buffer.write(export_opml(conn, COMMAND_LINE).encode())


@feeds_app.command("list")
def run_feeds_list(as_json: JsonOption = False) -> None:
    """Show each feed with its address and health. Passwords are masked."""
    from presentation.i18n.feed_health import describe_feed_health
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_queries import list_feeds, mask_url_credentials

    with open_database() as conn:
        all_feeds = list_feeds(conn, COMMAND_LINE)
    if as_json:
        print_json_lines(map(_serialize_feed, all_feeds))
    elif all_feeds:
        rows = (
            (
                feed.id,
                feed.name,
                feed.folder,
                mask_url_credentials(feed.url or ""),
                describe_feed_health(feed),
            )
            for feed in all_feeds
        )
        stdout.print(build_terminal_table(["No.", "Title", "Folder", "Address", "Health"], rows))
    else:
        stderr.print("There are no feeds yet. Add one with `daybrief feeds add URL`.")


def _serialize_feed(feed: Feed) -> dict[str, object]:
    from presentation.i18n.feed_health import describe_feed_health, get_feed_state
    from presentation.services.feeds.feed_queries import mask_url_credentials

    general_fields = "failures", "paused", "folder", "category", "visibility", "feed_text_only", "selector"
    polling_fields = "poll_minutes", "items_per_day", "polled_at", "succeeded_at", "next_poll"
    record = {"id": feed.id, "url": mask_url_credentials(feed.url or ""), "title": feed.name}
    record |= {"state": get_feed_state(feed), "health": describe_feed_health(feed)}
    return record | {name: getattr(feed, name) for name in general_fields + polling_fields}


@feeds_app.command("edit")
def run_feeds_edit(
    which: FeedArgument,
    title: Annotated[str | None, typer.Option(help="A name in place of the feed's own.")] = None,
    folder: FolderOption = None,
    category: CategoryOption = None,
    visibility: VisibilityOption = None,
    feed_text_only: Annotated[
        bool | None, typer.Option("--feed-text-only/--fetch-pages", help="Keep the feed's text and fetch no pages.")
    ] = None,
    selector: Annotated[str | None, typer.Option(help="A CSS selector for the body of its pages.")] = None,
    poll_minutes: Annotated[
        str | None, typer.Option(help="The time between polls, in place of Daybrief's own.")
    ] = None,
    address: Annotated[str | None, typer.Option(help="Where the feed has moved. Its articles stay.")] = None,
) -> None:
    """Change a feed. An empty value, as in `--folder ''`, clears it."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_changes import FeedChanges, change_feed
    from presentation.services.feeds.feed_queries import resolve_feed

    if {title, folder, category, visibility, feed_text_only, selector, poll_minutes, address} == {None}:
        raise DaybriefError("Say what to change. `daybrief feeds edit --help` lists the options.")
    with open_database() as conn:
        feed = resolve_feed(conn, COMMAND_LINE, which)
        changes = FeedChanges(
            title=title,
            folder=folder,
            category=category,
            visibility=visibility,
            feed_text_only=feed_text_only,
            selector=selector,
            poll_minutes=poll_minutes,
            url=address,
        )
        change_feed(conn, COMMAND_LINE, feed.id, changes)
    _print_feed_message("Changed", feed)


@feeds_app.command("declare-public")
def run_feeds_declare_public(
    which: Annotated[list[str], typer.Argument(metavar="FEED...", help="Their numbers, addresses or names.")],
) -> None:
    """Say that these feeds' addresses hold no secret. One that was made private for that is shared again."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_changes import declare_urls_public
    from presentation.services.feeds.feed_queries import resolve_feed

    with open_database() as conn:
        feeds = [resolve_feed(conn, COMMAND_LINE, feed_reference) for feed_reference in which]
        declare_urls_public(conn, COMMAND_LINE, [feed.id for feed in feeds])
    for feed in feeds:
        _print_feed_message("Declared public the address of", feed)


@feeds_app.command("pause")
def run_feeds_pause(which: FeedArgument) -> None:
    """Stop polling a feed. Its articles stay."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_changes import set_feeds_paused
    from presentation.services.feeds.feed_queries import resolve_feed

    with open_database() as conn:
        feed = resolve_feed(conn, COMMAND_LINE, which)
        set_feeds_paused(conn, COMMAND_LINE, [feed.id], is_paused=True)
    _print_feed_message("Paused", feed)


@feeds_app.command("resume")
def run_feeds_resume(which: FeedArgument) -> None:
    """Poll a paused or stopped feed again."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_changes import set_feeds_paused
    from presentation.services.feeds.feed_queries import resolve_feed

    with open_database() as conn:
        feed = resolve_feed(conn, COMMAND_LINE, which)
        set_feeds_paused(conn, COMMAND_LINE, [feed.id], is_paused=False)
    _print_feed_message("Resumed", feed)


@feeds_app.command("remove")
def run_feeds_remove(
    which: FeedArgument, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False
) -> None:
    """Remove a feed and its articles, but for those that are starred, corrected or also in another feed."""
    from presentation.services.actors import COMMAND_LINE
    from presentation.services.feeds.feed_queries import resolve_feed
    from presentation.services.feeds.feed_removal import preview_removal, remove_feeds

    with open_database() as conn:
        feed = resolve_feed(conn, COMMAND_LINE, which)
        preview = preview_removal(conn, COMMAND_LINE, feed.id)
        if preview.deleted_count and not yes:
            question = (
                f"Remove {feed.name} and {preview.deleted_count} of its articles ({preview.retained_count} would stay)?"
            )
            if not sys.stdin.isatty():
                raise DaybriefError(f"{question} Add --yes to say so.")
            typer.confirm(strip_control_chars(question), abort=True, err=True)
        remove_feeds(conn, COMMAND_LINE, [feed.id])
    _print_feed_message("Removed", feed)


def _print_feed_message(verb: str, feed: Feed, suffix: str = "") -> None:
    stdout.print(strip_control_chars(f"{verb} feed {feed.id}, {feed.name}{suffix}."), soft_wrap=True)


def _resolve_owner(conn: Connection, email: str | None) -> User | None:
    from presentation.services.accounts.user_accounts import require_account

    return require_account(conn, email) if email else None
