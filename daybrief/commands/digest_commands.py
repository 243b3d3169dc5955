"""`daybrief digest`."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

import typer
from rich.text import Text

from daybrief.commands import open_database
from daybrief.terminal import JsonOption, print_json_lines, stderr, stdout, strip_control_chars
from db.digests.digest_records import DigestArticle
from db.errors import DaybriefError
from presentation.formats.digest_view import BRIEFS_TITLE, DigestView
from presentation.i18n.formatting import format_long_date
from presentation.i18n.messages import Message, MessageCode, render_message

app = typer.Typer()

MAX_OUTPUT_WIDTH = 100


@app.command("digest", rich_help_panel="Feeds and readers")
def run_digest(
    email: Annotated[str, typer.Argument(help="The reader's address, as `daybrief users list` shows it.")],
    as_json: JsonOption = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for notes or a site.")] = False,
) -> None:
    """Preview a reader's digest from the last 24 hours.

    It follows the reader's interests, mutes and length, ignores their past digests, and stores nothing.
    Run `daybrief refresh` first for the newest articles.

    With --json, each line is a story: its title, summary, category, articles, section and the reason why it is there.
    The articles of the compact part follow, marked `compact`.
    """
    from presentation.formats.markdown import render_digest_markdown
    from presentation.services.accounts.user_accounts import require_account
    from presentation.services.digests.today import preview_digest

    if as_json and as_markdown:
        raise DaybriefError("Choose either --json or --markdown.")
    with open_database() as conn:
        digest = preview_digest(conn, require_account(conn, email))
    if as_json:
        print_json_lines(iter_digest_records(digest))
        if digest.notice:
            stderr.print(strip_control_chars(digest.notice))
    elif as_markdown:
        sys.stdout.buffer.write(strip_control_chars(render_digest_markdown(digest)).encode())
    else:
        print_digest(digest)


def iter_digest_records(digest: DigestView) -> Iterator[dict[str, Any]]:
    """Yields the objects of `--json`: one for each story, then one for each brief line."""
    for section in digest.sections:
        for story in section.stories:
            addition = story.addition
            yield _serialize_entry(story.id, story.articles, section.title) | {
                "summary": story.summary,
                "reason": story.reason,
                "addition": addition
                and {"article": _serialize_article(addition.article), "sentence": addition.sentence},
            }
    for group in digest.compact:
        for line in group.lines:
            yield _serialize_entry(line.story_id, [line.article], group.title) | {"compact": True}


def _serialize_entry(story_id: int, articles: list[DigestArticle], section_title: str) -> dict[str, Any]:
    return {
        "title": articles[0].title,
        "summary": [],
        "category": articles[0].category,
        "articles": list(map(_serialize_article, articles)),
        "story": story_id,
        "section": section_title,
        "reason": render_message(Message(MessageCode.NEW_IN_FEEDS)),
        "addition": None,
    }


def _serialize_article(article: DigestArticle) -> dict[str, Any]:
    return {"url": article.url, "title": article.title, "outlet": article.outlet, "published": article.published}


def print_digest(digest: DigestView) -> None:
    heading_parts = [digest.title or "Daybrief", format_long_date(digest.day), digest.length_text]
    _print_wrapped(" · ".join(filter(None, heading_parts)), "bold", indent=0)
    _print_wrapped(digest.notice or "", "yellow", indent=0)
    _print_wrapped(digest.format_editor_note(digest.introduction), indent=0)
    for section in digest.sections:
        _print_heading(section.title)
        for story in section.stories:
            _print_article(
                story.lead,
                story.update,
                [story.summary_text, story.addition_text, digest.format_editor_note(story.note)],
                [story.informative_reason, ", ".join(article.outlet for article in story.outlet_articles)],
            )
    for watch in digest.nonempty_watches:
        _print_heading(f"Watching {watch.name}")
        for match in chain(*watch.match_groups):
            _print_article(match.article, match.update, [match.sentence], [match.article.outlet])
        _print_wrapped(watch.muted_note)
    if digest.empty_watches_note:
        stdout.print()
        _print_wrapped(digest.empty_watches_note, indent=0)
    for group in digest.compact:
        _print_heading(f"{BRIEFS_TITLE}: {group.title}")
        for line in group.visible_lines:
            _print_wrapped(f"{line.article.title} ({line.article.outlet})")
        _print_wrapped(f"and {group.overflow_count:,} more" if group.overflow_count else "", "dim")


def _print_heading(title: str) -> None:
    stdout.print()
    _print_wrapped(title.upper(), "bold cyan", indent=0)


def _print_article(article: DigestArticle, is_update: bool, paragraphs: list[str], details: list[str]) -> None:
    stdout.print()
    _print_wrapped(f"Update: {article.title}" if is_update else article.title, "bold")
    for paragraph in paragraphs:
        _print_wrapped(paragraph)
    _print_wrapped(" · ".join(filter(None, details)), "dim")
    if article.url:
        stdout.print(f"  {strip_control_chars(article.url)}", style="dim", soft_wrap=True)


def _print_wrapped(text: str, style: str = "", indent: int = 2) -> None:
    for line in (
        Text(strip_control_chars(text)).wrap(stdout, min(stdout.width, MAX_OUTPUT_WIDTH) - indent) if text else ()
    ):
        stdout.print(" " * indent + line.plain.rstrip(), style=style, soft_wrap=True)
