"""Renders a digest as Markdown. All text from feeds is escaped."""

import re
from urllib.parse import quote

from db.digests.digest_records import DigestArticle
from presentation.formats.digest_view import BRIEFS_TITLE, DigestView, StoryView
from presentation.formats.links import sanitize_web_url
from presentation.i18n.formatting import format_long_date

_MARKUP_PATTERN = re.compile(r"[\\`*_\[\]<>&|~#$]|^[-+=]|(?<=\d)[.)](?= )")


def render_digest_markdown(digest: DigestView) -> str:
    blocks = [
        f"# {_escape_text(digest.title) or 'Daybrief'}, {format_long_date(digest.day)}",
        digest.length_text,
        _format_quote(digest.notice),
        _format_quote(digest.format_editor_note(digest.introduction)),
    ]
    for section in digest.sections:
        blocks.append(f"## {_escape_text(section.title)}")
        for story in section.stories:
            blocks += _render_story_blocks(digest, story)
    for watch in digest.nonempty_watches:
        lines = [
            f"{'  ' * bool(index)}- {'Update: ' if match.update else ''}"
            f"{_format_link(match.article.title, match.article)} "
            f"({_escape_text(match.article.outlet)}): {_escape_text(match.sentence)}"
            for group in watch.match_groups
            for index, match in enumerate(group)
        ]
        blocks += [
            f"## Watching {_escape_text(watch.name)}",
            "\n".join(lines),
            _escape_text(watch.muted_note),
        ]
    blocks += [_escape_text(digest.empty_watches_note), f"## {BRIEFS_TITLE}" if digest.compact else ""]
    for folder in digest.compact:
        lines = [
            f"- {_format_link(line.article.title, line.article)} ({_escape_text(line.article.outlet)})"
            for line in folder.lines
        ]
        blocks += [
            f"### {_escape_text(folder.title)}",
            "\n".join(lines),
            f"And {folder.more:,} more." if folder.more else "",
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_story_blocks(digest: DigestView, story: StoryView) -> list[str]:
    outlet_links = ", ".join(_format_link(article.outlet, article) for article in story.outlet_articles)
    addition = story.addition
    return [
        f"### {'Update: ' if story.update else ''}{_format_link(story.headline, story.lead)}",
        _escape_text(story.summary_text),
        f"{_format_link(addition.article.outlet, addition.article)} adds: {_escape_text(addition.sentence)}"
        if addition
        else "",
        _format_quote(digest.format_editor_note(story.note)),
        f"*{_escape_text(story.informative_reason)}* · {outlet_links}" if story.informative_reason else outlet_links,
    ]


def _format_quote(text: str | None) -> str:
    return f"> {_escape_text(text)}" if text else ""


def _escape_text(text: str) -> str:
    return _MARKUP_PATTERN.sub(r"\\\g<0>", " ".join(text.split()))


def _format_link(label: str, article: DigestArticle) -> str:
    if not (url := sanitize_web_url(article.url)):
        return _escape_text(label)
    return f"[{_escape_text(label)}]({quote(url, safe=':/?#@!$&+,;=%')})"
