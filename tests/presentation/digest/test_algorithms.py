"""Property-based tests of the pure ranking, selection and quoting functions."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.digests.digest_candidates import CandidateArticle
from db.digests.digests import DigestHistory
from db.digests.pipeline_status import FeedStatus
from db.digests.subscribers import Subscriber
from db.reading.interests import ReaderInterests
from db.reading.mutes import Mutes
from db.reading.profile_signals import ProfileSignal
from db.text.documents import ArticleTokens
from db.users.readers import ReaderPreferences
from db.users.watches import Watch
from nlp.search_tokens import build_search_tokens
from presentation.digest import watch_matching
from presentation.digest.briefs import build_brief_groups
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.eligibility import DigestRequest, compute_eligibility
from presentation.digest.feed_labeling import FeedLabeler
from presentation.digest.ranking import rank_stories
from presentation.digest.story_selection import count_top_story_slots, select_stories
from presentation.digest.watch_matching import MAX_QUOTE_LENGTH, extract_watch_quote
from presentation.profile.article_matrix import SparseKeywordMatrix
from presentation.profile.reader_profile import build_reader_profile

NOW = datetime(2026, 3, 2, tzinfo=UTC)
FEEDS_BY_ID = {n: FeedStatus(n, f"Outlet {n}", f"{n}.invalid", "", 0.1 if n == 1 else 20, 0, NOW) for n in range(1, 6)}

keyword_maps = st.dictionaries(st.sampled_from("abcdefgh"), st.floats(0.1, 1), max_size=3)
feed_id_lists = st.lists(st.sampled_from(list(FEEDS_BY_ID)), unique=True)
categories = st.sampled_from(["science", "sports", "world", None])
story_ids = st.integers(1, 30)
article_rows = st.lists(
    st.tuples(story_ids, categories, feed_id_lists, st.booleans(), st.booleans(), keyword_maps), max_size=40
)
signal_rows = st.lists(st.tuples(st.sampled_from(["open", "more", "less"]), categories, keyword_maps), max_size=4)


def build_candidate_articles(rows):
    return [
        CandidateArticle(
            *(article_id, story_id, "", None, "report", None, NOW, NOW, None),
            *("de", category, feed_ids, True, reprint, development),
            *(False, False, None, keywords, {}, []),
        )
        for article_id, (story_id, category, feed_ids, reprint, development, keywords) in enumerate(
            sorted(rows, key=lambda row: row[0])
        )
    ]


@given(article_rows, signal_rows, feed_id_lists, st.lists(story_ids), st.integers(3, 12))
def test_selection_respects_length_has_no_duplicates_and_keeps_rare_posts(
    rows, raw_signals, followed_feed_ids, past_story_ids, length
):
    articles = build_candidate_articles(rows)
    signals = [
        ProfileSignal(-1, reaction_type, NOW, -1, "", category, None, keywords, {})
        for reaction_type, category, keywords in raw_signals
    ]
    preferences = ReaderPreferences(7, "UTC", length, 3, True, False, [])
    interests = ReaderInterests(["science"], ["sports"])
    reader = Subscriber(
        1,
        preferences,
        interests,
        Mutes(categories=["sports"]),
        [],
        followed_feed_ids,
        [],
        False,
        False,
        None,
        None,
        None,
    )
    request = DigestRequest(reader, DigestHistory(NOW - timedelta(days=1), past_story_ids), NOW.date(), "daily", NOW)
    candidates = CandidateArticles(articles, FEEDS_BY_ID)
    eligibility = compute_eligibility(request, candidates, signals)
    ranking = rank_stories(
        candidates, eligibility, interests, build_reader_profile(signals, candidates.matrix, NOW), NOW
    )
    selection = select_stories(ranking, candidates, eligibility, length, count_top_story_slots(preferences))

    eligible_articles = [
        article
        for article in articles
        if set(article.feed_ids) & set(followed_feed_ids)
        and article.category != "sports"
        and (article.is_development or article.story_id not in past_story_ids)
    ]
    leads = [articles[row] for row in ranking.lead_rows[selection.top_indices + selection.personal_indices]]
    selected_story_ids = [lead.story_id for lead in leads]
    assert all(lead in eligible_articles for lead in leads)
    eligible_story_count = len({article.story_id for article in eligible_articles})
    assert len(set(selected_story_ids)) == len(selected_story_ids)
    assert min(length // 2, eligible_story_count) <= len(selected_story_ids) <= length
    brief_article_ids = {
        line.article.id
        for group in build_brief_groups(candidates, FeedLabeler(candidates, {}), eligibility, [])
        for line in group.lines
    }
    assert brief_article_ids == {
        article.id
        for article in articles
        if 1 in article.feed_ids and 1 in followed_feed_ids and article.category != "sports"
    }


@given(article_rows, st.lists(feed_id_lists, max_size=4))
def test_outlet_counts_are_independent_of_previous_calls(rows, feed_ids_per_reader):
    articles = build_candidate_articles(rows)
    candidates = CandidateArticles(articles, FEEDS_BY_ID)
    for followed_feed_ids in feed_ids_per_reader:
        source_feed_ids = candidates.find_source_feed_ids(followed_feed_ids)
        outlets_by_story = {article.story_id: set() for article in articles}
        for article, feed_id in zip(articles, source_feed_ids, strict=True):
            outlets_by_story[article.story_id] |= {feed_id} if feed_id and not article.reprint else set()
        assert candidates.count_story_outlets(source_feed_ids).tolist() == [
            max(1, len(outlets)) for outlets in outlets_by_story.values()
        ]


@given(st.lists(keyword_maps, max_size=8), keyword_maps)
def test_keyword_scores_are_dot_products(rows, weights):
    matrix = SparseKeywordMatrix(rows)
    expected = [sum(weight * weights.get(stem, 0) for stem, weight in row.items()) for row in rows]
    assert np.allclose(matrix.compute_dot_products(weights), expected, atol=1e-5)
    for row_index, row in enumerate(rows):
        assert matrix.get_weights(row_index, weights) == pytest.approx(
            {stem: row[stem] for stem in row.keys() & weights}
        )


def extract_quote(text, phrase, language="en"):
    return extract_watch_quote(Watch(name=phrase), text, language)


def test_quote_is_the_sentence_containing_the_phrase():
    assert extract_quote("Pineapples sold. Dr. Lee left Apple. Bye.", "apple") == "Dr. Lee left Apple."
    assert extract_quote("Hello.\nThe oil company fell.", "oil companies") == "The oil company fell."
    assert extract_quote("The man who spoke left. The WHO agreed.", "WHO") == "The WHO agreed."
    assert extract_quote("雨が降った。東京で地震があった。", "地震", language="ja") == "東京で地震があった。"
    assert extract_quote("Nothing here.", "Acme") is None


@given(st.integers(0, 6000))
def test_quote_of_unpunctuated_text_is_truncated_around_the_phrase(leading_word_count):
    quote = extract_quote("word " * leading_word_count + "Acme Corp " + "word " * 3000, "Acme Corp")
    assert "Acme Corp" in quote
    assert len(quote) <= MAX_QUOTE_LENGTH + 4


@given(
    st.lists(st.lists(st.sampled_from(["Acme", "acme", "Corp.", "rose", "Fell.", "—"]), max_size=5), min_size=2),
    st.booleans(),
)
def test_skipping_by_stored_tokens_does_not_change_the_quote(lines, match_case):
    title_and_text, watch = "\n".join(map(" ".join, lines)), Watch(name="Acme Corp", match_case=match_case)
    text, tokens = title_and_text.partition("\n")[2], ArticleTokens(1, "en", build_search_tokens(title_and_text, "en"))
    assert extract_watch_quote(
        watch, watch_matching._skip_to_first_mention(watch, text, tokens), "en"
    ) == extract_watch_quote(watch, text, "en")
