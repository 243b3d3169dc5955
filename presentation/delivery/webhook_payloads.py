"""Builds webhook requests for alerts and digests. Text from feeds is escaped, so it cannot add markup or @-mentions."""

import hmac
import html
import re
from collections.abc import Iterator, Sequence
from email.header import Header
from itertools import batched
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import orjson

from db.digests.deliveries import WebhookRequest
from db.digests.digest_records import DigestArticle
from db.reading.visible_articles import ArticleListItem
from db.users.watches import Watch, Webhook
from presentation.digest.watch_matching import WatchMention
from presentation.formats.digest_view import DigestView, StoryView
from presentation.formats.links import build_article_url
from presentation.i18n.formatting import format_long_date

MAX_MESSAGE_BYTES_BY_FORMAT = {"slack": 3900, "discord": 1900, "ntfy": 3900}
MAX_ARTICLES_PER_POST = 100
MAX_POST_TITLE_LENGTH = 200
MAX_POST_SENTENCE_LENGTH = 400
MAX_POST_URL_LENGTH = 800

_MARKDOWN_PATTERN = re.compile(r"[\\*_~`|<>\[\]()#-]")


def build_alert_posts(
    webhook: Webhook, watch: Watch, mentions: Sequence[WatchMention], site_url: str
) -> Iterator[WebhookRequest]:
    """Yields as many requests as are needed to include all `mentions` within the format's size limit."""
    heading = f"Watching {watch.name}"
    if webhook["format"] == "json":
        for batch in batched(mentions, MAX_ARTICLES_PER_POST, strict=False):
            article_records = [
                _serialize_article(mention.article) | {"sentence": mention.sentence} for mention in batch
            ]
            yield _build_event_post(
                webhook, "alert", watch={"id": watch.id, "name": watch.name}, articles=article_records
            )
        return
    lines = [_format_article_line(webhook, mention.article, site_url) for mention in mentions]
    while lines:
        line_count = _count_fitting_lines(webhook, heading, lines)
        yield _build_chat_post(webhook, heading, lines[:line_count])
        del lines[:line_count]


def build_digest_post(webhook: Webhook, digest: DigestView, digest_url: str, site_url: str) -> WebhookRequest:
    """Builds one request for `digest`.

    Chat formats get the notice, as many headlines and additions as fit in one message, and `digest_url`.
    """
    if webhook["format"] == "json":
        return _build_event_post(webhook, "digest", **_serialize_digest(digest, digest_url))
    heading = f"{digest.title}, {format_long_date(digest.day)}"
    lines = [
        f"The whole digest: {digest_url}",
        *([_escape_text(webhook, digest.notice, MAX_POST_SENTENCE_LENGTH)] if digest.notice else []),
        *(_format_story_line(webhook, story, site_url) for story in digest.stories),
    ]
    return _build_chat_post(webhook, heading, [*lines[1 : _count_fitting_lines(webhook, heading, lines)], lines[0]])


def build_test_post(webhook: Webhook) -> WebhookRequest:
    if webhook["format"] == "json":
        return _build_event_post(webhook, "test")
    return _build_chat_post(webhook, "Daybrief", ["This is the test that you asked for."])


def _serialize_digest(digest: DigestView, digest_url: str) -> dict[str, Any]:
    return {
        "briefing": digest.title,
        "day": digest.day,
        "url": digest_url,
        "notice": digest.notice,
        "editor": digest.editor,
        "introduction": digest.introduction,
        "stories": [_serialize_story(story, section.title) for section in digest.sections for story in section.stories],
        "watches": [
            {
                "name": watch.name,
                "articles": [
                    _serialize_article(match.article) | {"sentence": match.sentence} for match in watch.matches
                ],
                "muted": len(watch.muted),
            }
            for watch in digest.watches
        ],
        "compact": [
            _serialize_article(line.article) | {"folder": group.title}
            for group in digest.compact
            for line in group.lines
        ],
    }


def _serialize_story(story: StoryView, section_title: str) -> dict[str, Any]:
    return {
        "title": story.headline,
        "section": section_title,
        "reason": story.reason,
        "update": story.update,
        "summary": story.summary,
        "addition": story.addition
        and {"article": _serialize_article(story.addition.article), "sentence": story.addition.sentence},
        "note": story.note,
        "articles": list(map(_serialize_article, story.articles)),
    }


def _serialize_article(article: ArticleListItem | DigestArticle) -> dict[str, Any]:
    return {name: getattr(article, name) for name in ("id", "title", "url", "outlet", "published", "language")}


def _escape_text(webhook: Webhook, text: str, max_length: int = MAX_POST_TITLE_LENGTH) -> str:
    text = " ".join(text.split())
    text = (text if len(text) <= max_length else text[: max_length - 1] + "…").replace("@", "@\u200b")
    if webhook["format"] == "slack":
        return html.escape(text, quote=False)
    return _MARKDOWN_PATTERN.sub(r"\\\g<0>", text) if webhook["format"] == "discord" else text


def _format_article_line(webhook: Webhook, article: ArticleListItem | DigestArticle, site_url: str) -> str:
    url = quote(build_article_url(article, site_url), safe=":/?#!$&+,;=%")
    url = url if len(url) <= MAX_POST_URL_LENGTH else f"{site_url}/articles/{article.id}"
    url = html.escape(url) if webhook["format"] == "slack" else url
    return f"{_escape_text(webhook, f'{article.title} ({article.outlet})')}\n{url}"


def _format_story_line(webhook: Webhook, story: StoryView, site_url: str) -> str:
    addition_text = _escape_text(webhook, story.addition_text, MAX_POST_SENTENCE_LENGTH)
    return "\n".join(filter(None, [_format_article_line(webhook, story.lead, site_url), addition_text]))


def _count_fitting_lines(webhook: Webhook, heading: str, lines: list[str]) -> int:
    """Counts the leading `lines` that fit in one message. The first line always counts, even if it is too long."""
    remaining_bytes = MAX_MESSAGE_BYTES_BY_FORMAT[webhook["format"]] - len(_escape_text(webhook, heading).encode())
    for index, line in enumerate(lines):
        if (remaining_bytes := remaining_bytes - len(line.encode()) - 2) < 0:
            return max(index, 1)
    return len(lines)


def _build_chat_post(webhook: Webhook, heading: str, lines: list[str]) -> WebhookRequest:
    heading, text = _escape_text(webhook, heading), "\n\n".join(lines)
    if webhook["format"] == "ntfy":
        title = Header(heading, "utf-8").encode(maxlinelen=10_000)
        return _build_signed_post(webhook, text, {"Content-Type": "text/plain; charset=utf-8", "Title": title})
    if webhook["format"] == "slack":
        return _build_signed_json_post(
            webhook, {"text": f"{heading}\n\n{text}", "mrkdwn": False, "unfurl_links": False}
        )
    return _build_signed_json_post(webhook, {"content": f"{heading}\n\n{text}", "allowed_mentions": {"parse": []}})


def _build_event_post(webhook: Webhook, event: str, **fields: Any) -> WebhookRequest:
    return _build_signed_json_post(webhook, {"id": uuid4(), "event": event, **fields})


def _build_signed_json_post(webhook: Webhook, payload: dict[str, Any]) -> WebhookRequest:
    return _build_signed_post(webhook, orjson.dumps(payload).decode(), {"Content-Type": "application/json"})


def _build_signed_post(webhook: Webhook, body: str, headers: dict[str, str]) -> WebhookRequest:
    signature = hmac.new(webhook["secret"].encode(), body.encode(), "sha256").hexdigest()
    return WebhookRequest(
        url=webhook["url"], headers=headers | {"Daybrief-Signature": f"sha256={signature}"}, body=body
    )
