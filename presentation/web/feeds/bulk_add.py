"""Adds feeds from any combination of starter sets, entered URLs and an OPML file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from fastapi import UploadFile

from db.errors import DaybriefError
from presentation.i18n.formatting import pluralize
from presentation.services.feeds.feed_addition import (
    MAX_OPML_BYTES,
    BulkAddResult,
    FeedEntry,
    add_feeds,
    import_opml,
    list_starter_entries,
)
from presentation.services.feeds.feed_queries import Feed
from presentation.web.feed_audience import describe_feed_audiences
from presentation.web.request_context import RequestContext

MAX_OPML_UPLOAD_BYTES = MAX_OPML_BYTES + 1_000_000  # the file plus the rest of the multipart body
MAX_URL_COUNT = 1000
MAX_DISPLAYED_ERRORS = 5

# URLs may contain commas and spaces, so within a line only a scheme, or a space and a host, starts a new URL.
_HOST_PATTERN = r"(?:[\w-]+\.)+(?!(?:xml|rss|atom|rdf|json|php|html?|aspx?)\b)[a-z]{2,}(?![\w.-])"
_URL_SEPARATOR_PATTERN = re.compile(rf"[,;]?\s*[\r\n]|[\s,;]+(?=https?://)|[,;]?\s+(?={_HOST_PATTERN})", re.IGNORECASE)
# The bullet or number before a pasted URL, or a blank line.
_LIST_MARKER_PATTERN = re.compile(r"\W*(?:\d+[.)]\W*)?")


class _FeedDefaults(TypedDict):
    folder: str
    category: str | None
    visibility: str | None


@dataclass
class AdditionReport:
    """The outcome of one submitted form. `str()` gives the notice."""

    requested_visibility: str
    added_feeds: list[Feed] = field(default_factory=list)
    existing_feeds: list[Feed] = field(default_factory=list)
    error_messages: list[str] = field(default_factory=list)
    rejected_urls: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.added_feeds or self.existing_feeds or self.error_messages)

    def record_result(self, result: BulkAddResult, raw_urls: Sequence[str] = ()) -> None:
        """Records `result`. If its entries were `raw_urls`, each error names the position of its URL."""
        self.added_feeds += result.added_feeds
        self.existing_feeds += result.existing_feeds
        for rejection in result.rejections:
            prefix = f"Address {rejection.index + 1}: " if len(raw_urls) > 1 else ""
            self.error_messages.append(prefix + rejection.message)
            if raw_urls:
                self.rejected_urls.append(raw_urls[rejection.index])

    def raise_for_errors(self, context: RequestContext) -> None:
        """Raises `DaybriefError` if any input was rejected, leaving only `rejected_urls` in the form."""
        if self.error_messages:
            context.set_form_value("addresses", "\n".join(self.rejected_urls))
            raise DaybriefError(str(self))

    def __str__(self) -> str:
        sentences = [f"Added {describe_feed_audiences(self.added_feeds)}."] if self.added_feeds else []
        if self.existing_feeds:
            feed_description = (
                self.existing_feeds[0].name
                if len(self.existing_feeds) == 1
                else pluralize(len(self.existing_feeds), "feed")
            )
            sentences.append(f"You had {feed_description} already.")
            other_visibilities = {feed.visibility for feed in self.existing_feeds} - {self.requested_visibility}
            if self.requested_visibility not in ("", "personal") and other_visibilities:
                sentences.append(
                    f"What was {' or '.join(sorted(other_visibilities))} stays so; change that under Manage."
                )
        distinct_messages = list(dict.fromkeys(self.error_messages))
        sentences += distinct_messages[:MAX_DISPLAYED_ERRORS]
        if len(distinct_messages) > MAX_DISPLAYED_ERRORS:
            sentences.append(f"{len(distinct_messages) - MAX_DISPLAYED_ERRORS:,} more were refused.")
        return " ".join(sentences)


def add_submitted_feeds(
    context: RequestContext,
    starter_keys: Sequence[str],
    raw_urls: str,
    opml_file: UploadFile | None,
    *,
    folder: str = "",
    category: str = "",
    visibility: str = "",
) -> AdditionReport:
    """Adds every valid feed of a form, and collects the errors for the others in the report."""
    conn, user, report = context.conn, context.user, AdditionReport(visibility)
    urls = [
        fragment for fragment in _URL_SEPARATOR_PATTERN.split(raw_urls) if not _LIST_MARKER_PATTERN.fullmatch(fragment)
    ]
    if len(urls) > MAX_URL_COUNT:
        raise DaybriefError(f"That is over {MAX_URL_COUNT:,} addresses. Add them in parts, or as an OPML file.")
    defaults = _FeedDefaults(folder=folder, category=category or None, visibility=visibility or None)
    if opml_file and opml_file.filename:
        report.record_result(import_opml(conn, user, opml_file.file.read(), **defaults))
    if starter_keys:
        report.record_result(add_feeds(conn, user, list_starter_entries(conn, user, starter_keys, **defaults)))
    if urls:
        report.record_result(add_feeds(conn, user, [FeedEntry(url, **defaults) for url in urls]), urls)
    return report
