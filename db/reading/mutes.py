"""Decides which articles are hidden from a reader. Digests, lists, search, mail, Atom and the API all use it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from db.connection import Connection, fetch_records
from db.reading.filters import ItemFilter, find_filtered_article_ids, list_item_filters
from db.reading.visible_articles import ArticleListItem
from db.text.documents import find_article_ids_with_any_phrase
from nlp.phrase_matching import PhraseMatcher


@dataclass(frozen=True)
class Mutes:
    feed_ids: list[int] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)  # an allowlist; empty allows all
    filters: list[ItemFilter] = field(default_factory=list)
    user_id: int = 0

    @cached_property
    def phrase_matcher(self) -> PhraseMatcher:
        return PhraseMatcher(self.words)

    def is_muted(self, language: str, category: str | None, feed_id: int | None = None) -> bool:
        """Tests the mutes that do not depend on the text. `feed_id` is the feed displayed to this reader."""
        is_language_excluded = bool(self.languages) and language not in self.languages
        return is_language_excluded or category in self.categories or feed_id in self.feed_ids

    def find_filtered_ids(self, conn: Connection, article_ids: Sequence[int]) -> set[int]:
        return find_filtered_article_ids(conn, self.user_id, self.filters, article_ids)

    def find_hidden_ids(self, conn: Connection, article_ids: Sequence[int]) -> set[int]:
        """Returns the `article_ids` that contain a muted word or that a filter drops."""
        muted_ids = find_article_ids_with_any_phrase(conn, self.phrase_matcher, article_ids)
        return muted_ids | self.find_filtered_ids(conn, article_ids)

    def exclude_muted(self, conn: Connection, articles: Sequence[ArticleListItem]) -> list[ArticleListItem]:
        candidates = [
            article for article in articles if not self.is_muted(article.language, article.category, article.feed_id)
        ]
        hidden_ids = self.find_hidden_ids(conn, [article.id for article in candidates])
        return [article for article in candidates if article.id not in hidden_ids]


def load_mutes(conn: Connection, user_id: int) -> Mutes:
    """Loads a user's mutes. A non-empty language allowlist gains "und", so an undetected language is not muted."""
    query = t"""
        SELECT ARRAY(
                SELECT feed_id FROM subscriptions WHERE user_id = r.user_id AND choice = 'mute'
                INTERSECT SELECT feed_id FROM visible_feeds(r.user_id) ORDER BY feed_id
            ) AS feed_ids,
            ARRAY(SELECT category FROM category_choices WHERE user_id = r.user_id AND choice = 'mute') AS categories,
            ARRAY(SELECT phrase FROM phrase_choices WHERE user_id = r.user_id AND choice = 'mute') AS words,
            CASE WHEN languages = '{{}}' THEN languages ELSE languages || '{{und}}' END AS languages
        FROM readers r WHERE user_id = {user_id}
    """
    return replace(
        fetch_records(conn, Mutes, query)[0],
        filters=list_item_filters(conn, user_id),
        user_id=user_id,
    )
