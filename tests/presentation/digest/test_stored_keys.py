"""Pins the JSON keys of `digests.content` and `digests.history`.

The keys are dataclass field names, so renaming a field would break the digests that earlier releases stored.
"""

from datetime import UTC, datetime

import pytest

from db.connection import fetch_scalar
from db.digests.digest_records import (
    BriefGroup,
    BriefLine,
    Digest,
    DigestArticle,
    DigestSection,
    DigestStory,
    DigestSupplement,
    DigestWatchMatch,
    WatchReport,
)
from db.digests.digests import DigestHistory, upsert_digest
from db.messages import Message
from tests.support.factories import create_test_user

NOW = datetime(2026, 3, 2, tzinfo=UTC)
ARTICLE_KEYS = {"id", "url", "title", "outlet", "feed_id", "published", "language", "category", "site", "reprint"}
WATCH_MATCH_KEYS = {"story_id", "article", "sentence", "update"}


@pytest.fixture
def digest_id(conn):
    """The id of a stored digest that contains every type of nested record."""
    article = DigestArticle(1, "https://daily.invalid/ferry", "Ferry returns", "The Daily", 2, NOW, "en", "world")
    supplement = DigestSupplement(article, "It carries 200 cars.")
    story = DigestStory(
        3, [article], ["The ferry is back."], Message("reason.coverage", {"count": 2}), addition=supplement
    )
    match = DigestWatchMatch(3, article, "Acme built it.")
    digest = Digest(
        0,
        create_test_user(conn),
        NOW.date(),
        "daily",
        NOW,
        [DigestSection("Top stories", [story])],
        [WatchReport("Acme", [match], [match])],
        notice=[Message("notice.quiet_day")],
        compact=[BriefGroup("Software", [BriefLine(3, article, "release")])],
    )
    return upsert_digest(conn, digest, DigestHistory(NOW, [3], [(4, 3)], [(4, 1)], [1]))


def iter_keys_by_path(value, path="$"):
    """Yields the path and the keys of each JSON object in `value`. List indices are omitted from paths."""
    if isinstance(value, list):
        for element in value:
            yield from iter_keys_by_path(element, path)
    elif isinstance(value, dict):
        yield path, set(value)
        for key, child in value.items():
            yield from iter_keys_by_path(child, f"{path}.{key}")


def test_content_has_the_released_keys(conn, digest_id):
    content = fetch_scalar(conn, "SELECT content FROM digests WHERE id = %s", [digest_id])
    assert dict(iter_keys_by_path(content)) == {
        "$": {"sections", "watches", "notice", "compact", "title", "introduction", "editor"},
        "$.notice": {"code", "params"},
        "$.notice.params": set(),
        "$.sections.stories.reason": {"code", "params"},
        "$.sections.stories.reason.params": {"count"},
        "$.sections": {"title", "stories", "top"},
        "$.sections.stories": {"id", "articles", "summary", "reason", "update", "picture_id", "note", "addition"},
        "$.sections.stories.articles": ARTICLE_KEYS,
        "$.sections.stories.addition": {"article", "sentence"},
        "$.sections.stories.addition.article": ARTICLE_KEYS,
        "$.watches": {"name", "matches", "muted"},
        "$.watches.matches": WATCH_MATCH_KEYS,
        "$.watches.matches.article": ARTICLE_KEYS,
        "$.watches.muted": WATCH_MATCH_KEYS,
        "$.watches.muted.article": ARTICLE_KEYS,
        "$.compact": {"title", "lines", "more"},
        "$.compact.lines": {"story_id", "article", "kind"},
        "$.compact.lines.article": ARTICLE_KEYS,
    }


def test_history_has_the_released_keys_and_values(conn, digest_id):
    history = fetch_scalar(conn, "SELECT history FROM digests WHERE id = %s", [digest_id])
    assert history == {
        "until": "2026-03-02T00:00:00+00:00",
        "stories": [3],
        "watched": [[4, 3]],
        "matched": [[4, 1]],
        "articles": [1],
    }
