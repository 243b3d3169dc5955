"""Holds a digest's candidate articles as arrays, built once and shared by all readers in a batch."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter, itemgetter
from sys import intern

import numpy as np
from numpy.typing import NDArray

from db.analysis.vectors import unpack_vectors
from db.digests.digest_candidates import CandidateArticle
from db.digests.digest_records import DigestArticle
from db.digests.pipeline_status import FeedStatus
from db.reading.mutes import Mutes
from db.reading.visible_articles import format_outlet_name
from nlp.phrase_matching import compile_phrase
from nlp.search_tokens import build_search_tokens
from nlp.vectors import EMBEDDING_DIMENSIONS
from presentation.digest.leads import detect_poor_leads
from presentation.digest.outlets import count_outlets
from presentation.profile.article_matrix import ArticleMatrix, BoolArray, IntArray, SparseKeywordMatrix, encode_labels

RARE_FEED_MAX_ITEMS_PER_DAY = 0.3  # about two a week
BRIEF_KINDS = ("release", "episode", "video", "paper", "picture")

_ROW_DTYPE = np.dtype(
    [(name, np.intp) for name in ("id", "story_id", "main_keyword")]
    + [(name, float) for name in ("published", "analysed", "revised")]
    + [(name, bool) for name in ("shared", "reprint", "development", "stub", "has_image", "brief", "poor_lead")]
    + [(name, object) for name in ("title", "url", "publisher", "language", "category", "kind")]
)


class _ColumnBuilder:
    """Extracts the columns that ranking needs from a stream of articles, without retaining the articles."""

    def __init__(self, topics: Collection[str]) -> None:
        self._topics = topics
        self.vector_bytes, self.keywords = bytearray(), SparseKeywordMatrix()
        self.item_rows, self.item_feed_ids = array("i"), array("q")
        self.rows_by_phrase: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self.rows_by_topic: dict[str, array[int]] = defaultdict(lambda: array("i"))

    def iter_rows(self, articles: Iterable[CandidateArticle]) -> Iterator[tuple[object, ...]]:
        """Yields a tuple in `_ROW_DTYPE` order for each of `articles`, which must be grouped by story."""
        stories = (list(story) for _, story in groupby(articles, attrgetter("story_id")))
        flagged_articles = (pair for story in stories for pair in zip(story, detect_poor_leads(story), strict=True))
        for row, (article, is_poor_lead) in enumerate(flagged_articles):
            self._add_article(row, article)
            main_keyword_id = (
                self.keywords.stem_ids[max(article.keywords, key=article.keywords.__getitem__)]
                if article.keywords
                else -1
            )
            is_brief = article.kind in BRIEF_KINDS or (article.kind == "link" and article.is_stub)
            yield (
                *(article.id, article.story_id, main_keyword_id),
                *(
                    time.timestamp() if time else 0
                    for time in (article.published, article.analysed_at, article.revised_at)
                ),
                *(
                    article.is_shared,
                    article.reprint,
                    article.is_development,
                    article.is_stub,
                    article.has_image,
                    is_brief,
                    is_poor_lead,
                ),
                *(
                    article.title,
                    article.url,
                    *(
                        name and intern(name)
                        for name in (article.publisher, article.language, article.category, article.kind)
                    ),
                ),
            )

    def _add_article(self, row: int, article: CandidateArticle) -> None:
        self.vector_bytes += unpack_vectors([article.vector]).tobytes()
        self.keywords.append(article.keywords)
        self.item_rows.extend([row] * len(article.feed_ids))
        self.item_feed_ids.extend(article.feed_ids)
        for phrase in article.phrases:
            self.rows_by_phrase[phrase].append(row)
        for topic in _select_main_topics([phrase for phrase in article.phrases if phrase in self._topics], article):
            self.rows_by_topic[topic].append(row)


def _select_main_topics(topics: list[str], article: CandidateArticle) -> list[str]:
    """Returns the `topics` that occur in the article's headline or among its keywords."""
    if not topics:
        return []
    title_tokens = build_search_tokens(article.title, article.language)
    keywords = set(build_search_tokens("\n".join(article.keyword_spellings.values()), article.language).lower().split())
    phrases = {topic: compile_phrase(topic, article.language) for topic in topics}
    return [
        topic for topic, phrase in phrases.items() if phrase.matches(title_tokens) or keywords.issuperset(phrase.keys)
    ]


def _build_digest_article(
    rows: NDArray[np.void], feeds: Mapping[int, FeedStatus], row: int, feed_id: int, feed_title: str = ""
) -> DigestArticle:
    fields, feed = dict(zip(_ROW_DTYPE.names or (), rows[row].tolist(), strict=True)), feeds[feed_id]
    outlet = format_outlet_name(feed_title or feed.name, fields["publisher"])
    published = datetime.fromtimestamp(fields["published"], UTC)
    return DigestArticle(
        fields["id"],
        fields["url"],
        fields["title"],
        outlet,
        feed.id,
        published,
        fields["language"],
        fields["category"],
        feed.site,
        fields["reprint"],
    )


class CandidateArticles:
    """Has one row per article, sorted by story id, with each story's best lead first."""

    def __init__(
        self,
        articles: Iterable[CandidateArticle],
        feeds: Mapping[int, FeedStatus],
        topics: Collection[str] = (),
        merged_story_ids: Mapping[int, int] = {},
    ) -> None:
        """`merged_story_ids` maps former story ids, which readers' histories may hold, to the ids after merging."""
        self.merged_story_ids, self.feeds = merged_story_ids, feeds
        self.rare_feed_ids = {
            feed.id
            for feed in feeds.values()
            if feed.items_per_day and feed.items_per_day <= RARE_FEED_MAX_ITEMS_PER_DAY
        }
        columns = _ColumnBuilder(topics)
        rows = np.fromiter(columns.iter_rows(articles), _ROW_DTYPE)
        self.row_count = len(rows)
        # `searchsorted` needs a contiguous array.
        self.article_ids, self.story_ids = rows["id"], rows["story_id"].copy()
        self.published_timestamps = rows["published"]
        self.analysed_timestamps = rows["analysed"]
        self.revised_timestamps = rows["revised"]
        self.is_development, self.is_stub, self.is_brief = rows["development"], rows["stub"], rows["brief"]
        self.is_poor_lead = rows["poor_lead"]
        self.has_image = rows["has_image"]
        self.main_keyword_ids = rows["main_keyword"]
        self.languages, self.kinds = rows["language"].astype(str), rows["kind"]
        embeddings = np.frombuffer(columns.vector_bytes, np.float32).reshape(-1, EMBEDDING_DIMENSIONS)
        self.matrix = ArticleMatrix(embeddings, rows["category"], columns.keywords, centre_mask=rows["shared"])

        self._language_category_ids, self._row_language_category_ids = encode_labels(
            zip(rows["language"], rows["category"], strict=True)
        )
        is_story_start = np.diff(self.story_ids, prepend=-1) != 0
        self.story_indices: IntArray = is_story_start.cumsum() - 1
        self.story_count = np.count_nonzero(is_story_start)
        self.has_multilingual_story = bool(((self.languages[1:] != self.languages[:-1]) & ~is_story_start[1:]).any())
        self._item_rows, self._item_feed_ids = np.asarray(columns.item_rows), np.asarray(columns.item_feed_ids)
        self._rows_by_phrase, self._rows_by_topic = dict(columns.rows_by_phrase), dict(columns.rows_by_topic)
        self._cached_feed_ids = np.zeros(self.row_count, np.intp)
        self._cached_outlet_counts = np.ones(self.story_count, np.intp)
        # Cached because readers share many articles. Caching a bound method would create a reference cycle that keeps
        # this object alive until the next full garbage collection.
        self.get_digest_article = lru_cache(5000)(partial(_build_digest_article, rows, feeds))

    def find_source_feed_ids(self, feed_ids: Sequence[int]) -> IntArray:
        """Returns, for each row, the first of `feed_ids` that lists the article, or 0 if none does."""
        item_indices = np.flatnonzero(np.isin(self._item_feed_ids, feed_ids))
        rows, first_indices = np.unique(self._item_rows[item_indices], return_index=True)
        source_feed_ids = np.zeros(self.row_count, np.intp)
        source_feed_ids[rows] = self._item_feed_ids[item_indices[first_indices]]
        return source_feed_ids

    def get_article_mask(self, article_ids: Iterable[int]) -> BoolArray:
        return np.isin(self.article_ids, np.fromiter(article_ids, np.intp))

    def get_story_mask(self, story_ids: Iterable[int]) -> BoolArray:
        return np.isin(self.story_ids, [self.merged_story_ids.get(story_id, story_id) for story_id in story_ids])

    def get_story_rows(self, story_id: int) -> range:
        story_id = self.merged_story_ids.get(story_id, story_id)
        return range(*self.story_ids.searchsorted((story_id, story_id + 1)))

    def get_category_mask(self, names: Iterable[str]) -> BoolArray:
        return self.matrix.map_category_values(dict.fromkeys(names, 1)) > 0

    def get_muted_mask(self, mutes: Mutes) -> BoolArray:
        """Returns a mask of the rows that `mutes` hides by language, category or phrase."""
        is_pair_muted = np.array(
            [mutes.is_muted(*language_and_category) for language_and_category in self._language_category_ids], bool
        )
        mask: BoolArray = is_pair_muted[self._row_language_category_ids] | self.get_mention_mask(mutes.words)
        return mask

    def get_mention_mask(self, phrases: Iterable[str]) -> BoolArray:
        return self._build_phrase_mask(self._rows_by_phrase, phrases)

    def get_topic_mask(self, topic: str) -> BoolArray:
        """Returns a mask of the rows that have `topic` in their headline or keywords, not only in their text."""
        return self._build_phrase_mask(self._rows_by_topic, [topic])

    def count_story_outlets(self, feed_ids: IntArray) -> IntArray:
        """Counts each story's outlets for one reader. `feed_ids` has each row's source feed, or 0 to exclude the row.

        Most stories are the same for most readers, so only those that differ from the previous call are recounted.
        """
        counts, is_changed = self._cached_outlet_counts.copy(), np.zeros(self.story_count, bool)
        is_changed[self.story_indices[feed_ids != self._cached_feed_ids]] = True
        counts[is_changed] = 1
        has_multiple_articles = np.bincount(self.story_indices[feed_ids > 0], minlength=self.story_count) > 1
        rows = np.flatnonzero((feed_ids > 0) & (is_changed & has_multiple_articles)[self.story_indices])
        story_article_pairs = zip(
            self.story_indices[rows].tolist(),
            map(self.get_digest_article, rows.tolist(), feed_ids[rows].tolist(), strict=False),
            strict=True,
        )
        for story_index, articles in groupby(story_article_pairs, itemgetter(0)):
            counts[story_index] = count_outlets(article for _, article in articles)
        self._cached_feed_ids, self._cached_outlet_counts = feed_ids, counts
        return counts

    def _build_phrase_mask(self, rows_by_phrase: Mapping[str, Sequence[int]], phrases: Iterable[str]) -> BoolArray:
        mask = np.zeros(self.row_count, bool)
        for phrase in phrases:
            mask[rows_by_phrase.get(phrase, [])] = True
        return mask
