import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest

import ir.tier
from daybrief.analysis_inputs import AnalysisInput
from daybrief.in_memory_analysis import analyse_inputs
from db.analysis.analysis_records import ANALYSIS_VERSION
from db.analysis.stories import resolve_story_ids
from db.analysis.summary_sentences import build_summary
from db.analysis.vectors import unpack_vectors
from db.connection import fetch_column, fetch_scalar, open_connection
from db.feeds.retention import delete_articles
from db.queue.heartbeats import WorkerIdentity
from db.queue.jobs import JobType, Priority, enqueue_jobs
from db.queue.worker_session import WorkerSession
from ir.analyser import ArticleAnalyser
from ir.categories.model import load_pretrained_category_model
from ir.stories.clustering import StoryIndex
from ir.story_assignment import StoryAssignment
from tests.support.analysis_harness import (
    BANK_ARTICLE,
    CUP_FINAL_ARTICLE,
    FERRY_ARREST_ARTICLE,
    FERRY_ARTICLE,
    FERRY_PARAPHRASE_ARTICLE,
    FERRY_RUSSIAN_ARTICLE,
    AnalysisHarness,
    list_demo_articles,
)
from tests.support.factories import create_test_feed, create_test_user, insert_row
from tests.support.feed_actions import change_feed
from tests.support.processes import wait_until
from tests.support.quality_metrics import compute_b_cubed


@pytest.fixture
def two_worker_runner(database_url, monkeypatch):
    """A function that runs two workers concurrently. Neither commits until both have analysed a first batch."""

    def run_workers(batch_size):
        barrier, synchronised_sessions = Barrier(2, timeout=60), set()

        class SynchronisedSession(WorkerSession):
            def commit(self, *args, **kwargs):
                if self not in synchronised_sessions:
                    synchronised_sessions.add(self)
                    barrier.wait()
                return super().commit(*args, **kwargs)

        def run_worker(name):
            with open_connection(database_url) as conn:
                ir.tier.run_jobs(SynchronisedSession(conn, WorkerIdentity(name, "ir"), 60))

        monkeypatch.setattr(ir.tier, "ANALYSIS_BATCH_SIZE", batch_size)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(run_worker, ["first", "second"]))

    return run_workers


def test_article_gets_category_summary_and_story(pipeline):
    analysis = pipeline.publish_article(*BANK_ARTICLE)
    assert (analysis.category, analysis.language, analysis.version) == ("business", "en", ANALYSIS_VERSION)
    assert len(summary := build_summary(analysis.sentences)) == 3
    assert all(sentence in BANK_ARTICLE[1] for sentence in summary)
    assert sum(weight**2 for weight in analysis.keywords.values()) == pytest.approx(1, abs=0.01)
    assert analysis.keyword_spellings["inflat"] == "inflation"
    assert (unpack_vectors([analysis.vector]) ** 2).sum() == pytest.approx(1, abs=0.01)
    assert pipeline.list_story_article_ids(analysis.story_id) == [analysis.article_id]


@pytest.mark.parametrize("article", [("", ""), ("!!!", "…")])
def test_article_without_words_gets_story_but_no_category_or_vector(pipeline, article):
    analysis = pipeline.publish_article(*article)
    assert (analysis.category, analysis.vector) == (None, None)
    assert pipeline.list_story_article_ids(analysis.story_id) == [analysis.article_id]


def test_story_has_full_text_lead_and_flags_reprints_and_developments(pipeline):
    first = pipeline.publish_article(FERRY_ARTICLE[0], FERRY_ARTICLE[1].split("\n")[0], partial=True)
    full, reprint = (pipeline.publish_article(*FERRY_PARAPHRASE_ARTICLE, hours=hours) for hours in (2, 3))
    assert pipeline.list_story_article_ids(first.story_id) == [full.article_id, reprint.article_id, first.article_id]
    arrest = pipeline.publish_article(*FERRY_ARREST_ARTICLE, hours=9)
    assert [(analysis.story_id, analysis.reprint, analysis.is_development) for analysis in (full, reprint, arrest)] == [
        (first.story_id, False, False),
        (first.story_id, True, False),
        (first.story_id, False, True),
    ]


def test_stored_story_matches_across_languages_without_shared_words(pipeline):
    first = pipeline.publish_article(FERRY_ARTICLE[0], FERRY_ARTICLE[1].replace("140", "many"))
    assert pipeline.publish_article(*FERRY_RUSSIAN_ARTICLE).story_id == first.story_id


def test_merged_story_id_resolves_to_surviving_story(conn, pipeline, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(StoryIndex, "_find_matches", lambda *_: [])
        first, second = (
            pipeline.publish_article(*FERRY_ARTICLE),
            pipeline.publish_article(*FERRY_PARAPHRASE_ARTICLE, hours=2),
        )
    third = pipeline.publish_article(*FERRY_ARREST_ARTICLE, hours=3)
    assert sorted(pipeline.list_story_article_ids(first.story_id)) == [
        analysis.article_id for analysis in (first, second, third)
    ]
    assert second.is_development
    assert not pipeline.load_analysis(second.article_id).is_development
    assert fetch_column(conn, "SELECT id FROM stories UNION SELECT story_id FROM story_keys") == [first.story_id]
    assert resolve_story_ids(conn, [second.story_id]) == {second.story_id: first.story_id}


def test_private_feed_articles_have_separate_stories(conn, pipeline):
    private_feed_id, other_private_feed_id = (create_test_feed(conn, visibility="private") for _ in range(2))
    story_ids = [
        pipeline.publish_article(*FERRY_ARTICLE, feed=feed_id).story_id
        for feed_id in (private_feed_id, None, other_private_feed_id)
    ]
    assert [pipeline.load_story(story_id).scope for story_id in story_ids] == [
        private_feed_id,
        0,
        other_private_feed_id,
    ]
    assert pipeline.publish_article(*FERRY_PARAPHRASE_ARTICLE, feed=private_feed_id).story_id == story_ids[0]


def test_articles_leave_public_stories_when_feed_becomes_private(conn, pipeline):
    feed_id = create_test_feed(conn)
    shared, moved = (
        pipeline.publish_article(*FERRY_ARTICLE),
        pipeline.publish_article(*FERRY_PARAPHRASE_ARTICLE, feed=feed_id),
    )
    change_feed(conn, feed_id, viewer_id=None, visibility="private")
    pipeline.run_tiers()
    assert pipeline.load_story(pipeline.load_analysis(moved.article_id).story_id).scope == feed_id
    assert pipeline.list_story_article_ids(shared.story_id) == [shared.article_id]


def test_story_is_deleted_with_its_last_article(conn, pipeline):
    first, second = pipeline.publish_article(*FERRY_ARTICLE), pipeline.publish_article(*FERRY_PARAPHRASE_ARTICLE)
    with conn.transaction():
        delete_articles(conn, [first.article_id])
    assert pipeline.list_story_article_ids(first.story_id) == [second.article_id]
    with conn.transaction():
        delete_articles(conn, [second.article_id])
    assert pipeline.load_story(first.story_id) is None
    assert pipeline.publish_article(*FERRY_ARTICLE).story_id > first.story_id


def test_edited_article_keeps_story_and_matches_on_new_keywords(pipeline):
    before = pipeline.publish_article("Breaking", "More soon.")
    pipeline.edit_article(before.article_id, *FERRY_ARTICLE)
    pipeline.run_tiers()
    after = pipeline.load_analysis(before.article_id)
    assert (after.story_id, after.analysed_at, after.revision) == (before.story_id, before.analysed_at, 2)
    assert before.revised_at is None
    assert after.revised_at > after.analysed_at
    assert "ferri" in after.keywords
    assert pipeline.publish_article(*FERRY_PARAPHRASE_ARTICLE).story_id == before.story_id


def test_edit_during_analysis_discards_stale_result(conn, pipeline, monkeypatch):
    article_id, original_analyse = pipeline.add_article(*BANK_ARTICLE), ArticleAnalyser.analyse

    def edit_then_analyse(*args):
        monkeypatch.undo()
        pipeline.edit_article(article_id, *FERRY_ARTICLE)
        return original_analyse(*args)

    monkeypatch.setattr(ArticleAnalyser, "analyse", edit_then_analyse)
    pipeline.run_tiers()
    assert pipeline.load_analysis(article_id) is None
    pipeline.run_tiers()
    assert "ferri" in pipeline.load_analysis(article_id).keywords
    assert fetch_scalar(conn, "SELECT count(*) FROM stories") == 1


def test_reprocess_applies_new_summary_method_and_preserves_stories_and_reactions(conn, pipeline, cli, monkeypatch):
    before = [
        pipeline.publish_article(*article) for article in (FERRY_ARTICLE, FERRY_PARAPHRASE_ARTICLE, FERRY_ARTICLE)
    ]
    stories = conn.execute("SELECT * FROM stories").fetchall()
    insert_row(conn, "reactions", user_id=create_test_user(conn), article_id=before[0].article_id, reaction_type="star")
    assert "Queued 3 articles" in cli("reprocess").stdout
    assert fetch_column(conn, "SELECT DISTINCT priority FROM jobs WHERE job_type = 'words'") == [Priority.REPROCESS]
    monkeypatch.setenv("DAYBRIEF_SUMMARY_METHOD", "popularity")
    pipeline.run_tiers()
    for old in before:
        new = pipeline.load_analysis(old.article_id)
        assert new.sentences != old.sentences
        assert (new.story_id, new.reprint, new.analysed_at) == (old.story_id, old.reprint, old.analysed_at)
    assert conn.execute("SELECT * FROM stories").fetchall() == stories
    assert fetch_column(conn, "SELECT reaction_type FROM reactions") == ["star"]


def test_job_with_newer_version_is_released_without_attempt(conn, pipeline):
    article_id = pipeline.add_article(*BANK_ARTICLE)
    pipeline.run_preprocess_tier()
    enqueue_jobs(conn, JobType.ANALYSE, [article_id], version=ANALYSIS_VERSION + 1)
    pipeline.run_tiers()
    assert pipeline.load_analysis(article_id) is None
    assert fetch_scalar(conn, "SELECT attempts FROM jobs WHERE job_type = 'analyse'") == 0


def test_concurrent_workers_create_one_story_for_one_event(conn, pipeline, two_worker_runner):
    pipeline.add_article(*FERRY_ARTICLE)
    pipeline.add_article(*FERRY_PARAPHRASE_ARTICLE)
    pipeline.run_preprocess_tier()
    two_worker_runner(batch_size=1)
    assert fetch_column(conn, "SELECT count(*) FROM analyses GROUP BY story_id") == [2]


@pytest.mark.parametrize("seed", range(2))
def test_concurrent_workers_cluster_like_analyze_command_in_any_order(conn, pipeline, two_worker_runner, seed):
    demo_articles = list_demo_articles()
    inputs = [
        AnalysisInput(0, article.title, "\n".join(article.paragraphs), published=article.published, source=name)
        for name, article in demo_articles
    ]
    expected = [
        result.article.story_id for result in analyse_inputs(inputs, ArticleAnalyser(load_pretrained_category_model()))
    ]
    feed_ids = {name: create_test_feed(conn) for name, _ in demo_articles}
    article_ids = {
        analysis_input: pipeline.add_article(
            analysis_input.title,
            analysis_input.text,
            feed=feed_ids[analysis_input.source],
            published=analysis_input.published,
        )
        for analysis_input in random.Random(seed).sample(inputs, len(inputs))
    }
    pipeline.run_preprocess_tier()
    two_worker_runner(batch_size=3)
    assert len(set(expected)) < 0.8 * len(expected)
    actual = [pipeline.load_analysis(article_ids[analysis_input]).story_id for analysis_input in inputs]
    assert compute_b_cubed(expected, actual)[2] >= 0.98


@pytest.fixture
def concurrent_action_hook(database_url, monkeypatch):
    """Registers an action to run on another connection, between the next batch's story assignment and its commit."""

    def register_action(action):
        def assign_then_run_action(*args):
            monkeypatch.setattr(ir.tier, "StoryAssignment", StoryAssignment)
            assignment = StoryAssignment(*args)
            with open_connection(database_url) as other_conn:
                other_conn.execute("SET lock_timeout = '5s'")
                action(
                    AnalysisHarness(
                        other_conn, lambda tier: WorkerSession(other_conn, WorkerIdentity("other", tier), 60)
                    )
                )
            return assignment

        monkeypatch.setattr(ir.tier, "StoryAssignment", assign_then_run_action)

    return register_action


def test_story_assignment_holds_no_lock_and_joins_concurrently_created_story(conn, pipeline, concurrent_action_hook):
    ferry_id, bank_id = pipeline.add_article(*FERRY_RUSSIAN_ARTICLE), pipeline.add_article(*BANK_ARTICLE)
    concurrent_action_hook(lambda other_pipeline: other_pipeline.publish_article(*FERRY_ARTICLE))
    pipeline.run_tiers()
    assert len(pipeline.list_story_article_ids(pipeline.load_analysis(ferry_id).story_id)) == 2
    assert len(pipeline.list_story_article_ids(pipeline.load_analysis(bank_id).story_id)) == 1
    assert fetch_scalar(conn, "SELECT count(*) FROM stories") == 2


def test_one_of_two_concurrent_copies_is_reprint(pipeline, concurrent_action_hook):
    story_id = pipeline.publish_article(*FERRY_ARTICLE).story_id
    pipeline.add_article(*FERRY_PARAPHRASE_ARTICLE)
    concurrent_action_hook(lambda other_pipeline: other_pipeline.publish_article(*FERRY_PARAPHRASE_ARTICLE))
    pipeline.run_tiers()
    article_ids = pipeline.list_story_article_ids(story_id)
    assert sorted(pipeline.load_analysis(article_id).reprint for article_id in article_ids) == [False, False, True]


def test_story_deleted_during_assignment_is_not_recreated(pipeline, concurrent_action_hook):
    first = pipeline.publish_article(*FERRY_ARTICLE)
    concurrent_action_hook(lambda other_pipeline: delete_articles(other_pipeline.conn, [first.article_id]))
    copy = pipeline.publish_article(*FERRY_ARTICLE)
    assert pipeline.load_story(first.story_id) is None
    assert not copy.reprint


def test_article_is_not_reprint_of_article_deleted_from_its_batch(pipeline, concurrent_action_hook):
    first_id, copy_id = pipeline.add_article(*FERRY_ARTICLE), pipeline.add_article(*FERRY_ARTICLE, hours=1)
    concurrent_action_hook(lambda other_pipeline: delete_articles(other_pipeline.conn, [first_id]))
    pipeline.run_tiers()
    assert not pipeline.load_analysis(copy_id).reprint


def test_four_workers_and_a_pruner_store_each_article_once_in_one_story(
    conn, pipeline, database_url, monkeypatch, caplog
):
    content_by_id = {
        pipeline.add_article(*content): content
        for _ in range(12)
        for content in (FERRY_ARTICLE, BANK_ARTICLE, CUP_FINAL_ARTICLE)
    }
    pruned_ids = random.Random(0).sample(list(content_by_id), 6)
    pipeline.run_preprocess_tier()
    monkeypatch.setattr(ir.tier, "ANALYSIS_BATCH_SIZE", 2)

    def run_thread(name):
        with open_connection(database_url) as thread_conn:
            if name != "pruner":
                ir.tier.run_jobs(WorkerSession(thread_conn, WorkerIdentity(name, "ir"), 60))
                return
            for article_id in pruned_ids:
                wait_until(partial(AnalysisHarness(thread_conn, None).load_analysis, article_id), 20)
                with thread_conn.transaction():
                    delete_articles(thread_conn, [article_id])

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(run_thread, ["pruner", *"abcd"]))
    expected = [
        [
            article_id
            for article_id in content_by_id
            if content_by_id[article_id] == content and article_id not in pruned_ids
        ]
        for content in (FERRY_ARTICLE, BANK_ARTICLE, CUP_FINAL_ARTICLE)
    ]
    assert sorted(
        fetch_column(conn, "SELECT array_agg(article_id ORDER BY article_id) FROM analyses GROUP BY story_id")
    ) == sorted(expected)
    assert fetch_scalar(conn, "SELECT count(*) FROM stories") == 3
    assert fetch_scalar(conn, "SELECT count(*) FROM jobs WHERE job_type = 'analyse'") == 0
    assert "deadlock" not in caplog.text
