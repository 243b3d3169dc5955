"""Tests supplementary sentences, story updates and related stories."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

from db.analysis.summary_sentences import build_summary
from db.digests.digest_records import DigestArticle
from db.reading.related_stories import ArticleKeywords
from db.text.term_statistics import load_prior_statistics
from db.users.api_tokens import insert_api_token
from ir.summary.methods import summarise_document
from preprocess.pipeline import preprocess_article
from presentation.digest.novelty import StoryUpdate, find_story_update, select_supplementary_sentences
from presentation.services.articles.story_timeline import (
    MAX_RELATED_STORY_COUNT,
    StoryKeywords,
    is_related_story,
    select_related_stories,
)
from tests.support.analysis_harness import BANK_ARTICLE, BASE_TIME, FERRY_ARREST_ARTICLE, FERRY_ARTICLE, AnalysisHarness
from tests.support.digest_harness import DigestHarness
from tests.support.factories import create_test_feed, create_test_user, get_article_story_id
from tests.support.reader_actions import change_feed_choice, change_phrase_choice, get_story_detail
from tests.support.web_client import TEST_ORIGIN

LEAD_SENTENCE = "Twelve people were missing on Monday after a passenger ferry sank in a storm off Saltmere."
NEW_FACT_SENTENCE = (
    "Inspectors fined the Saltmere ferry £40,000 in January over corroded hinges and a broken pump, auditors wrote."
)
CONTEXT_DEPENDENT_SENTENCE = (
    "He later blamed exhausted mechanics, cheap welding and careless clerks for the Saltmere ferry disaster."
)
UNRELATED_SENTENCE = "Tulip growers expect a record harvest of 90 million bulbs after a mild winter, auctioneers say."
SUPPLEMENT_ARTICLE = (
    "Twelve missing after Saltmere ferry sinks",
    "\n".join([LEAD_SENTENCE, NEW_FACT_SENTENCE, CONTEXT_DEPENDENT_SENTENCE]),
)


def build_articles_and_sentences(*texts, **fields):
    """Builds one article per (title, text), each from its own outlet, and its ranked summary sentences.

    `fields` overrides the attributes of every article but the first.
    """
    articles, sentences_by_article = [], {}
    for number, (title, text) in enumerate(texts, 1):
        defaults = {"feed_id": number, "published": BASE_TIME, "language": "en", "category": None}
        articles.append(
            DigestArticle(number, None, title, f"Outlet {number}", **defaults | (fields if number > 1 else {}))
        )
        sentences_by_article[number] = summarise_document(
            preprocess_article(title, text, "en"), load_prior_statistics("en"), "lead"
        )
    return articles, sentences_by_article


def select_supplements(*texts, **fields):
    articles, sentences_by_article = build_articles_and_sentences(FERRY_ARTICLE, *texts, **fields)
    supplements = select_supplementary_sentences(
        articles[0], build_summary(sentences_by_article[1]), articles, sentences_by_article
    )
    return [(supplement.article.id, supplement.sentence) for supplement in supplements]


def test_supplement_is_a_self_contained_new_fact_without_duplicates():
    assert select_supplements(
        SUPPLEMENT_ARTICLE, SUPPLEMENT_ARTICLE, ("Ferry sinks", f"{LEAD_SENTENCE}\n{UNRELATED_SENTENCE}")
    ) == [(2, NEW_FACT_SENTENCE)]


@pytest.mark.parametrize("fields", [{"feed_id": 1}, {"reprint": True}, {"language": "de"}])
def test_supplements_exclude_the_lead_outlet_reprints_and_other_languages(fields):
    assert select_supplements(SUPPLEMENT_ARTICLE, **fields) == []


def test_update_contains_only_new_sentences_and_ignores_paraphrases():
    previous_texts = ["Broadcom bids for Qualcomm", "Broadcom made a bid for the chipmaker Qualcomm on Monday."]
    new_sentences = [
        "Broadcom withdrew its bid for the chipmaker Qualcomm.",
        "Regulators had warned of risks to security.",
    ]
    paraphrase = ("Broadcom makes Qualcomm bid", "On Monday, Broadcom bid for Qualcomm, the chipmaker.")
    articles, sentences_by_article = build_articles_and_sentences(
        paraphrase, ("Broadcom withdrew its bid", "\n".join([new_sentences[0], previous_texts[1], new_sentences[1]]))
    )
    assert find_story_update(articles, sentences_by_article, previous_texts, 3) == StoryUpdate(
        articles[1], new_sentences
    )
    assert find_story_update(articles, sentences_by_article, previous_texts, 1).summary == new_sentences[:1]
    assert find_story_update(articles[:1], sentences_by_article, previous_texts, 3) is None


def build_story_keywords(words, days_ago=0):
    keywords = {word.lower(): 1 / (2 + index) for index, word in enumerate(words.split())}
    spellings = {word.lower(): word for word in words.split()}
    return StoryKeywords.from_articles(
        days_ago, BASE_TIME - timedelta(days_ago), [ArticleKeywords(0, keywords, spellings)]
    )


def test_distinct_events_of_the_same_type_are_not_related():
    irma = build_story_keywords("hurricane Irma storm coast Florida wind")
    assert is_related_story(irma, build_story_keywords("Irma Florida hurricane damage insurers"))
    assert not is_related_story(irma, build_story_keywords("hurricane Harvey storm coast Texas wind"))
    assert not is_related_story(
        build_story_keywords("Marsh Ada budget mayor"), build_story_keywords("Marsh Ada bicycle mayor")
    )


KEYWORD_LISTS = st.lists(
    st.sampled_from(["Irma", "Florida", "Texas", "storm", "coast", "wind", "aid", "law"]), unique=True
)


@given(KEYWORD_LISTS, st.lists(st.tuples(KEYWORD_LISTS, st.integers(-3, 30)), max_size=20))
def test_related_stories_are_limited_earlier_and_chronological(words, candidates):
    related_stories = select_related_stories(
        build_story_keywords(" ".join(words)),
        [build_story_keywords(" ".join(other_words), days_ago) for other_words, days_ago in candidates],
    )
    dates = [*(related_story.started_at for related_story in related_stories), BASE_TIME]
    assert len(related_stories) <= MAX_RELATED_STORY_COUNT
    assert dates == sorted(set(dates))


@pytest.fixture
def ferry_stories(conn, session_factory):
    """Two related stories: a ferry's sinking, covered by two outlets, and an inquiry ten days later."""
    harness, feed_ids = (
        AnalysisHarness(conn, session_factory),
        [create_test_feed(conn, name) for name in ("Gazette", "Courier", "Post")],
    )
    inquiry = (
        "Inquiry into Marigold ferry opens in Saltmere",
        "A judge opened an inquiry in Saltmere into the loss of the ferry Marigold. Lawyers for Northline denied "
        "neglect.\nThe judge will hear engineers on the Marigold and its bow door. Families want Northline to pay.",
    )
    sinking_id = harness.add_article(*FERRY_ARTICLE, feed=feed_ids[0])
    supplement_id = harness.add_article(
        SUPPLEMENT_ARTICLE[0],
        f"{SUPPLEMENT_ARTICLE[1]}\n{FERRY_ARREST_ARTICLE[1].splitlines()[1]}",
        feed=feed_ids[1],
        hours=1,
    )
    harness.add_article(*BANK_ARTICLE, feed=feed_ids[0])
    inquiry_id = harness.add_article(*inquiry, feed=feed_ids[2], hours=240)
    harness.run_tiers()
    conn.execute(t"UPDATE analyses SET centrality = (article_id = {sinking_id})::int")
    sinking_story_id, inquiry_story_id = get_article_story_id(conn, sinking_id), get_article_story_id(conn, inquiry_id)
    return SimpleNamespace(
        user_id=create_test_user(conn),
        feed_ids=feed_ids,
        supplement_id=supplement_id,
        sinking_story_id=sinking_story_id,
        inquiry_story_id=inquiry_story_id,
    )


def test_page_and_api_attribute_and_link_supplements_and_related_stories(conn, client_factory, ferry_stories):
    web_client = client_factory(conn, ferry_stories.user_id)
    assert (
        f'{NEW_FACT_SENTENCE} <a class="credit" href="/articles/{ferry_stories.supplement_id}"><bdi>Courier'
        in web_client.get(f"/stories/{ferry_stories.sinking_story_id}").text
    )
    assert (
        f'<a href="/stories/{ferry_stories.sinking_story_id}" lang="en" dir="auto">{FERRY_ARTICLE[0]}</a>'
        in web_client.get(f"/stories/{ferry_stories.inquiry_story_id}").text
    )

    token = insert_api_token(conn, ferry_stories.user_id, "A script")
    api_client = client_factory(base_url=f"{TEST_ORIGIN}/api/v1", headers={"Authorization": f"Bearer {token}"})
    sinking_story, inquiry_story = (
        api_client.get(f"stories/{story_id}").json()
        for story_id in (ferry_stories.sinking_story_id, ferry_stories.inquiry_story_id)
    )
    assert sinking_story["additions"][0]["sentence"] == NEW_FACT_SENTENCE
    assert sinking_story["additions"][0]["article"]["outlet"] == "Courier"
    assert sinking_story["background"] == []
    assert [
        (related_story["began"][:10], related_story["lead"]["story_id"])
        for related_story in inquiry_story["background"]
    ] == [("2026-03-02", ferry_stories.sinking_story_id)]


@pytest.mark.parametrize("hiding_method", ["muted feed", "muted word", "private feed"])
def test_hidden_articles_are_excluded_from_supplements_and_related_stories(conn, ferry_stories, hiding_method):
    def hide_article(feed_id, word):
        if hiding_method == "muted feed":
            change_feed_choice(conn, ferry_stories.user_id, feed_id, "mute")
        elif hiding_method == "muted word":
            change_phrase_choice(conn, ferry_stories.user_id, word, "mute")
        else:
            owner_id = create_test_user(conn)
            conn.execute(t"UPDATE feeds SET visibility = 'private', owner_id = {owner_id} WHERE id = {feed_id}")

    def list_related_outlets():
        story = get_story_detail(conn, ferry_stories.user_id, ferry_stories.inquiry_story_id)
        return [related_story.lead.outlet for related_story in story.related_stories]

    hide_article(ferry_stories.feed_ids[1], "hinges")
    assert get_story_detail(conn, ferry_stories.user_id, ferry_stories.sinking_story_id).supplements == []
    assert list_related_outlets() == ["Gazette"]
    hide_article(ferry_stories.feed_ids[0], "helicopters")
    assert list_related_outlets() == []


def test_digest_has_top_story_supplement_and_only_new_sentences_in_an_update(conn, session_factory):
    def publish_article(title, text, **options):
        article_id = harness.publish_article(title, text, feed=create_test_feed(conn), **options)
        sentences = Jsonb(
            summarise_document(preprocess_article(title, text, "en"), load_prior_statistics("en"), "lead")
        )
        conn.execute(t"UPDATE analyses SET sentences = {sentences} WHERE article_id = {article_id}")
        return article_id

    harness = DigestHarness(conn, session_factory)
    harness.complete_first_digest()
    story_id = get_article_story_id(conn, publish_article(*FERRY_ARTICLE))
    publish_article(*SUPPLEMENT_ARTICLE, story=story_id)
    [top_story] = harness.advance_to_next_morning().stories
    assert top_story.addition.sentence == NEW_FACT_SENTENCE
    assert top_story.addition.article.title == SUPPLEMENT_ARTICLE[0]
    change_feed_choice(conn, harness.user_id, top_story.addition.article.feed_id, "mute")
    assert harness.run_worker().stories[0].addition is None

    new_sentence = "Police arrested the Saltmere ferry's captain on suspicion of manslaughter on Tuesday."
    publish_article("Ferry captain arrested", f"{new_sentence}\n{FERRY_ARTICLE[1]}", story=story_id, development=True)
    [updated_story] = harness.advance_to_next_morning().stories
    assert updated_story.update is True
    assert updated_story.summary[0] == new_sentence
    assert set(updated_story.summary) & set(top_story.summary) == set()
