"""Runs a worker's jobs: claims a batch, processes it outside any transaction, then commits the results."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from string.templatelib import Template

import psycopg

from db.connection import Connection
from db.errors import DaybriefError, redact_urls
from db.queue.heartbeats import WorkerIdentity, record_completed_jobs
from db.queue.jobs import (
    Claim,
    JobType,
    acquire_job_leases,
    build_due_jobs_query,
    build_expired_lease_query,
    complete_jobs,
    mark_exhausted_jobs_as_dead_letters,
    record_job_failure,
    release_jobs,
)
from db.queue.tiers import Tier

log = logging.getLogger(__name__)

MAX_ERROR_LENGTH = 500


@dataclass(frozen=True)
class JobHandler:
    """Processes one job type. `run` must end each claim with the session's `commit`, `fail` or `release`."""

    job_type: JobType
    batch_size: int
    run: Callable[[WorkerSession, list[Claim]], None]


class WorkerSession:
    """Claims, runs and commits jobs for one worker. A watchdog thread renews the leases in `active_claims`."""

    def __init__(
        self,
        conn: Connection,
        worker: WorkerIdentity,
        lease_seconds: float,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self.conn = conn
        self.worker = worker
        self.tier = Tier(worker.role)
        self.lease_seconds = lease_seconds
        self.should_stop = should_stop  # once true, claim no more and return soon
        self.active_claims: dict[Claim, float] = {}  # values are the monotonic time of each claim
        self._last_accounted_at = time.monotonic()

    def drain_queue(self, *handlers: JobHandler) -> None:
        """Runs jobs until none is due. Job types run round-robin, so that a backlog of one starves no other."""
        self.retry_expired_leases(*handlers)
        while self.run_round_robin(*handlers):
            pass

    def run_round_robin(self, *handlers: JobHandler) -> bool:
        """Runs one batch for each of `handlers` that has due jobs. Returns whether any batch ran."""
        has_run_batch = False
        for handler in handlers:
            if not self.should_stop() and (claims := self.claim_jobs(handler.job_type, handler.batch_size)):
                self.run_batch(handler, claims)
                has_run_batch = True
        return has_run_batch

    def retry_expired_leases(self, *handlers: JobHandler) -> None:
        """Retries jobs with expired leases one at a time, so that a job that kills its process fails no other."""
        mark_exhausted_jobs_as_dead_letters(self.conn, self.tier)
        handlers_by_type = {handler.job_type.value: handler for handler in handlers}
        while not self.should_stop() and (claims := self.claim_expired_job()):
            self.run_batch(handlers_by_type[claims[0].job_type], claims)

    def run_batch(self, handler: JobHandler, claims: list[Claim]) -> None:
        """Runs `claims` as a batch. If that raises, reruns them one at a time, so that only the faulty job fails."""
        try:
            handler.run(self, claims)
        except Exception as error:
            if self.conn.broken or isinstance(error, psycopg.errors.InsufficientResources):
                raise  # a database failure, which must not count against a job
            for claim in [claim for claim in claims if claim in self.active_claims]:
                if len(claims) == 1:
                    self.fail(claim, error)
                else:
                    self.run_batch(handler, [claim])

    def claim_jobs(self, job_type: JobType, limit: int) -> list[Claim]:
        return self.claim_jobs_by_query(build_due_jobs_query(job_type, limit))

    def claim_expired_job(self) -> list[Claim]:
        """Claims at most one job whose lease has expired."""
        return self.claim_jobs_by_query(build_expired_lease_query(self.tier))

    def claim_jobs_by_query(self, selection_query: Template) -> list[Claim]:
        claims = acquire_job_leases(self.conn, self.tier, self.worker.name, self.lease_seconds, selection_query)
        now = time.monotonic()
        if not self.active_claims:
            self._last_accounted_at = now
        self.active_claims.update(dict.fromkeys(claims, now))
        return claims

    @contextmanager
    def commit(self, claims: Sequence[Claim], *, include_stale: bool = False) -> Iterator[list[Claim]]:
        """Opens the transaction that stores results and enqueues follow-up jobs. Write only for the yielded claims.

        Omits claims whose lease was lost. Jobs whose input changed are requeued, and omitted unless `include_stale`.
        """
        with self.conn.transaction():
            owned_claims = complete_jobs(self.conn, claims, include_stale=include_stale)
            yield owned_claims
            now = time.monotonic()
            record_completed_jobs(self.conn, self.worker, len(owned_claims), now - self._last_accounted_at)
        self._last_accounted_at = now
        self._remove_active_claims(claims)

    def release(self, claims: Sequence[Claim], not_before: datetime | None = None) -> None:
        release_jobs(self.conn, claims, not_before)
        self._remove_active_claims(claims)

    def fail(self, claim: Claim, error: Exception) -> None:
        is_expected = isinstance(error, DaybriefError)
        message = str(error) if is_expected else f"{type(error).__name__}: {error}"
        message = "".join(char if char.isprintable() else " " for char in redact_urls(message)[:MAX_ERROR_LENGTH])
        log.warning(
            "Attempt %d failed: %s",
            claim.attempts,
            message,
            exc_info=None if is_expected else error,
            extra={"item": claim.log_label},
        )
        record_job_failure(self.conn, claim, message)
        self._remove_active_claims([claim])

    def _remove_active_claims(self, claims: Sequence[Claim]) -> None:
        for claim in claims:
            self.active_claims.pop(claim, None)
