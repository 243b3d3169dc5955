import random
import string
from datetime import UTC, datetime

import pytest

from db.connection import fetch_column, fetch_scalar
from db.queue.jobs import JobType, Priority, enqueue_jobs
from db.text.documents import StoredDocument, iter_article_tokens, load_documents, store_documents
from db.text.term_statistics import load_prior_statistics, load_term_statistics, merge_term_deltas
from preprocess import tier
from preprocess.pipeline import preprocess_article
from presentation.services.reading.search_query import SearchQuery
from tests.support.term_counts import list_term_count_mismatches

FLOOD_TEXT = "The river flooded the town on Monday. Engineers had warned the council about the old dam."
RATES_TEXT = "The central bank raised interest rates on Monday. Lenders said that mortgages would cost more."


def add_article(conn, text, title="A title", scope=0, feed_id=None, **job_options):
    article_id = fetch_scalar(
        conn,
        "INSERT INTO articles (title, text, scope, feed_id, published) VALUES (%s, %s, %s, %s, now()) RETURNING id",
        [title, text, scope, feed_id],
    )
    enqueue_jobs(conn, JobType.PREPROCESS, [article_id], **job_options)
    return article_id


def edit_article(conn, article_id, text):
    conn.execute("UPDATE articles SET text = %s, revision = revision + 1 WHERE id = %s", [text, article_id])
    enqueue_jobs(conn, JobType.PREPROCESS, [article_id])


def load_document_frequencies(conn):
    return dict(conn.execute("SELECT stem, document_count FROM terms").fetchall())


def search_articles(conn, language, query):
    rows = iter_article_tokens(
        conn, fetch_column(conn, "SELECT article_id FROM documents WHERE language = %s", [language])
    )
    return [row.article_id for row in rows if SearchQuery(query).matches(row.tokens, language)]


@pytest.fixture
def tier_runner(conn, session_factory):
    """A function that runs the tier, and then merges term deltas without TERM_DELTA_MERGE_DELAY."""

    def run_tier():
        tier.run_jobs(session_factory("preprocess"))
        enqueue_jobs(conn, JobType.MERGE_TERM_DELTAS)
        tier.run_jobs(session_factory("preprocess"))
        assert not fetch_column(conn, "SELECT error FROM jobs WHERE error IS NOT NULL")

    return run_tier


def test_stored_document_round_trips(conn, tier_runner):
    texts = {
        add_article(conn, text): text
        for text in (FLOOD_TEXT, "", "Die Regierung will die Steuern für Familien senken.")
    }
    tier_runner()
    assert load_documents(conn, texts) == {
        article_id: StoredDocument(1, preprocess_article("A title", text)) for article_id, text in texts.items()
    }


def test_analysis_job_inherits_priority_and_version_of_claim(conn, tier_runner):
    old_id = add_article(conn, FLOOD_TEXT, priority=Priority.REPROCESS, version=7)
    new_id = add_article(conn, RATES_TEXT)
    tier_runner()
    jobs = conn.execute(
        "SELECT subject_id, priority, version FROM jobs WHERE job_type = 'analyse' ORDER BY 1"
    ).fetchall()
    assert jobs == [(old_id, Priority.REPROCESS, 7), (new_id, Priority.NORMAL, 0)]


def test_edited_article_has_no_document_until_preprocessed_again(conn, tier_runner):
    article_id = add_article(conn, FLOOD_TEXT)
    tier_runner()
    edit_article(conn, article_id, RATES_TEXT)
    assert load_documents(conn, [article_id]) == {}
    assert store_documents(conn, {article_id: StoredDocument(1, preprocess_article("", FLOOD_TEXT))}) == []
    tier_runner()
    assert "bank" in load_documents(conn, [article_id])[article_id].document.stem_spellings


def test_job_for_deleted_article_completes_without_analysis_job(conn, tier_runner):
    conn.execute("DELETE FROM articles WHERE id = %s", [add_article(conn, FLOOD_TEXT)])
    tier_runner()
    assert fetch_scalar(conn, "SELECT count(*) FROM jobs WHERE job_type IN ('words', 'analyse')") == 0


def test_term_counts_track_edits_deletions_and_scope_changes(conn, tier_runner):
    flood_id, rates_id = add_article(conn, FLOOD_TEXT), add_article(conn, RATES_TEXT)
    private_id = add_article(conn, "The merger with the rival company will be announced on Monday.", scope=9)
    tier_runner()
    frequencies = load_document_frequencies(conn)
    assert frequencies["monday"] == 2
    assert frequencies["river"] == 1
    assert "merger" not in frequencies
    edit_article(conn, flood_id, RATES_TEXT)
    tier_runner()
    frequencies = load_document_frequencies(conn)
    assert frequencies["bank"] == 2
    assert "river" not in frequencies
    conn.execute("UPDATE articles SET scope = 9 - scope WHERE id = ANY(%s)", [[rates_id, private_id]])
    tier_runner()
    frequencies = load_document_frequencies(conn)
    assert frequencies["bank"] == 1
    assert frequencies["merger"] == 1
    conn.execute("DELETE FROM articles")
    tier_runner()
    assert load_document_frequencies(conn) == {}


def test_term_counts_equal_recount_after_random_operations(conn, session_factory):
    rng, article_ids = random.Random(1), []
    for _ in range(60):
        text = " ".join(rng.sample((FLOOD_TEXT + " " + RATES_TEXT).split(), 12))
        article_id = rng.choice(article_ids or [0])
        match rng.randrange(6):
            case 0 | 1:
                article_ids.append(add_article(conn, text, scope=rng.choice([0, 0, 3])))
            case 2:
                edit_article(conn, article_id, text)
            case 3:
                conn.execute("UPDATE articles SET scope = 3 - scope WHERE id = %s", [article_id])
            case 4:
                conn.execute("DELETE FROM articles WHERE id = %s", [article_id])
            case 5:
                with conn.transaction():
                    merge_term_deltas(conn, limit=3)
        tier.run_jobs(session_factory("preprocess"))
        assert list_term_count_mismatches(conn) == []
    assert load_document_frequencies(conn)


def test_recount_detects_wrong_term_count(conn, tier_runner):
    add_article(conn, FLOOD_TEXT)
    tier_runner()
    conn.execute("UPDATE terms SET document_count = 3 WHERE stem = 'river'")
    assert list_term_count_mismatches(conn) == ["en river is off by 2"]


def test_reprocessing_creates_no_term_deltas(conn, session_factory, tier_runner):
    article_id = add_article(conn, FLOOD_TEXT)
    tier_runner()
    enqueue_jobs(conn, JobType.PREPROCESS, [article_id])
    tier.run_jobs(session_factory("preprocess"))
    assert fetch_scalar(conn, "SELECT count(*) FROM term_deltas") == 0


def test_term_delta_merge_continues_past_batch_size(conn, tier_runner, monkeypatch):
    monkeypatch.setattr(tier, "TERM_DELTA_BATCH_SIZE", 2)
    for _ in range(5):
        add_article(conn, FLOOD_TEXT)
    tier_runner()
    assert load_document_frequencies(conn)["river"] == 5


def test_term_delta_merge_is_delayed_unless_language_has_few_documents(conn, session_factory):
    for _ in range(25):
        add_article(conn, FLOOD_TEXT)
    tier.run_jobs(session_factory("preprocess"))
    assert fetch_scalar(conn, "SELECT not_before FROM jobs WHERE job_type = 'fold'") > datetime.now(UTC)
    for _ in range(25):
        add_article(conn, "Rząd zapowiedział nowe przepisy dotyczące ochrony środowiska w całym kraju.")
    tier.run_jobs(session_factory("preprocess"))
    assert load_document_frequencies(conn)["przepisy"] == 25


def test_statistics_are_prior_plus_term_counts(conn, tier_runner):
    prior = load_prior_statistics("en")
    assert load_term_statistics(conn, ["en"])["en"] is prior
    for added_count in (1, 2):
        add_article(conn, FLOOD_TEXT)
        tier_runner()
        statistics = load_term_statistics(conn, ["en"])["en"]
        assert statistics.document_count == prior.document_count + added_count
        assert statistics.document_frequencies["river"] == prior.document_frequencies["river"] + added_count


def test_feed_language_decides_for_very_short_text(conn, tier_runner):
    feed_id = fetch_scalar(
        conn, "INSERT INTO feeds (url, host, language) VALUES ('https://h.example/feed', 'h', 'de-AT') RETURNING id"
    )
    add_article(conn, "", title="Version 2.1", feed_id=feed_id)
    add_article(conn, FLOOD_TEXT, feed_id=feed_id)
    tier_runner()
    assert fetch_column(conn, "SELECT language FROM documents ORDER BY article_id") == ["de", "en"]


def test_articles_are_searchable_in_their_language(conn, tier_runner):
    english_id = add_article(conn, FLOOD_TEXT, title="Dam bursts")
    chinese_id = add_article(conn, "北京今天发布了新的经济政策。市场反应积极。", title="经济新闻")
    japanese_id = add_article(conn, "東京で新しいロボットが公開されました。iPhoneでも動きます。", title="ロボット")
    tier_runner()
    assert search_articles(conn, "en", "floods bursting") == [english_id]
    assert search_articles(conn, "zh", "经济政策") == search_articles(conn, "zh", "北京 市场") == [chinese_id]
    assert search_articles(conn, "zh", "京北") == search_articles(conn, "zh", "北京 -市场") == []
    assert search_articles(conn, "ja", "ロボット iphone") == [japanese_id]


@pytest.mark.parametrize(
    "letters", [string.ascii_lowercase, [chr(0x10428 + offset) for offset in range(40)], "北京东西南市场"]
)
def test_very_long_text_is_indexed(conn, tier_runner, letters):
    rng = random.Random(0)
    words = ("-".join("".join(rng.choices(letters, k=3)) for _ in range(2)) for _ in range(120_000))
    article_id = add_article(conn, " ".join(words))
    tier_runner()
    assert article_id in load_documents(conn, [article_id])
