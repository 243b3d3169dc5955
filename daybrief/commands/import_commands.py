"""`daybrief import` and `daybrief stars`."""

import sys
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daybrief.commands import open_database
from daybrief.terminal import create_progress_bars, stdout, strip_control_chars
from presentation.i18n.formatting import pluralize

if TYPE_CHECKING:
    from presentation.services.reading.stars import ImportResult

app = typer.Typer()
import_app = typer.Typer(no_args_is_help=True, help="Move in from another feed reader.")
app.add_typer(import_app, name="import", rich_help_panel="Feeds and readers")

ReaderOption = Annotated[
    str | None,
    typer.Option("--reader", "--user", metavar="EMAIL", help="Whose they are, if there are several accounts."),
]


def _print_import_result(import_result: ImportResult, skip_messages: list[str]) -> None:
    stdout.print(f"Articles: {import_result.added_count:,} added, {import_result.existing_count:,} here already.")
    for message in skip_messages + import_result.errors:
        stdout.print(strip_control_chars(f"Not brought: {message}"))
    if import_result.added_count:
        stdout.print("They appear as they are analysed, by `daybrief up` or `daybrief refresh`.")


@import_app.command("miniflux")
def run_import_miniflux(
    url: Annotated[str, typer.Argument(help="The address at which you sign in to Miniflux.")],
    api_key: Annotated[
        str,
        typer.Option(envvar="MINIFLUX_API_KEY", prompt="API key", hide_input=True, help="From its Settings, API Keys."),
    ],
    reader: ReaderOption = None,
    private: Annotated[bool, typer.Option("--private", help="Add the feeds for this reader alone.")] = False,
) -> None:
    """Bring feeds, folders, selectors, simple rules, entries, stars and read marks from Miniflux.

    A plain reader gets the feeds as their own, private ones. An operator's are shared, unless you give --private.
    Running it again brings only what is new. For a Miniflux on a private network, set DAYBRIEF_ALLOW_NETWORKS.
    """
    from daybrief.miniflux.api import connect_to_miniflux
    from daybrief.miniflux.importer import MinifluxImporter
    from presentation.services.accounts.account_selection import select_account

    with (
        open_database() as conn,
        connect_to_miniflux(conn, url, api_key.strip()) as miniflux_api,
        create_progress_bars() as bars,
    ):
        importer = MinifluxImporter(conn, select_account(conn, reader), "private" if private else None)
        importer.import_rules(miniflux_api.fetch_account(), "Your account")
        for feed in bars.track(feeds := miniflux_api.fetch_feeds(), description="Feeds"):
            importer.import_feed(feed, list(miniflux_api.iter_entries(feed["id"])))
    reaction_summary = f"{pluralize(importer.star_count, 'star')} and {pluralize(importer.read_count, 'read mark')}"
    stdout.print(f"Read {pluralize(len(feeds), 'feed')}, with {reaction_summary}.")
    stdout.print(
        f"Added {pluralize(importer.new_feed_count, 'feed')} and {pluralize(importer.new_filter_count, 'filter')}."
    )
    _print_import_result(importer.entry_result, importer.skip_messages)


@import_app.command("stars")
def run_import_stars(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="JSON, or the ZIP that holds it.")],
    reader: ReaderOption = None,
) -> None:
    """Bring starred items, with their text, from a file that Miniflux, FreshRSS or Inoreader exported."""
    from crawler.jobs.entry_import import clean_import_entries, store_import_entries
    from presentation.formats.starred_file import MAX_STARRED_FILE_BYTES, parse_starred_file
    from presentation.services.accounts.account_selection import select_account
    from presentation.services.reading.stars import IMPORT_BATCH_SIZE, ImportResult

    with file.open("rb") as stream:
        entries = parse_starred_file(stream.read(MAX_STARRED_FILE_BYTES + 1))
    import_result = ImportResult()
    with open_database() as conn, create_progress_bars() as bars:
        user = select_account(conn, reader)
        for batch in bars.track(list(batched(entries, IMPORT_BATCH_SIZE, strict=False)), description="Batches"):
            sanitized_entries, sanitize_result = clean_import_entries(batch)
            import_result.merge(sanitize_result)
            import_result.merge(store_import_entries(conn, user.id, sanitized_entries))
    _print_import_result(import_result, [])


@app.command("stars", rich_help_panel="Feeds and readers")
def run_stars(reader: ReaderOption = None) -> None:
    """Print a reader's stars, with their text, as the JSON that `daybrief import stars` takes."""
    from presentation.services.accounts.account_selection import select_account
    from presentation.services.reading.stars import export_stars

    with open_database() as conn:
        sys.stdout.buffer.write(export_stars(conn, select_account(conn, reader)) + b"\n")
