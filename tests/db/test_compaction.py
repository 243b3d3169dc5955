"""Compaction drops data that only recent articles need, without changing what readers see."""

from datetime import timedelta

import pytest

import crawler.tier
from db.analysis.analyses import enqueue_reprocessing
from db.connection import fetch_column
from db.export import iter_exported_articles
from db.feeds import compaction
from db.feeds.articles import load_articles, update_articles
from db.queue.jobs import JobType, enqueue_jobs
from db.reading.visible_articles import find_article_body, load_article_texts
from db.text.documents import find_article_ids_by_phrase
from nlp.phrase_matching import PhraseMatcher
from presentation.services.actors import COMMAND_LINE
from presentation.services.category_management import correct_article_category
from tests.support.analysis_harness import BANK_ARTICLE, CUP_FINAL_ARTICLE, FERRY_ARTICLE, AnalysisHarness
from tests.support.factories import create_test_user
from tests.support.term_counts import list_term_count_mismatches


@pytest.fixture
def harness(conn, session_factory):
    return AnalysisHarness(conn, session_factory)


@pytest.fixture
def compact_after_days(conn, session_factory, monkeypatch):
    """A function that ages all analyses by `days`, runs the prune job and returns the compacted articles' ids."""
    monkeypatch.setattr(compaction, "MIN_UNCOMPACTED_ARTICLES", 0)

    def run_compaction(days):
        conn.execute(t"UPDATE analyses SET analysed_at = analysed_at - {timedelta(days=days)}")
        enqueue_jobs(conn, JobType.PRUNE)
        crawler.tier.run_jobs(session_factory("crawler"))
        return fetch_column(conn, "SELECT article_id FROM analyses WHERE fingerprint IS NULL ORDER BY 1")

    return run_compaction


def publish_html_article(harness, title, text, **columns):
    return harness.publish_article(
        title, text, **{"html": f"<p>{text}</p>".replace("\n", "</p><p>")} | columns
    ).article_id


def test_compacted_article_is_read_searched_and_exported_unchanged(conn, harness, compact_after_days):
    article_ids = [
        publish_html_article(harness, *FERRY_ARTICLE),
        publish_html_article(harness, *BANK_ARTICLE, html="<p>Other words</p>"),
    ]
    user_id = create_test_user(conn)

    def load_visible_data():
        bodies = [find_article_body(conn, user_id, article_id) for article_id in article_ids]
        ids_by_phrase = find_article_ids_by_phrase(conn, PhraseMatcher(["ferry"]), article_ids)
        return (
            list(iter_exported_articles(conn)),
            bodies,
            load_article_texts(conn, article_ids),
            load_articles(conn, article_ids),
            ids_by_phrase,
        )

    expected = load_visible_data()
    assert compact_after_days(13) == []
    assert compact_after_days(2) == article_ids
    assert load_visible_data() == expected
    assert fetch_column(conn, "SELECT text FROM articles ORDER BY id") == [None, BANK_ARTICLE[1]]
    assert fetch_column(conn, "SELECT count(packed_document) + count(stems) FROM documents") == [0]
    assert not list_term_count_mismatches(conn)


def test_newest_articles_and_those_with_pending_jobs_are_not_compacted(conn, harness, compact_after_days, monkeypatch):
    pending_id, old_id, _newest_id = (
        publish_html_article(harness, *sample) for sample in (FERRY_ARTICLE, BANK_ARTICLE, CUP_FINAL_ARTICLE)
    )
    monkeypatch.setattr(compaction, "MIN_UNCOMPACTED_ARTICLES", 1)
    enqueue_jobs(conn, JobType.EMBED, [pending_id])
    assert compact_after_days(15) == [old_id]


def test_updating_compacted_article_increments_revision_only_if_changed(conn, harness, compact_after_days):
    unchanged_id, edited_id = (
        publish_html_article(harness, *FERRY_ARTICLE),
        publish_html_article(harness, *BANK_ARTICLE),
    )
    compact_after_days(15)
    articles = load_articles(conn, [unchanged_id, edited_id])
    articles[edited_id].text, articles[edited_id].html = "Withdrawn.", "<p>Withdrawn.</p>"
    update_articles(conn, list(articles.values()), dict.fromkeys(articles, 1))
    assert fetch_column(conn, "SELECT revision FROM articles ORDER BY id") == [1, 2]


def test_reprocessing_restores_compacted_article_in_its_story(conn, harness, compact_after_days):
    expected = harness.load_analysis(article_id := publish_html_article(harness, *FERRY_ARTICLE))
    compact_after_days(15)
    enqueue_reprocessing(conn, None)
    harness.run_tiers()
    actual = harness.load_analysis(article_id)
    assert actual.story_id == expected.story_id
    assert actual.sentences == expected.sentences
    assert actual.fingerprint == expected.fingerprint
    assert not list_term_count_mismatches(conn)


def test_compacted_article_trains_its_category_but_is_not_a_story_candidate(conn, harness, compact_after_days):
    old_analysis = harness.load_analysis(publish_html_article(harness, *BANK_ARTICLE))
    compact_after_days(15)
    correct_article_category(conn, COMMAND_LINE, old_analysis.article_id, "politics")
    harness.run_tiers()
    new_analysis = harness.publish_article("Bank raises rates again", BANK_ARTICLE[1])
    assert new_analysis.category == "politics"
    assert new_analysis.story_id != old_analysis.story_id
