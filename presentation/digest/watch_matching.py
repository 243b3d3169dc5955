"""Matches articles against watches, with one rule for digests, alerts and the watch page."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import batched
from typing import NamedTuple

from sentencex import segment

from db.connection import Connection
from db.reading.mutes import load_mutes
from db.reading.visible_articles import (
    ArticleListItem,
    load_article_list_items,
    load_article_texts,
)
from db.text.documents import ArticleTokens, iter_article_tokens
from db.users.selected_folders import load_selected_feed_ids
from db.users.watches import Watch, list_watch_candidate_ids, load_followed_feed_ids_by_article
from nlp.phrase_matching import CompiledPhrase, compile_phrase, iter_phrase_spans
from nlp.search_tokens import build_search_tokens
from presentation.digest.excerpts import build_excerpt

MAX_QUOTE_LENGTH = 600
MIN_PROMINENT_MENTION_COUNT = 3
MAX_WATCH_CANDIDATE_COUNT = 5000
TEXT_BATCH_SIZE = 250


@dataclass(frozen=True, slots=True)
class WatchMention:
    article: ArticleListItem
    sentence: str


class WatchRuleMatch(NamedTuple):
    prominence: int
    sentence: str | None  # None if only the headline contains the name


@dataclass(frozen=True, slots=True)
class WatchHistory:
    articles: list[ArticleListItem]
    is_complete: bool  # False if `MAX_WATCH_CANDIDATE_COUNT` cut off the oldest candidates


def build_watch_phrases(watch: Watch, language: str) -> list[CompiledPhrase]:
    names = [compile_phrase(name, language) for name in watch.names]
    if not watch.match_case:
        return names
    cased_tokens = (build_search_tokens(name, language) for name in watch.names)
    return [replace(name, tokens=tokens, exact_case=True) for name, tokens in zip(names, cased_tokens, strict=True)]


def compute_prominence(watch: Watch, article: ArticleTokens) -> int:
    """Returns 0 if `watch` does not match, 2 if a name is in the headline or is mentioned often, and otherwise 1."""
    text, lowercase_tokens, names = article.tokens, article.tokens.lower(), build_watch_phrases(watch, article.language)

    def has_any_phrase(raw_phrases: list[str]) -> bool:
        return any(
            compile_phrase(raw_phrase, article.language).matches(text, lowercase_tokens) for raw_phrase in raw_phrases
        )

    mention_count = sum((text if name.exact_case else lowercase_tokens).count(name.tokens) for name in names)
    if not mention_count or has_any_phrase(watch.exclusions) or (watch.requires and not has_any_phrase(watch.requires)):
        return 0
    headline = text.partition("\n")[0]
    return 2 if mention_count >= MIN_PROMINENT_MENTION_COUNT or any(name.matches(headline) for name in names) else 1


def extract_watch_quote(watch: Watch, text: str, language: str) -> str | None:
    """Returns the first sentence that mentions one of the watch's names, cut to `MAX_QUOTE_LENGTH`, or None."""
    name_phrases = build_watch_phrases(watch, language)

    def has_name(fragment: str) -> bool:
        tokens = build_search_tokens(fragment, language)
        return any(name.matches(tokens) for name in name_phrases)

    if (passage := next(filter(has_name, text.split("\n")), None)) is None:
        return None
    if len(passage) > MAX_QUOTE_LENGTH:  # sentencex is quadratic
        start, end = min(iter_phrase_spans(name_phrases, passage, language))
        passage = passage[max(0, start - MAX_QUOTE_LENGTH) : end + MAX_QUOTE_LENGTH]
    sentence: str = next(filter(has_name, segment(language, passage)), passage).strip()
    if len(sentence) <= MAX_QUOTE_LENGTH:
        return sentence
    return "".join(part.text for part in build_excerpt(sentence, language, name_phrases, MAX_QUOTE_LENGTH))


def match_watches(
    conn: Connection, candidates: Iterable[tuple[Watch, Iterable[int]]]
) -> dict[Hashable, dict[int, WatchRuleMatch]]:
    """Returns the matches by `Watch.rule_key` and article id.

    `candidates` pairs each watch with the article ids to test. Each article is loaded once for all watches.
    """
    watches_by_article: dict[int, dict[Hashable, Watch]] = defaultdict(dict)
    for watch, article_ids in candidates:
        for article_id in article_ids:
            watches_by_article[article_id][watch.rule_key] = watch
    matches_by_rule: dict[Hashable, dict[int, WatchRuleMatch]] = defaultdict(dict)
    for batch in batched(watches_by_article, TEXT_BATCH_SIZE, strict=False):
        texts = load_article_texts(conn, list(batch))
        for article in iter_article_tokens(conn, list(texts)):
            for rule_key, watch in watches_by_article[article.article_id].items():
                if prominence := compute_prominence(watch, article):
                    text = _skip_to_first_mention(watch, texts[article.article_id], article)
                    matches_by_rule[rule_key][article.article_id] = WatchRuleMatch(
                        prominence, extract_watch_quote(watch, text, article.language)
                    )
    return matches_by_rule


def _skip_to_first_mention(watch: Watch, text: str, article: ArticleTokens) -> str:
    """Returns `text` from the first paragraph that mentions a name.

    Searches the stored tokens, which have one line per paragraph, because tokenizing is slow.
    """
    tokens = "\n".join(article.tokens.split("\n")[-1 - text.count("\n") :])  # drops the headline's tokens
    lowercase_tokens, names = tokens.lower(), build_watch_phrases(watch, article.language)
    offsets = [(tokens if name.exact_case else lowercase_tokens).find(name.tokens) for name in names]
    first_offset = min((offset for offset in offsets if offset >= 0), default=len(tokens))
    return text.split("\n", tokens.count("\n", 0, first_offset))[-1]


def build_watch_mentions(
    conn: Connection, watch: Watch, matched_articles: Sequence[ArticleListItem]
) -> list[WatchMention]:
    texts = load_article_texts(conn, [article.id for article in matched_articles])
    return [
        WatchMention(
            article,
            extract_watch_quote(watch, texts.get(article.id, ""), article.language) or article.title,
        )
        for article in matched_articles
    ]


class FollowedArticles:
    """The subset of `article_ids` that a reader follows and has not muted, loaded once for all their watches."""

    def __init__(self, conn: Connection, user_id: int, article_ids: Collection[int]) -> None:
        self._conn, self._user_id = conn, user_id
        self._feed_ids_by_article = (
            load_followed_feed_ids_by_article(conn, user_id, list(article_ids)) if article_ids else {}
        )
        followed_articles = load_article_list_items(conn, user_id, sorted(self._feed_ids_by_article))
        self._unmuted_articles = (
            load_mutes(conn, user_id).exclude_muted(conn, followed_articles) if followed_articles else []
        )

    def select_visible_matches(self, watch: Watch, prominence_by_article: Mapping[int, int]) -> list[ArticleListItem]:
        """Returns the matches in the watch's folders, by descending prominence and then newest first."""
        matched_articles = [article for article in self._unmuted_articles if article.id in prominence_by_article]
        if matched_articles and watch.folder_ids:
            feed_ids = load_selected_feed_ids(self._conn, self._user_id, watch.folder_ids)
            matched_articles = [
                article
                for article in matched_articles
                if not feed_ids.isdisjoint(self._feed_ids_by_article[article.id])
            ]
        return sorted(
            matched_articles, key=lambda article: (prominence_by_article[article.id], article.published), reverse=True
        )


def select_matching_articles(
    conn: Connection, user_id: int, watch: Watch, article_ids: Sequence[int]
) -> list[ArticleListItem]:
    """Returns the articles among `article_ids` that match `watch` and that the reader follows and has not muted."""
    prominence_by_article = {
        article_tokens.article_id: prominence
        for article_tokens in iter_article_tokens(conn, article_ids)
        if (prominence := compute_prominence(watch, article_tokens))
    }
    return FollowedArticles(conn, user_id, prominence_by_article).select_visible_matches(watch, prominence_by_article)


def get_watch_history(conn: Connection, user_id: int, watch: Watch, since: datetime) -> WatchHistory:
    candidate_ids = list_watch_candidate_ids(conn, user_id, watch, since, MAX_WATCH_CANDIDATE_COUNT)
    return WatchHistory(
        select_matching_articles(conn, user_id, watch, candidate_ids), len(candidate_ids) < MAX_WATCH_CANDIDATE_COUNT
    )
