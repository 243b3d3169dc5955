from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.analysis.analysis_records import Fingerprint, StoryArticle
from db.text.term_statistics import load_prior_statistics
from ir.analyser import ArticleAnalyser
from ir.categories.model import load_pretrained_category_model
from ir.stories import neighbours, similarity
from ir.stories.clustering import StoryIndex
from ir.stories.neighbours import RecentVectorIndex
from ir.stories.similarity import SimilarityWeights
from nlp.vectors import EMBEDDING_DIMENSIONS, normalise_vectors
from preprocess.pipeline import preprocess_article
from tests.support.analysis_harness import (
    BANK_ARTICLE,
    BASE_TIME,
    CUP_FINAL_ARTICLE,
    FERRY_ARREST_ARTICLE,
    FERRY_ARTICLE,
    FERRY_GERMAN_ARTICLE,
    FERRY_PARAPHRASE_ARTICLE,
    FERRY_RUSSIAN_ARTICLE,
)
from tests.support.quality_metrics import compute_b_cubed


@cache
def compute_fingerprint(title, text):
    document = preprocess_article(title, text)
    return (
        ArticleAnalyser(load_pretrained_category_model(), summary_method="lead")
        .analyse(document, load_prior_statistics(document.language))
        .fingerprint
    )


def build_article(title, text="", hours=0, **fields):
    return StoryArticle(0, compute_fingerprint(title, text), BASE_TIME + timedelta(hours=hours), **fields)


def assign_story_ids(*articles):
    story_index = StoryIndex()
    for article in articles:
        story_index.assign_stories([article])
    return [article.story_id for article in articles]


def find_lead_index(*articles):
    story_index = StoryIndex(replace(article, id=index, story_id=1) for index, article in enumerate(articles))
    return max(story_index.compute_story_centralities(1), key=lambda article: article.centrality).id


def test_b_cubed_matches_manual_calculation():
    assert compute_b_cubed("aab", "xxx") == pytest.approx((5 / 9, 1, 10 / 14))


@given(
    st.permutations(
        [
            (FERRY_ARTICLE, "ferry"),
            (FERRY_PARAPHRASE_ARTICLE, "ferry"),
            (BANK_ARTICLE, "bank"),
            (CUP_FINAL_ARTICLE, "final"),
        ]
    )
)
def test_clustering_is_independent_of_order(labelled_articles):
    story_ids = assign_story_ids(*(build_article(*content) for content, _ in labelled_articles))
    assert compute_b_cubed([label for _, label in labelled_articles], story_ids)[2] == 1


@given(
    st.lists(
        st.tuples(
            st.sampled_from([FERRY_ARTICLE, FERRY_PARAPHRASE_ARTICLE, BANK_ARTICLE]),
            st.integers(0, 2),
            st.integers(-200, 200),
        )
    )
)
def test_story_never_spans_scopes(article_specs):
    articles = [build_article(*content, hours=hours, scope=scope) for content, scope, hours in article_specs]
    story_ids = assign_story_ids(*articles)
    assert len({(article.story_id, article.scope) for article in articles}) == len(set(story_ids))


@pytest.mark.parametrize("hours", [24 * 5, -24 * 5, 24 * 365])
def test_similar_event_outside_time_window_is_separate_story(hours):
    story_ids = assign_story_ids(build_article(*FERRY_ARTICLE), build_article(*FERRY_PARAPHRASE_ARTICLE, hours=hours))
    assert story_ids == [1, 2]


def build_keyword_article(hours=0, **keywords):
    """Builds an article whose similarity to another from this function is half the cosine of their `keywords`."""
    headline = dict.fromkeys(["ferri", "storm"], 1e-4)
    vector = normalise_vectors(
        sum(weight * np.eye(EMBEDDING_DIMENSIONS, dtype="f")[ord(key)] for key, weight in keywords.items())
    )
    fingerprint = Fingerprint(
        str(keywords), 200, keywords | headline, [*headline], [hash(str(keywords))], [], "en", {}, [], vector
    )
    return StoryArticle(0, fingerprint, BASE_TIME + timedelta(hours=hours))


@pytest.fixture
def keyword_only_similarity(monkeypatch):
    monkeypatch.setattr(similarity, "SAME_LANGUAGE_WEIGHTS", SimilarityWeights(embedding=0, keywords=0.5))


def test_ambiguous_article_is_assigned_after_rest_of_batch(keyword_only_similarity):
    def build_batch():
        return [build_keyword_article(a=1), build_keyword_article(a=0.6, b=0.8), build_keyword_article(b=1)]

    assert assign_story_ids(*build_batch())[:2] == [1, 1]
    StoryIndex().assign_stories(batch := build_batch())
    assert batch[0].story_id != batch[1].story_id == batch[2].story_id


@pytest.mark.parametrize(("hours", "expected_story_ids"), [(0, [1, 1, 1]), (49, [1, 2, 2])], ids=["young", "old"])
def test_article_matching_two_recent_stories_merges_them(
    keyword_only_similarity, monkeypatch, hours, expected_story_ids
):
    monkeypatch.setattr(similarity, "SIMILARITY_HALF_LIFE", timedelta(days=999))
    unmerged_articles = build_keyword_article(a=0.69, b=0.72), build_keyword_article(a=0.69, c=0.72)
    assert (
        assign_story_ids(*unmerged_articles, build_keyword_article(hours, a=0.8, b=0.4, c=0.45)) == expected_story_ids
    )


def test_stories_linked_only_by_roundup_are_not_merged(keyword_only_similarity):
    assert assign_story_ids(
        build_keyword_article(a=1), build_keyword_article(b=1), build_keyword_article(a=0.6, b=0.8)
    ) == [1, 2, 2]


def test_high_volume_requires_higher_similarity(keyword_only_similarity):
    for window_count, expected_story_ids in ((5, [1, 1]), (5000, [1, 2])):
        StoryIndex(count_in_window=lambda _, count=window_count: count).assign_stories(
            pair := [build_keyword_article(a=1), build_keyword_article(a=0.6, b=0.8)]
        )
        assert [article.story_id for article in pair] == expected_story_ids


@given(st.permutations([FERRY_ARTICLE, FERRY_GERMAN_ARTICLE, FERRY_RUSSIAN_ARTICLE, BANK_ARTICLE]))
def test_translations_share_story_and_are_not_developments(contents):
    articles = {content: build_article(*content, hours=2 * index) for index, content in enumerate(contents)}
    assert (
        compute_b_cubed([content is BANK_ARTICLE for content in contents], assign_story_ids(*articles.values()))[2] == 1
    )
    assert sum(article.is_development for article in articles.values()) == 2


def test_entities_are_normalised_across_languages():
    entity_weights = compute_fingerprint(
        "", "The talks in Zürich drew 1,200 people, said the minister Kowalski."
    ).entity_weights
    assert entity_weights.keys() == {"zurich", "1200", "kowals"}


def test_reports_of_different_sports_matches_are_separate_stories():
    report_templates = (
        "{0} beat {1} as {2} scores twice",
        "{2} scored twice and the {0} beat the {1} on Tuesday night. The goalie made 30 saves for the {0}, who have "
        "won three games in a row.\n{2} opened the scoring on a power play in the first period, and added an empty-net "
        "goal in the third. The {1} have lost four of five games on the road, and their coach said that the penalty "
        "kill must improve before the playoffs.",
    )
    teams = ("Otters", "Herons", "Lindqvist"), ("Badgers", "Comets", "Okafor")
    assert assign_story_ids(
        *(build_article(*(template.format(*names) for template in report_templates)) for names in teams)
    ) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "sources", "expected_story_ids"),
    [("paper", "ab", [1, 2]), ("episode", "aa", [1, 2]), ("episode", "ab", [1, 1])],
)
def test_similar_papers_and_episodes_of_one_feed_are_separate_stories(kind, sources, expected_story_ids):
    pair = [
        build_article(*content, kind=kind, source=source)
        for content, source in zip((FERRY_ARTICLE, FERRY_PARAPHRASE_ARTICLE), sources, strict=True)
    ]
    assert assign_story_ids(*pair) == expected_story_ids


def test_vector_index_keeps_latest_and_filters_by_scope_and_time(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_RECENT_VECTOR_COUNT", 3)
    vector_index, ferry = RecentVectorIndex(), build_article(*FERRY_ARTICLE)
    for index, (scope, hours) in enumerate([(0, -2), (0, 0), (7, 0), (0, 200), (0, -1)]):
        vector_index.add(index, scope, BASE_TIME + timedelta(hours=hours), ferry.fingerprint.vector)
    assert vector_index.find_neighbour_ids([ferry, build_article(*BANK_ARTICLE)]) == [1]
    assert vector_index.count_in_window(ferry) == 1


def test_articles_without_text_are_clustered_by_headline():
    titles = "Ferry sinks off Saltmere in storm", "Saltmere ferry sinks, twelve missing", "Storm delays cup final"
    assert assign_story_ids(*map(build_article, titles)) == [1, 1, 2]


@pytest.mark.parametrize(
    "reprint",
    [
        FERRY_ARTICLE,
        ("Storm sends ferry to the bottom", FERRY_ARTICLE[1]),
        (FERRY_ARTICLE[0], "By our wire service.\n" + FERRY_ARTICLE[1].replace("until dark", "all evening")),
        (FERRY_ARTICLE[0], FERRY_ARTICLE[1].split("\n")[0]),
    ],
    ids=["exact", "retitled", "edited", "trimmed"],
)
def test_reprint_joins_story_and_is_not_development(reprint):
    later = build_article(*reprint, hours=5)
    assert assign_story_ids(build_article(*FERRY_ARTICLE), later) == [1, 1]
    assert (later.reprint, later.is_development) == (True, False)


def test_development_requires_new_content_and_later_time():
    paraphrase, arrest, simultaneous_arrest = (
        build_article(*FERRY_PARAPHRASE_ARTICLE, hours=3),
        build_article(*FERRY_ARREST_ARTICLE, hours=20),
        build_article(*FERRY_ARREST_ARTICLE),
    )
    assert assign_story_ids(build_article(*FERRY_ARTICLE), paraphrase, arrest) == [1, 1, 1]
    assert assign_story_ids(build_article(*FERRY_ARTICLE), simultaneous_arrest) == [1, 1]
    assert [(article.reprint, article.is_development) for article in (paraphrase, arrest, simultaneous_arrest)] == [
        (False, False),
        (False, True),
        (False, False),
    ]


@pytest.mark.parametrize(
    "titles",
    [
        ("Morning briefing", "Morning briefing"),
        ("Your Monday briefing", "Your Tuesday briefing"),
        ("Five things to know, 2 March", "Five things to know, 3 March"),
        ("Morning briefing: ferry sinks off Saltmere", "Morning briefing: Saltmere ferry search goes on"),
        ("The Lighthouse: ferry sinks off Saltmere", "The Lighthouse: twelve missing from Saltmere ferry"),
        ("Saltmere tide tables", "Saltmere tide tables"),
    ],
)
@pytest.mark.parametrize(
    "second_text", [FERRY_ARTICLE[1], FERRY_PARAPHRASE_ARTICLE[1]], ids=["same text", "same event"]
)
def test_recurring_items_of_one_feed_are_separate_stories(titles, second_text):
    assert assign_story_ids(
        build_article(titles[0], FERRY_ARTICLE[1], source=1), build_article(titles[1], second_text, 24, source=1)
    ) == [1, 2]


def test_two_issues_of_periodical_never_share_story():
    monday = build_article("Morning briefing: ferry sinks off Saltmere", FERRY_ARTICLE[1], source=1)
    tuesday = build_article(
        "Morning briefing: twelve missing from Saltmere ferry", FERRY_PARAPHRASE_ARTICLE[1], 24, source=1
    )
    assert assign_story_ids(monday, build_article(*FERRY_PARAPHRASE_ARTICLE, hours=12, source=2), tuesday) == [1, 1, 2]


def test_follow_up_and_repost_from_same_feed_join_story():
    article_specs = [(FERRY_ARTICLE, 0), (FERRY_ARTICLE, 1), (FERRY_PARAPHRASE_ARTICLE, 14)]
    story_ids = assign_story_ids(*(build_article(*content, hours=hours, source=1) for content, hours in article_specs))
    assert story_ids == [1, 1, 1]


RELEASE_NOTES = "Bug fixes and performance improvements. Updated dependencies."


@pytest.mark.parametrize(
    ("titles", "text"),
    [
        (("v2.1.0", "v2.1.0"), ""),
        (("v2.1.0", "v2.1.0"), RELEASE_NOTES),
        (("Release 2.1.0", "Release 2.1.0"), f"{RELEASE_NOTES}\n" * 20),
        (("Quillpad 2.1.0 released", "Marrow 2.1.0 released"), RELEASE_NOTES),
        (("Quillpad desktop client v2.1.0", "Quillpad desktop client v3.4.1"), RELEASE_NOTES),
        (("Weekly update", "Weekly update"), "Here is what our team has been working on."),
        (("", ""), ""),
    ],
)
def test_templated_items_of_different_feeds_are_not_one_story(titles, text):
    story_ids = assign_story_ids(build_article(titles[0], text, source=1), build_article(titles[1], text, source=2))
    assert story_ids == [1, 2]


def test_shared_paywall_text_does_not_cluster_articles():
    paywall_text = (
        "Subscribe today to keep reading this article. Members enjoy unlimited access to journalism on every device. "
        "Cancel your subscription at any time from your account page. Students and teachers receive a discount on "
        "annual plans. Sign in here if you already hold a digital or print subscription with one of our newspapers."
    )
    titles = "Saltmere ferry sinks", "Saltmere bakery wins prize"
    assert assign_story_ids(*(build_article(title, paywall_text, source=title) for title in titles)) == [1, 2]


def test_language_without_statistics_is_clustered_by_long_words():
    polish_articles = [
        (
            "Prom zatonął w pobliżu Saltmere",
            "Prom pasażerski zatonął w poniedziałek w pobliżu Saltmere, a straż przybrzeżna uratowała pasażerów. "
            "Nie wiadomo, co się stało z kapitanem i czy jest on na liście zaginionych.",
        ),
        (
            "Bank podnosi stopy w pobliżu rekordu",
            "Bank centralny podniósł w poniedziałek stopy procentowe, a inflacja nie spada. Nie wiadomo, co się "
            "stanie z kredytami i czy jest to koniec podwyżek na ten rok.",
        ),
        (
            "Prom zatonął koło Saltmere, trwają poszukiwania",
            "Straż przybrzeżna uratowała pasażerów, gdy prom pasażerski zatonął koło Saltmere. Trwają poszukiwania "
            "zaginionych.",
        ),
    ]
    assert assign_story_ids(*(build_article(*content) for content in polish_articles)) == [1, 2, 1]


def test_lead_is_most_central_full_text_article():
    teaser = build_article(FERRY_ARTICLE[0], FERRY_ARTICLE[1], partial=True)
    assert find_lead_index(teaser, build_article(*FERRY_ARREST_ARTICLE)) == 1
    assert find_lead_index(build_article(FERRY_ARTICLE[0]), build_article(*FERRY_PARAPHRASE_ARTICLE)) == 1
    assert (
        find_lead_index(
            build_article(*BANK_ARTICLE), build_article(*FERRY_ARTICLE), build_article(*FERRY_PARAPHRASE_ARTICLE)
        )
        != 0
    )
    assert find_lead_index(build_article(*FERRY_ARTICLE, reprint=True), build_article(*FERRY_ARTICLE)) == 1
