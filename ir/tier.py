"""The ir tier: assigns each article a category, a summary and a story, and fine-tunes categories on labels."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from db.analysis.analyses import AnalysisResult, ArticleMetadata, load_article_metadata, store_analyses
from db.analysis.analysis_records import ANALYSIS_VERSION, Analysis, StoryArticle
from db.analysis.category_models import (
    CategoryModelState,
    load_category_model_data,
    load_category_model_state,
    schedule_refit_for_new_examples,
)
from db.analysis.stories import lock_stories
from db.connection import Connection
from db.feeds.alert_candidates import record_alert_candidates
from db.queue.jobs import Claim, JobType, Priority
from db.queue.worker_session import JobHandler, WorkerSession
from db.reading.profile_signals import apply_pending_star_signals
from db.text.document_records import Document
from db.text.documents import load_documents
from db.text.term_statistics import load_term_statistics
from ir.analyser import ArticleAnalyser
from ir.categories.model import CategoryModel, load_pretrained_category_model
from ir.categories.sections import extract_section_categories
from ir.keywords import select_top_keywords
from ir.provisional_digests import enqueue_provisional_digests
from ir.reembed import reembed_articles
from ir.refit import refit_category_model
from ir.settings import IrSettings
from ir.stories.neighbours import RecentVectorIndex
from ir.story_assignment import StoryAssignment
from nlp.embedding import close_embedding_table

ANALYSIS_BATCH_SIZE = 32
PROFILE_KEYWORD_COUNT = 32
SMALL_CORPUS_DOCUMENT_COUNT = 500  # per language; with fewer, the batch's documents are added to the statistics


def run_jobs(session: WorkerSession) -> None:
    session.drain_queue(
        JobHandler(JobType.ANALYSE, ANALYSIS_BATCH_SIZE, _analyse_batch),
        JobHandler(JobType.REFIT, 1, refit_category_model),
        JobHandler(JobType.EMBED, 2 * ANALYSIS_BATCH_SIZE, reembed_articles),
    )
    close_embedding_table()


def _analyse_batch(session: WorkerSession, claims: list[Claim]) -> None:
    conn = session.conn
    # Jobs of a newer ANALYSIS_VERSION are left for an upgraded worker.
    if newer_version_claims := [claim for claim in claims if claim.version > ANALYSIS_VERSION]:
        session.release(newer_version_claims, datetime.now(UTC) + timedelta(minutes=1))
        claims = [claim for claim in claims if claim not in newer_version_claims]
    stored_documents = load_documents(conn, [claim.subject_id for claim in claims])
    model_state = load_category_model_state(conn)
    initial_metadata = load_article_metadata(conn, stored_documents)
    analyses_by_id = _analyse_documents(
        conn,
        model_state,
        {article_id: record.document for article_id, record in stored_documents.items()},
        initial_metadata,
    )
    sorted_metadata = sorted(initial_metadata.values(), key=lambda record: (record.published, record.id))
    results = [
        _build_result(record, stored_documents[record.id].document, analyses_by_id[record.id])
        for record in sorted_metadata
    ]
    # Story assignment takes most of the time, so it runs without the lock and is repeated only for stale stories.
    assignment = _assign_stories(conn, results)
    with session.commit(claims) as owned_claims:
        lock_stories(conn)
        # Articles may have been edited, moved, labelled or deleted concurrently, and stories created by other workers.
        reloaded_metadata = load_article_metadata(
            conn, (claim.subject_id for claim in owned_claims if claim.subject_id in analyses_by_id)
        )
        current_metadata = {
            record.id: record
            for record in reloaded_metadata.values()
            if record.revision == stored_documents[record.id].revision
        }
        if not current_metadata:
            return
        _store_results(conn, results, assignment, current_metadata)
        apply_pending_star_signals(conn, list(current_metadata))
        enqueue_provisional_digests(conn)
        # Imported and reprocessed articles have a lower priority. They are not news, so they trigger no alerts.
        record_alert_candidates(conn, [claim.subject_id for claim in owned_claims if claim.priority <= Priority.NORMAL])
        if any(record.label and not record.scope for record in current_metadata.values()):
            schedule_refit_for_new_examples(conn, model_state, datetime.now(UTC))


def _analyse_documents(
    conn: Connection,
    model_state: CategoryModelState,
    batch: dict[int, Document],
    metadata: dict[int, ArticleMetadata],
) -> dict[int, Analysis]:
    settings = IrSettings.load()
    analyser = ArticleAnalyser(
        _load_category_model(conn, model_state), settings.category_method, settings.summary_method
    )
    statistics = load_term_statistics(conn, {document.language for document in batch.values()})
    for language, language_statistics in statistics.items():
        if language_statistics.document_count < SMALL_CORPUS_DOCUMENT_COUNT:
            public_documents = (batch[article.id] for article in metadata.values() if not article.scope)
            statistics[language] = language_statistics.with_documents(
                document.stem_spellings for document in public_documents if document.language == language
            )
    return {
        article.id: analyser.analyse(
            batch[article.id],
            statistics[batch[article.id].language],
            extract_section_categories(article.url, article.tags, model_state.category_names),
            article.kind,
        )
        for article in metadata.values()
    }


def _build_result(metadata: ArticleMetadata, document: Document, analysis: Analysis) -> AnalysisResult:
    article = StoryArticle(
        metadata.id, analysis.fingerprint, metadata.published, metadata.feed_id, metadata.scope, metadata.partial
    )
    article.kind = metadata.kind
    if metadata.story_id is not None:
        article.story_id = metadata.story_id
        article.reprint, article.is_development = bool(metadata.reprint), bool(metadata.is_development)
    return AnalysisResult(
        metadata, document, analysis, article, select_top_keywords(analysis.fingerprint.keywords, PROFILE_KEYWORD_COUNT)
    )


def _assign_stories(conn: Connection, results: Sequence[AnalysisResult]) -> StoryAssignment:
    return StoryAssignment(conn, [result.article for result in results], _get_recent_vectors(conn))


def _store_results(
    conn: Connection,
    results: Sequence[AnalysisResult],
    assignment: StoryAssignment,
    current_metadata: dict[int, ArticleMetadata],
) -> None:
    """Stores the `results` of the articles in `current_metadata`: valid assignments first, then stale ones redone."""
    stale_story_ids = assignment.find_stale_story_ids() | {
        result.article.story_id for result in results if current_metadata.get(result.article.id) != result.metadata
    }
    store_analyses(conn, [result for result in results if result.article.story_id not in stale_story_ids])
    assignment.store(excluded_story_ids=stale_story_ids)
    stale_results = (
        result
        for result in results
        if result.article.story_id in stale_story_ids and result.article.id in current_metadata
    )
    if retried_results := [
        _build_result(current_metadata[result.article.id], result.document, result.analysis) for result in stale_results
    ]:
        assignment = _assign_stories(conn, retried_results)
        store_analyses(conn, retried_results)
        assignment.store()


@lru_cache(maxsize=1)
def _get_recent_vectors(conn: Connection) -> RecentVectorIndex:
    return RecentVectorIndex()


@lru_cache(maxsize=1)
def _load_category_model(conn: Connection, model_state: CategoryModelState) -> CategoryModel:
    """Loads the pretrained model plus the stored deltas. Cached until `model_state` changes."""
    model = load_pretrained_category_model().with_categories(model_state.category_names)
    return model + CategoryModel.from_bytes(model_bytes) if (model_bytes := load_category_model_data(conn)) else model
