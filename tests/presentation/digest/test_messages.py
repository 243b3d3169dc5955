"""Stored messages: their catalogue, and the conversion of the sentences that earlier releases stored."""

import re
import runpy
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from db.digests.digests import parse_digest_row
from db.migrate import MIGRATION_PATHS
from presentation.digest.view_builder import build_digest_view
from presentation.i18n.messages import CATALOGUE, Message, MessageCode, create_literal_message, render_message

NOW = datetime(2026, 3, 2, tzinfo=UTC)
ARTICLE = {
    "id": 1,
    "url": None,
    "title": "Ferry returns",
    "outlet": "Herald",
    "feed_id": 1,
    "published": NOW,
    "language": "en",
    "category": "world",
}

convert_content = runpy.run_path(str(MIGRATION_PATHS[31]))["convert_content"]


def test_every_code_has_a_catalogue_entry():
    assert set(CATALOGUE) == set(MessageCode)


@pytest.mark.parametrize("code", MessageCode)
@pytest.mark.parametrize("count", [1, 2])
def test_every_code_renders(code, count):
    names = re.findall(r"\{(\w+)", str(CATALOGUE[code]))
    params = {name: NOW.isoformat() if name.endswith("_at") else 7 for name in names} | {"count": count}
    assert re.fullmatch(r"[^{}]+", render_message(Message(code, params)))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (create_literal_message("{0} {text}"), "{0} {text}"),
        (Message(MessageCode.FEEDS_FAILING, {"names": ["A", "{B}", "C"]}), "A, {B} and C could not be read."),
        (
            Message(MessageCode.MANY_FEEDS_FAILING, {"first_name": "A", "second_name": "B", "count": 2}),
            "A, B and 2 other feeds could not be read.",
        ),
    ],
)
def test_parameters_are_rendered_as_text(message, expected):
    assert render_message(message) == expected


@pytest.mark.parametrize(
    ("reason", "is_displayed"),
    [
        ("New in your feeds", False),
        ("Covered by 1 outlet", False),
        ("You follow world", False),
        ("You have shown interest in world", False),
        ("On World", False),
        ("Covered by 3 outlets", True),
        ("Covered by 1 outlet and reprinted by 2", True),
        ("You follow {ferries}", True),
        ("You follow underworld", True),
        ("You have shown interest in “world”", True),
        ("You marked this feed “always”", True),
        ("From a feed that rarely publishes", True),
        ("Like other stories that interested you", True),
    ],
)
def test_released_sentences_are_displayed_as_before(reason, is_displayed):
    notice = "A {b} could not be read. What was missed will be in a later digest."
    story = {"id": 1, "articles": [ARTICLE], "summary": [], "reason": reason}
    content = {"sections": [{"title": "World", "stories": [story]}], "watches": [], "notice": notice}
    row = SimpleNamespace(id=1, user_id=1, day=NOW.date(), kind="daily", made_at=NOW, content=convert_content(content))
    digest = parse_digest_row(row)
    view = build_digest_view(digest)
    assert digest.stories[0].reason.code != MessageCode.LITERAL
    assert (view.notice, view.stories[0].reason) == (notice, reason)
    assert view.stories[0].informative_reason == (reason if is_displayed else "")
