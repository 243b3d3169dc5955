"""Sends queued mail. SMTP runs in worker threads, so that a stalled server blocks no other job."""

import logging
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from email.message import EmailMessage

from db.digests.deliveries import (
    Delivery,
    cancel_delivery,
    filter_sendable_deliveries,
    record_delivery_failure,
    record_delivery_sent,
)
from db.errors import DaybriefError
from db.queue.jobs import Claim, JobType
from db.queue.worker_session import JobHandler, WorkerSession
from presentation.delivery.mail.delivery_messages import build_delivery_message
from presentation.delivery.mail.settings import MailSettings
from presentation.delivery.mail.smtp import MailRejectedError, SendFunction, open_smtp_session
from presentation.i18n.messages import create_literal_message
from presentation.settings import SiteSettings

log = logging.getLogger(__name__)

MAX_SMTP_CONNECTIONS = 3  # some providers' limit per sender
NO_MAIL_SERVER_MESSAGE = "No mail server is set. Give the presentation worker DAYBRIEF_SMTP_HOST."

type SmtpSession = tuple[ExitStack, SendFunction]


class Mailer:
    """Tracks concurrent sends, each on its own SMTP connection. Only the calling thread uses Postgres."""

    def __init__(self, worker_session: WorkerSession) -> None:
        self._worker_session = worker_session
        self._executor = ThreadPoolExecutor(MAX_SMTP_CONNECTIONS)
        self._idle_smtp_sessions: list[SmtpSession] = []
        self.pending_sends: dict[Future[SmtpSession], tuple[Claim, Delivery]] = {}

    def claim_and_start(self) -> bool:
        """Claims and starts one due mail job per free connection. Returns whether any was claimed."""
        free_connection_count = MAX_SMTP_CONNECTIONS - len(self.pending_sends)
        claims = self._worker_session.claim_jobs(JobType.MAIL, free_connection_count) if free_connection_count else []
        if claims:
            self._worker_session.run_batch(
                JobHandler(JobType.MAIL, free_connection_count, lambda worker_session, batch: self.start_sends(batch)),
                claims,
            )
        return bool(claims)

    def start_sends(self, claims: list[Claim]) -> None:
        conn = self._worker_session.conn
        deliveries_by_id = filter_sendable_deliveries(conn, [claim.subject_id for claim in claims])
        settings, site_url = MailSettings.load(), SiteSettings.load().public_url
        sendable_deliveries = deliveries_by_id.values() if settings.is_configured else ()
        messages = {
            sendable_delivery.id: build_delivery_message(conn, sendable_delivery, settings.sender, site_url)
            for sendable_delivery in sendable_deliveries
        }
        for claim in claims:
            if message := messages.get(claim.subject_id):
                delivery = deliveries_by_id[claim.subject_id]
                smtp_session = self._idle_smtp_sessions.pop() if self._idle_smtp_sessions else None
                future = self._executor.submit(_send_message, settings, smtp_session, message, delivery)
                self.pending_sends[future] = claim, delivery
                continue
            with self._worker_session.commit([claim]) as owned_claims:
                if owned_claims and claim.subject_id in messages:
                    cancel_delivery(conn, claim.subject_id)
                elif owned_claims and claim.subject_id in deliveries_by_id:
                    reason = create_literal_message(NO_MAIL_SERVER_MESSAGE)
                    record_delivery_failure(conn, deliveries_by_id[claim.subject_id], reason, is_permanent=False)

    def record_completed_sends(self, timeout_seconds: float | None) -> None:
        """Records the results of completed sends, waiting up to `timeout_seconds` for the first."""
        for future in wait(self.pending_sends, timeout_seconds, FIRST_COMPLETED).done:
            claim, delivery = self.pending_sends.pop(future)
            try:
                self._idle_smtp_sessions.append(future.result())
            except DaybriefError as error:
                log.warning("Not sent: %s", error, extra={"item": claim.log_label})
                with self._worker_session.commit([claim]) as owned_claims:
                    is_permanent = isinstance(error, MailRejectedError) and error.is_permanent
                    reason = (
                        error.message if isinstance(error, MailRejectedError) else create_literal_message(str(error))
                    )
                    if owned_claims:
                        record_delivery_failure(self._worker_session.conn, delivery, reason, is_permanent=is_permanent)
            except Exception as error:
                self._worker_session.fail(claim, error)
            else:
                # Recorded even if the lease was lost: the mail was sent, and the next holder must not resend it.
                with self._worker_session.commit([claim], include_stale=True):
                    record_delivery_sent(self._worker_session.conn, delivery.id)

    def close(self) -> None:
        for exit_stack, _ in self._idle_smtp_sessions:
            self._executor.submit(exit_stack.close)
        self._executor.shutdown(wait=False)


def _send_message(
    settings: MailSettings, smtp_session: SmtpSession | None, message: EmailMessage, delivery: Delivery
) -> SmtpSession:
    """Sends `message` and returns the SMTP session for reuse. A failure closes the session."""
    with ExitStack() as stack:
        if smtp_session:
            stack.enter_context(smtp_session[0])
        send = smtp_session[1] if smtp_session else stack.enter_context(open_smtp_session(settings))
        send(message, delivery.email or "")
        return stack.pop_all(), send


def run_mail_jobs(worker_session: WorkerSession, claims: list[Claim]) -> None:
    with closing(Mailer(worker_session)) as mailer:
        mailer.start_sends(claims)
        while mailer.pending_sends:
            mailer.record_completed_sends(None)


MAIL_JOB_HANDLER = JobHandler(JobType.MAIL, MAX_SMTP_CONNECTIONS, run_mail_jobs)
