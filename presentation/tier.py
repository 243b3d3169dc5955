"""Entry point of the presentation tier."""

import time
from contextlib import closing

from db.queue.worker_session import WorkerSession
from presentation.delivery.alert_job import ALERT_JOB_HANDLER
from presentation.delivery.digests.digest_job import BRIEFING_JOB_HANDLER, DIGEST_JOB_HANDLER
from presentation.delivery.mail.mail_job import MAIL_JOB_HANDLER, Mailer

# Digest jobs load a whole day's articles, and Python retains much of that memory. This tier loads no model, so a
# process that has grown by this much is cheap to replace.
MAX_MEMORY_GROWTH_MEGABYTES = 30
JOB_HANDLERS = ALERT_JOB_HANDLER, DIGEST_JOB_HANDLER, BRIEFING_JOB_HANDLER
QUEUE_POLL_INTERVAL_SECONDS = 0.25  # while mail is being sent
# Mail jobs are claimed only this early in a session, so that even a stalled send ends before the session's limit.
MAIL_CLAIM_WINDOW_SECONDS = 120


def run_jobs(session: WorkerSession) -> None:
    session.retry_expired_leases(*JOB_HANDLERS, MAIL_JOB_HANDLER)
    mail_claim_deadline = time.monotonic() + MAIL_CLAIM_WINDOW_SECONDS
    with closing(Mailer(session)) as mailer:
        is_busy = True
        while is_busy or mailer.pending_sends:
            mailer.record_completed_sends(0 if is_busy else QUEUE_POLL_INTERVAL_SECONDS)
            is_busy = session.run_round_robin(*JOB_HANDLERS)
            if not session.should_stop() and time.monotonic() < mail_claim_deadline:
                is_busy |= mailer.claim_and_start()
            elif not mailer.pending_sends:
                break
