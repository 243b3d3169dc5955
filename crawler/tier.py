"""The crawler's entry point. One event loop runs fetches, claims jobs as hosts become idle, and commits in batches."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

import uvloop

from crawler.jobs.entry_import import run_import_job
from crawler.jobs.page import fetch_article_page, store_page_results
from crawler.jobs.picture import fetch_picture, store_picture_results
from crawler.jobs.poll import handle_poll_failure, poll_feed, store_poll_results
from crawler.jobs.prune import run_prune_job
from crawler.jobs.webhook import handle_webhook_failure, load_webhook_deliveries, send_webhook, store_webhook_results
from crawler.sandbox import stop_sandbox
from crawler.settings import CrawlerSettings
from crawler.web.client import CrawlerClient
from crawler.web.errors import FetchError, FetchPostponedError
from crawler.web.transport import get_max_http_connections
from db.connection import Connection
from db.feeds.articles import load_page_fetch_targets
from db.feeds.hosts import build_fetch_jobs_query
from db.feeds.pictures import load_picture_fetch_targets
from db.feeds.polls import load_polled_feeds
from db.feeds.retention import lock_articles
from db.messages import Message, MessageCode
from db.queue.jobs import MAX_JOB_ATTEMPTS, Claim, JobType
from db.queue.worker_session import JobHandler, WorkerSession
from db.settings import QueueSettings

MAX_CONCURRENT_HOSTS = 100
TICK_SECONDS = 0.25  # between commits, and between checks for new jobs
MAINTENANCE_INTERVAL_SECONDS = 5  # between import or prune batches while fetches keep the crawler busy
# A host's fetches run sequentially. With `host_delay` set they are claimed one at a time, so that a new job of higher
# priority does not wait behind a claimed backlog.
CLAIMS_PER_HOST_WITHOUT_DELAY = 8


@dataclass(frozen=True)
class FetchHandler:
    """Processes one fetch job type: loads the subjects, fetches each, and stores the results as a batch."""

    load: Callable[[Connection, Iterable[int]], Mapping[int, Any]]
    fetch: Callable[[CrawlerClient, Any], Awaitable[Any]]
    store: Callable[[Connection, Sequence[tuple[Claim, Any]]], None]
    handle_failure: Callable[[CrawlerClient, Any, FetchError], Any] = lambda client, subject, error: error


FETCH_HANDLERS: dict[str, FetchHandler] = {
    JobType.POLL: FetchHandler(load_polled_feeds, poll_feed, store_poll_results, handle_poll_failure),
    JobType.PAGE: FetchHandler(load_page_fetch_targets, fetch_article_page, store_page_results),
    JobType.PICTURE: FetchHandler(load_picture_fetch_targets, fetch_picture, store_picture_results),
    JobType.WEBHOOK: FetchHandler(
        load_webhook_deliveries,
        send_webhook,
        store_webhook_results,
        handle_webhook_failure,
    ),
}
# The job types that make no HTTP requests.
MAINTENANCE_HANDLERS = (
    JobHandler(JobType.IMPORT, 1, run_import_job),
    JobHandler(JobType.PRUNE, 1, run_prune_job),
)


def run_jobs(session: WorkerSession) -> None:
    session.retry_expired_leases(
        *MAINTENANCE_HANDLERS, *(JobHandler(JobType(job_type), 1, _retry_fetches) for job_type in FETCH_HANDLERS)
    )
    crawl_loop = CrawlLoop(session)
    while not session.should_stop():
        if claims := crawl_loop.claim_fetches():
            crawl_loop.run(claims)
        elif not _run_maintenance_job(session):
            break
    stop_sandbox()  # an idle crawler keeps no child process


def _retry_fetches(session: WorkerSession, claims: list[Claim]) -> None:
    CrawlLoop(session).run(claims, should_claim_more=False)


def _run_maintenance_job(session: WorkerSession) -> bool:
    for handler in MAINTENANCE_HANDLERS:
        if claims := session.claim_jobs(handler.job_type, 1):
            session.run_batch(handler, claims)
            return True
    return False


def _group_by_job_type(claims: Iterable[Claim]) -> dict[str, list[Claim]]:
    groups = defaultdict(list)
    for claim in claims:
        groups[claim.job_type].append(claim)
    return groups


class CrawlLoop:
    def __init__(self, session: WorkerSession) -> None:
        self.session, self.settings = session, CrawlerSettings.load()
        self.running_tasks: dict[Claim, asyncio.Task[Any]] = {}
        self.last_job_type_by_host: dict[str, str] = {}  # the type of each host's last claim

    def claim_fetches(self) -> list[Claim]:
        """Claims jobs for hosts that this worker is not already fetching from."""
        busy_hosts = {claim.host or "" for claim in self.running_tasks}
        claims_per_host = 1 if self.settings.host_delay else CLAIMS_PER_HOST_WITHOUT_DELAY
        max_host_count = min(MAX_CONCURRENT_HOSTS, get_max_http_connections())
        claims: list[Claim] = []
        while len(busy_hosts) < max_host_count and not self.session.should_stop():
            polled_hosts = [host for host, job_type in self.last_job_type_by_host.items() if job_type == JobType.POLL]
            query = build_fetch_jobs_query(
                list(busy_hosts), polled_hosts, max_host_count - len(busy_hosts), claims_per_host
            )
            if not (new_claims := self.session.claim_jobs_by_query(query)):
                break
            claims += new_claims
            self.last_job_type_by_host |= {claim.host or "": claim.job_type for claim in new_claims}
            busy_hosts |= {claim.host or "" for claim in new_claims}
        return claims

    def run(self, claims: list[Claim], *, should_claim_more: bool = True) -> None:
        uvloop.run(self._run_loop(claims, should_claim_more))

    async def _run_loop(self, claims: list[Claim], should_claim_more: bool) -> None:
        max_claim_seconds, last_maintenance_at = QueueSettings.load().task_seconds * 2 / 3, time.monotonic()
        async with aclosing(CrawlerClient(self.session.conn, self.settings)) as client:
            try:
                self._start_fetches(client, claims)
                while self.running_tasks:
                    await asyncio.wait(self.running_tasks.values(), timeout=TICK_SECONDS)
                    self._commit_finished_fetches()
                    claim_cutoff = time.monotonic() - max_claim_seconds
                    await self._release_claims(
                        [claim for claim in self.running_tasks if self.session.active_claims[claim] <= claim_cutoff]
                    )
                    if self.session.should_stop():  # let webhooks finish: the POST may already have been received
                        await self._release_claims(
                            [claim for claim in self.running_tasks if claim.job_type != JobType.WEBHOOK]
                        )
                    if should_claim_more:
                        self._start_fetches(client, self.claim_fetches())
                    if (
                        should_claim_more
                        and time.monotonic() > last_maintenance_at + MAINTENANCE_INTERVAL_SECONDS
                        and not self.session.should_stop()
                    ):
                        _run_maintenance_job(self.session)
                        last_maintenance_at = time.monotonic()
            finally:
                await self._cancel_fetches(list(self.running_tasks))

    def _start_fetches(self, client: CrawlerClient, claims: list[Claim]) -> None:
        subjects = {
            job_type: FETCH_HANDLERS[job_type].load(client.conn, (claim.subject_id for claim in group))
            for job_type, group in _group_by_job_type(claims).items()
        }
        for claim in claims:
            self.running_tasks[claim] = asyncio.create_task(
                _run_fetch(client, claim, subjects[claim.job_type].get(claim.subject_id))
            )

    def _commit_finished_fetches(self) -> None:
        results = {}
        for claim in [claim for claim, task in self.running_tasks.items() if task.done()]:
            try:
                results[claim] = self.running_tasks.pop(claim).result()
            except FetchPostponedError as postponed_error:
                self.session.release([claim], postponed_error.until)
            except Exception as error:
                self.session.fail(claim, error)
        for job_type, claims in _group_by_job_type(results).items():
            self.session.run_batch(
                JobHandler(JobType(job_type), len(claims), partial(_commit_results, results)), claims
            )

    async def _release_claims(self, claims: list[Claim]) -> None:
        if claims:
            await self._cancel_fetches(claims)
            self.session.release(claims)

    async def _cancel_fetches(self, claims: list[Claim]) -> None:
        tasks = [self.running_tasks.pop(claim) for claim in claims]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _run_fetch(client: CrawlerClient, claim: Claim, subject: object) -> object:
    """Runs the fetch for `claim`. Returns None if `subject` no longer exists."""
    handler = FETCH_HANDLERS[claim.job_type]
    if not subject:
        return None
    if claim.attempts >= MAX_JOB_ATTEMPTS:
        # Record a failed fetch instead: a dead letter would stop the feed's polls or block the article's analysis.
        error = FetchError(Message(MessageCode.JOB_ATTEMPTS_EXHAUSTED), is_transient=True)
        return handler.handle_failure(client, subject, error)
    return await handler.fetch(client, subject)


def _commit_results(results: Mapping[Claim, Any], session: WorkerSession, claims: list[Claim]) -> None:
    with session.conn.transaction():
        lock_articles(session.conn)
        with session.commit(claims) as owned_claims:
            if claim_results := [(claim, results[claim]) for claim in owned_claims if results[claim] is not None]:
                FETCH_HANDLERS[claims[0].job_type].store(session.conn, claim_results)
