"""Counts a story's outlets, with one rule for ranking and for every displayed count."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from db.digests.digest_records import DigestArticle
from db.messages import Message
from presentation.i18n.messages import MessageCode

if TYPE_CHECKING:  # the CLI imports this module for its help, which must not load the database layer
    from db.reading.visible_articles import ArticleListItem

type AnyArticle = ArticleListItem | DigestArticle


def deduplicate_by_outlet[ArticleT: AnyArticle](
    articles: Iterable[ArticleT],
) -> list[ArticleT]:
    """Returns the first article of each outlet.

    A feed is one outlet regardless of the hosts it links to, and all feeds of one site are one outlet.
    """
    seen_keys: set[object] = set()
    first_articles = []
    for article in articles:
        outlet_keys = {article.site or article.feed_id, _extract_site_host(article.url)} - {None}
        if seen_keys.isdisjoint(outlet_keys):
            seen_keys |= outlet_keys
            first_articles.append(article)
    return first_articles


def count_outlets[ArticleT: AnyArticle](articles: Iterable[ArticleT]) -> int:
    """Counts the distinct outlets of `articles`, excluding reprints. The minimum is 1."""
    return max(1, len(deduplicate_by_outlet(article for article in articles if not article.reprint)))


def build_coverage_reason[ArticleT: AnyArticle](articles: Sequence[ArticleT]) -> Message:
    """Returns the message "Covered by N outlets". Reprints are listed with the story, so they get a separate count."""
    outlet_count = count_outlets(articles)
    if (reprint_count := len(deduplicate_by_outlet(articles)) - outlet_count) > 0:
        return Message(MessageCode.COVERAGE_WITH_REPRINTS, {"count": outlet_count, "reprint_count": reprint_count})
    return Message(MessageCode.COVERAGE, {"count": outlet_count})


@lru_cache(10_000)
def _extract_site_host(url: str | None) -> str | None:
    return urlsplit(url or "").netloc.removeprefix("www.") or None
