"""The job that migrates stored fingerprints and profile signals to a new embedding. It changes nothing else."""

from db.analysis.analyses import has_claimable_jobs
from db.analysis.reembedding import load_signal_texts, update_analysis_fingerprints, update_signal_vectors
from db.analysis.stories import lock_stories
from db.queue.jobs import Claim, JobType
from db.queue.worker_session import WorkerSession
from db.text.documents import load_documents
from db.text.term_statistics import load_term_statistics
from ir.embedder import embed_text
from ir.keywords import compute_keyword_weights
from ir.stories.fingerprint import build_fingerprint


def reembed_articles(session: WorkerSession, claims: list[Claim]) -> None:
    conn, article_ids = session.conn, [claim.subject_id for claim in claims]
    if has_claimable_jobs(conn, JobType.ANALYSE):
        session.release(claims)  # analysis of new articles has priority
        return
    stored_documents = load_documents(conn, article_ids)
    statistics = load_term_statistics(
        conn, {stored_document.document.language for stored_document in stored_documents.values()}
    )
    fingerprints = {}
    for article_id, (revision, document) in stored_documents.items():
        keywords = compute_keyword_weights(document, statistics[document.language])
        fingerprints[article_id, revision] = build_fingerprint(
            document, keywords, embed_text(document.title, document.text)
        )
    # A signal can outlive its article. It is then embedded from the short text that is stored with it.
    signal_vectors = {
        article_id: fingerprints[article_id, stored_documents[article_id].revision].vector
        if article_id in stored_documents
        else embed_text(*signal_text)
        for article_id, signal_text in load_signal_texts(conn, article_ids).items()
    }
    with session.commit(claims) as owned_claims:
        if owned_claims:
            lock_stories(conn)
            update_analysis_fingerprints(conn, fingerprints)
            update_signal_vectors(conn, signal_vectors)
