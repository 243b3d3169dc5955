"""The job that fine-tunes the category model on the instance's labels, and stores it for every worker to load."""

import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import batched

from db.analysis.analyses import has_claimable_jobs
from db.analysis.categories import apply_changed_category_labels
from db.analysis.category_models import (
    list_unlabelled_article_ids,
    load_category_model_state,
    load_compacted_article_features,
    load_training_labels,
    store_category_model,
)
from db.analysis.vectors import unpack_vectors
from db.connection import Connection
from db.queue.jobs import Claim, JobType
from db.queue.worker_session import WorkerSession
from db.text.document_records import Document
from db.text.documents import load_documents
from db.text.term_statistics import load_term_statistics
from ir.categories.centroid import count_category_nouns
from ir.categories.fine_tuning import CategoryExample, train_weight_deltas
from ir.categories.model import CategoryModel, load_pretrained_category_model
from ir.embedder import embed_text
from ir.keywords import compute_keyword_weights

log = logging.getLogger(__name__)

MIN_REFIT_INTERVAL = timedelta(minutes=1)  # applies only while article jobs are pending
REFIT_BACKOFF_SECONDS = 0.25
DOCUMENT_BATCH_SIZE = 50


def refit_category_model(session: WorkerSession, claims: list[Claim]) -> None:
    conn, now = session.conn, datetime.now(UTC)
    model_state = load_category_model_state(conn)
    is_recent = model_state.trained_at and now - model_state.trained_at < MIN_REFIT_INTERVAL
    if is_recent and has_claimable_jobs(conn, JobType.PAGE, JobType.PREPROCESS, JobType.ANALYSE):
        if not has_claimable_jobs(conn, JobType.ANALYSE):
            time.sleep(REFIT_BACKOFF_SECONDS)
        session.release(claims)  # the job stays due, so that `daybrief refresh` waits for it
        return
    apply_changed_category_labels(conn)
    labels = {
        article_id: label
        for article_id, label in load_training_labels(conn).items()
        if label in model_state.category_names
    }
    model_bytes = _fit_model(conn, list(model_state.category_names), labels).to_bytes() if labels else None
    # Labels added during training keep the job queued. Until it reruns, this model is better than the previous one.
    with session.commit(claims, include_stale=True) as owned_claims:
        if owned_claims:
            store_category_model(conn, model_bytes, len(labels), now)
            log.info("Learned categories from %d labelled articles", len(labels))


def _fit_model(conn: Connection, category_names: list[str], labels: dict[int, str]) -> CategoryModel:
    weights = train_weight_deltas(
        load_pretrained_category_model().with_categories(category_names), _iter_examples(conn, labels)
    )
    labelled_documents = (
        (document, labels[article_id])
        for batch in _iter_document_batches(conn, list(labels))
        for article_id, document in batch.items()
    )
    return CategoryModel(category_names, weights, count_category_nouns(labelled_documents, category_names))


def _iter_examples(conn: Connection, labels: dict[int, str]) -> Iterator[CategoryExample]:
    remaining_ids = {*labels, *list_unlabelled_article_ids(conn)}
    for batch in _iter_document_batches(conn, sorted(remaining_ids)):
        remaining_ids -= batch.keys()
        statistics = load_term_statistics(conn, {document.language for document in batch.values()})
        for article_id, document in sorted(batch.items()):
            keywords = compute_keyword_weights(document, statistics[document.language])
            vector = embed_text(document.title, document.text)
            yield CategoryExample(document.language, keywords, vector, labels.get(article_id))
    for stored_features in load_compacted_article_features(conn, remaining_ids):
        yield CategoryExample(
            stored_features.language,
            stored_features.keywords,
            unpack_vectors([stored_features.vector])[0],
            labels.get(stored_features.article_id),
        )


def _iter_document_batches(conn: Connection, article_ids: list[int]) -> Iterator[dict[int, Document]]:
    for batch_ids in batched(article_ids, DOCUMENT_BATCH_SIZE, strict=False):
        stored_documents = load_documents(conn, batch_ids)
        yield {article_id: stored_document.document for article_id, stored_document in stored_documents.items()}
