"""Builds digests. Candidate articles are loaded once for a whole batch of requests."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from db.analysis.categories import load_category_display_names
from db.analysis.stories import load_merged_story_ids
from db.analysis.summary_sentences import SummarySentence
from db.connection import Connection
from db.digests.digest_candidates import (
    iter_candidate_articles,
    list_earlier_story_sentences,
    load_candidate_story_ids,
    load_candidate_window_start,
    load_summary_sentences,
)
from db.digests.digest_records import Digest, DigestArticle, DigestSection, DigestStory, DigestSupplement
from db.digests.digests import DigestHistory
from db.digests.feed_labels import load_feed_labels
from db.digests.pipeline_status import load_analysis_watermark, load_feed_statuses
from db.digests.subscribers import Subscriber, load_subscribers
from db.errors import DaybriefError
from db.feeds.merged_articles import resolve_article_ids
from db.reading.mutes import Mutes
from db.reading.preferred_language import find_preferred_language
from db.reading.profile_signals import ProfileSignal, list_profile_signals
from nlp.phrase_matching import PhraseMatcher
from presentation.digest.briefs import build_brief_groups
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.digest_schedule import get_local_day
from presentation.digest.digest_views import filter_visible_digests
from presentation.digest.eligibility import DigestRequest, Eligibility, compute_eligibility
from presentation.digest.feed_labeling import FeedLabeler
from presentation.digest.notices import build_digest_notice
from presentation.digest.novelty import find_story_update, select_other_outlet_articles, select_supplementary_sentences
from presentation.digest.outlets import build_coverage_reason
from presentation.digest.personal_summary import build_personal_summary
from presentation.digest.pipeline_health import get_pipeline_status
from presentation.digest.ranking import rank_stories
from presentation.digest.reasons import StoryReasonBuilder
from presentation.digest.story_selection import count_top_story_slots, select_stories
from presentation.digest.watch_reports import WatchReporter
from presentation.formats.digest_view import DigestView
from presentation.i18n.formatting import format_heading
from presentation.profile.reader_profile import build_reader_profile

TOP_SECTION_TITLE = "Top stories"
UNCATEGORIZED_SECTION_TITLE = "Other news"
MAX_CANDIDATE_ARTICLE_COUNT = 400_000  # more would approach a worker's default resource limits
FILTER_BATCH_SIZE = 10_000  # articles


class DigestBuilder:
    def __init__(self, conn: Connection, requests: Sequence[DigestRequest], now: datetime) -> None:
        self._conn, self._now = conn, now
        self._window_end = load_analysis_watermark(conn)
        self._pipeline_status = get_pipeline_status(conn, now)
        self._category_display_names = load_category_display_names(conn)
        # Watches also report the articles of muted feeds.
        feed_ids = {
            feed_id for request in requests for feed_id in (*request.reader.feed_ids, *request.reader.mutes.feed_ids)
        }
        self._window_start = load_candidate_window_start(
            conn, feed_ids, MAX_CANDIDATE_ARTICLE_COUNT, min(request.window_start for request in requests)
        )
        self._candidate_articles = _load_candidate_articles(conn, requests, feed_ids, self._window_start)
        self._watch_reporter = WatchReporter(conn, self._candidate_articles)
        # Cached across requests, since readers share many stories.
        self._sentences_by_article: dict[int, list[SummarySentence]] = {}
        self._supplement_cache: dict[tuple[tuple[DigestArticle, ...], tuple[str, ...]], DigestSupplement | None] = {}

    def build(self, request: DigestRequest) -> tuple[Digest, DigestHistory]:
        request = replace(request, history=_resolve_merged_articles(self._conn, request.history))
        reader, candidates = request.reader, self._candidate_articles
        labeler = FeedLabeler(candidates, {} if request.is_for_team else load_feed_labels(self._conn, reader.id))
        profile_signals = [] if request.is_for_team else list_profile_signals(self._conn, reader.id)
        eligibility = compute_eligibility(
            request, candidates, profile_signals, self._iter_filtered_article_ids(reader.mutes)
        )
        sections = self._build_sections(request, labeler, eligibility, profile_signals)
        stories = [story for section in sections for story in section.stories]
        story_ids = [story.id for story in stories]
        watch_reports = list(
            map(labeler.relabel_watch_report, self._watch_reporter.build_reports(request, eligibility))
        )
        matches = [
            (watch.id, match)
            for watch, report in zip(reader.watches, watch_reports, strict=True)
            for match in report.matches
        ]
        is_exhausted = not (eligibility.can_lead & ~candidates.get_story_mask(story_ids)).any()
        brief_groups = build_brief_groups(candidates, labeler, eligibility, stories)
        brief_article_ids = [line.article.id for group in brief_groups for line in group.lines]
        notice = build_digest_notice(
            request,
            len(stories) + len(brief_article_ids),
            is_exhausted,
            [labeler.get_feed(feed_id) for feed_id in reader.feed_ids if feed_id in candidates.feeds],
            self._pipeline_status,
            self._window_start,
        )
        history = DigestHistory(
            until=self._window_end,
            stories=story_ids,
            watched=list({(watch_id, match.story_id) for watch_id, match in matches}),
            matched=[(watch_id, match.article.id) for watch_id, match in matches],
            articles=[article.id for story in stories for article in story.articles] + brief_article_ids,
        )
        digest = Digest(
            request.replaced_digest_id,
            reader.id,
            request.day,
            request.digest_type,
            self._now,
            sections,
            watch_reports,
            notice or None,
            brief_groups,
        )
        return digest, history

    def _iter_filtered_article_ids(self, mutes: Mutes) -> Iterator[int]:
        if not mutes.filters:
            return
        article_ids = self._candidate_articles.article_ids
        for start in range(0, len(article_ids), FILTER_BATCH_SIZE):
            yield from mutes.find_filtered_ids(self._conn, article_ids[start : start + FILTER_BATCH_SIZE].tolist())

    def _build_sections(
        self, request: DigestRequest, labeler: FeedLabeler, eligibility: Eligibility, signals: Sequence[ProfileSignal]
    ) -> list[DigestSection]:
        candidates = self._candidate_articles
        reader = request.reader
        topics = PhraseMatcher(request.reader.interests.topics)
        pinned_top_stories = [story for section in request.pinned_sections if section.top for story in section.stories]
        pinned_personal_stories = [
            story for section in request.pinned_sections if not section.top for story in section.stories
        ]
        slot_count = max(0, reader.preferences.length - len(pinned_top_stories + pinned_personal_stories))
        top_count = min(slot_count, max(0, count_top_story_slots(reader.preferences) - len(pinned_top_stories)))
        profile = build_reader_profile(signals, candidates.matrix, self._now)
        language = self._select_lead_language(request, eligibility) if candidates.has_multilingual_story else None
        ranking = rank_stories(candidates, eligibility, reader.interests, profile, self._now, language)
        selection = select_stories(ranking, candidates, eligibility, slot_count, top_count)
        reason_builder = StoryReasonBuilder(
            candidates, ranking, reader.interests, profile, signals, self._category_display_names, request.is_for_team
        )
        self._cache_sentences(
            candidates.article_ids[ranking.lead_rows[selection.top_indices + selection.personal_indices]].tolist()
        )

        def build_story(index: int) -> DigestStory:
            story_id = candidates.story_ids.item(lead_row := int(ranking.lead_rows[index]))
            other_rows = [
                row for row in candidates.get_story_rows(story_id) if eligibility.is_readable[row] and row != lead_row
            ]
            story_articles = [
                labeler.get_article(row, int(eligibility.feed_ids[row])) for row in (lead_row, *other_rows)
            ]
            lead = story_articles[0]
            sentences, sentence_count = self._sentences_by_article.get(lead.id, []), reader.preferences.summary_length
            summary = build_personal_summary(sentences, sentence_count, topics, lead.language, profile.term_weights)
            if eligibility.is_known_story[lead_row]:
                previous_texts = list_earlier_story_sentences(
                    self._conn, story_id, datetime.fromtimestamp(candidates.analysed_timestamps[lead_row], UTC)
                )
                story_update = find_story_update(
                    story_articles[:1], self._sentences_by_article, previous_texts, sentence_count
                )
                summary = story_update.summary if story_update else summary
            return DigestStory(
                id=story_id,
                articles=story_articles,
                summary=summary,
                addition=self._find_supplement(tuple(story_articles), tuple(summary))
                if index in selection.top_indices
                else None,
                reason=build_coverage_reason(story_articles)
                if index in selection.top_indices
                else reason_builder.build_reason(index, story_articles),
                update=bool(eligibility.is_known_story[lead_row]),
                picture_id=next(
                    (candidates.article_ids.item(row) for row in (lead_row, *other_rows) if candidates.has_image[row]),
                    None,
                ),
            )

        scores = ranking.total_scores
        personal_stories = pinned_personal_stories + [
            build_story(index) for index in sorted(selection.personal_indices, key=lambda index: -scores[index])
        ]
        top_stories = pinned_top_stories + [build_story(index) for index in selection.top_indices]
        sections = _group_by_category(personal_stories, reader.interests.categories, self._category_display_names)
        return [DigestSection(TOP_SECTION_TITLE, top_stories, top=True), *sections] if top_stories else sections

    def _select_lead_language(self, request: DigestRequest, eligibility: Eligibility) -> str | None:
        """Returns the reader's preferred language.

        A team digest uses no personal data, so it gets the most common one.
        """
        if not request.is_for_team:
            return find_preferred_language(self._conn, request.reader.id)
        counts = Counter(self._candidate_articles.languages[eligibility.is_readable].tolist())
        return max(counts, key=counts.__getitem__, default=None)

    def _cache_sentences(self, article_ids: Iterable[int]) -> None:
        if uncached_ids := [article_id for article_id in article_ids if article_id not in self._sentences_by_article]:
            self._sentences_by_article |= load_summary_sentences(self._conn, uncached_ids)

    def _find_supplement(
        self, articles: tuple[DigestArticle, ...], summary: tuple[str, ...]
    ) -> DigestSupplement | None:
        if (key := (articles, summary)) not in self._supplement_cache:
            self._cache_sentences(article.id for article in select_other_outlet_articles(articles[0], articles))
            supplements = select_supplementary_sentences(
                articles[0], summary, articles, self._sentences_by_article, limit=1
            )
            self._supplement_cache[key] = (
                DigestSupplement(supplements[0].article, supplements[0].sentence) if supplements else None
            )
        return self._supplement_cache[key]


def build_digest_preview(conn: Connection, user_id: int, now: datetime) -> DigestView:
    return filter_visible_digests(conn, user_id, [build_standalone_digest(conn, user_id, now)])[0]


def build_standalone_digest(conn: Connection, user_id: int, now: datetime) -> Digest:
    """Builds a digest of the last 24 hours without storing it, ignoring what earlier digests showed."""
    if not (reader := load_subscribers(conn, [user_id], now).get(user_id)):
        raise DaybriefError("That account is disabled, and gets no digest. An admin can enable it again.")
    request = DigestRequest(reader, DigestHistory(), get_local_day(now, reader.preferences), "preview", now)
    return DigestBuilder(conn, [request], now).build(request)[0]


def _load_candidate_articles(
    conn: Connection, requests: Sequence[DigestRequest], feed_ids: set[int], since: datetime
) -> CandidateArticles:
    story_ids_by_article = load_candidate_story_ids(conn, feed_ids, since)
    phrases = PhraseMatcher({phrase for request in requests for phrase in _iter_reader_phrases(request.reader)})
    topics = {topic for request in requests for topic in request.reader.interests.topics}
    merged_story_ids = load_merged_story_ids(conn, set(story_ids_by_article.values()))
    return CandidateArticles(
        iter_candidate_articles(conn, story_ids_by_article, phrases),
        load_feed_statuses(conn, feed_ids),
        topics,
        merged_story_ids,
    )


def _resolve_merged_articles(conn: Connection, history: DigestHistory) -> DigestHistory:
    current_ids = resolve_article_ids(conn, {*history.articles, *(article_id for _, article_id in history.matched)})
    return replace(
        history,
        articles=[current_ids[article_id] for article_id in history.articles],
        matched=[(watch_id, current_ids[article_id]) for watch_id, article_id in history.matched],
    )


def _iter_reader_phrases(reader: Subscriber) -> Iterator[str]:
    yield from reader.interests.topics + reader.interests.muted_words
    for watch in reader.watches:
        yield from watch.names


def _group_by_category(
    stories: list[DigestStory], followed_categories: list[str], display_names: dict[str, str]
) -> list[DigestSection]:
    """Groups `stories` into sections: followed categories first, uncategorized last, otherwise by best story."""
    stories_by_category: dict[str | None, list[DigestStory]] = {}
    for story in stories:
        stories_by_category.setdefault(story.category, []).append(story)
    names = sorted(stories_by_category, key=lambda name: (name not in followed_categories, name is None))
    return [
        DigestSection(
            format_heading(display_names.get(name, name)) if name else UNCATEGORIZED_SECTION_TITLE,
            stories_by_category[name],
        )
        for name in names
    ]
