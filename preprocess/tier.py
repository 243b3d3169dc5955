"""The preprocess tier: stores each article's document, and maintains the stems' document frequencies."""

from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import attrgetter

from db.queue.jobs import Claim, JobType, enqueue_jobs
from db.queue.worker_session import JobHandler, WorkerSession
from db.text.documents import StoredDocument, load_document_inputs, store_documents
from db.text.term_statistics import is_delta_merge_urgent, merge_term_deltas
from preprocess.pipeline import preprocess_article

# Articles share most of their stems, so merging their term deltas in batches costs far less than one at a time.
TERM_DELTA_MERGE_DELAY = timedelta(minutes=15)
TERM_DELTA_BATCH_SIZE = 2000


def run_jobs(session: WorkerSession) -> None:
    session.drain_queue(
        JobHandler(JobType.PREPROCESS, 32, _preprocess_batch),
        JobHandler(JobType.MERGE_TERM_DELTAS, 1, _merge_term_delta_batch),
    )


def _preprocess_batch(session: WorkerSession, claims: list[Claim]) -> None:
    conn = session.conn
    documents_by_id = {
        article_text.id: StoredDocument(
            article_text.revision,
            preprocess_article(article_text.title, article_text.text, feed_language=article_text.feed_language),
        )
        for article_text in load_document_inputs(conn, [claim.subject_id for claim in claims])
    }
    with session.commit(claims) as owned_claims:
        stored_ids = store_documents(
            conn,
            {
                claim.subject_id: documents_by_id[claim.subject_id]
                for claim in owned_claims
                if claim.subject_id in documents_by_id
            },
        )
        stored_claims = [claim for claim in owned_claims if claim.subject_id in stored_ids]
        for (priority, version), claim_group in groupby(stored_claims, attrgetter("priority", "version")):
            enqueue_jobs(
                conn, JobType.ANALYSE, [claim.subject_id for claim in claim_group], priority=priority, version=version
            )
        if stored_ids:
            is_urgent = is_delta_merge_urgent(
                conn, {documents_by_id[article_id].document.language for article_id in stored_ids}
            )
            enqueue_jobs(
                conn,
                JobType.MERGE_TERM_DELTAS,
                not_before=None if is_urgent else datetime.now(UTC) + TERM_DELTA_MERGE_DELAY,
                has_input_changed=False,
            )


def _merge_term_delta_batch(session: WorkerSession, claims: list[Claim]) -> None:
    with session.commit(claims) as owned_claims:
        if owned_claims and merge_term_deltas(session.conn, TERM_DELTA_BATCH_SIZE):
            enqueue_jobs(session.conn, JobType.MERGE_TERM_DELTAS)
