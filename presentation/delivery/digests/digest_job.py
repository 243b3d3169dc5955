"""The job that builds, stores and delivers the digests of a briefing, including Today, and then re-enqueues itself."""

import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

import psycopg

from db.clock import load_database_time
from db.queue.jobs import Claim, JobType, enqueue_jobs
from db.queue.worker_session import JobHandler, WorkerSession
from db.settings import QueueSettings
from presentation.delivery.digests.briefing_policy import BriefingPolicy
from presentation.delivery.digests.policy import BuildResult, DigestPolicy
from presentation.delivery.digests.today_policy import TodayPolicy
from presentation.digest.builder import DigestBuilder
from presentation.digest.eligibility import DigestRequest
from presentation.digest.pipeline_health import PIPELINE_LAG_THRESHOLD, PipelineStatus, get_pipeline_status

TODAY_BATCH_SIZE = 500  # readers who share one load of the candidate articles
BRIEFING_BATCH_SIZE = 1  # their windows differ too much to share one
MAX_DEFERRAL_DURATION = timedelta(minutes=20)
DEFERRAL_RETRY_INTERVAL = timedelta(seconds=20)


class _PendingBuild(NamedTuple):
    claim: Claim
    policy: DigestPolicy
    request: DigestRequest


def run_digest_jobs(policy_type: type[DigestPolicy], session: WorkerSession, claims: list[Claim]) -> None:
    conn = session.conn
    now = load_database_time(conn)
    policies_by_id = policy_type.load(conn, [claim.subject_id for claim in claims], now)
    pipeline_status = get_pipeline_status(conn, now)
    builds = []
    for claim in claims:
        if not (policy := policies_by_id.get(claim.subject_id)):
            with session.commit([claim]):
                continue
        is_due = policy.due_at is not None and policy.due_at <= now
        if is_due and _should_wait_for_pipeline(policy, pipeline_status, now):
            _commit_deferral(session, claim, policy, now)
        elif request := policy.create_request(is_due):
            builds.append(_PendingBuild(claim, policy, request))
        else:
            _commit_result(session, claim, policy, None)
    if builds:
        _run_builds(session, DigestBuilder(conn, [build.request for build in builds], now), builds)


def _should_wait_for_pipeline(policy: DigestPolicy, pipeline_status: PipelineStatus, now: datetime) -> bool:
    """Returns whether to defer a due digest until the upstream tiers catch up, as after downtime."""
    if not pipeline_status.is_busy or pipeline_status.is_paused:
        return False
    if policy.deferred_since:
        return now - policy.deferred_since < MAX_DEFERRAL_DURATION
    return pipeline_status.is_lagging or now - (policy.due_at or now) > PIPELINE_LAG_THRESHOLD


def _run_builds(session: WorkerSession, builder: DigestBuilder, builds: list[_PendingBuild]) -> None:
    """Builds and commits each digest separately.

    Locking a single job row cannot deadlock with an analysis that enqueues many digest jobs.
    """
    # Release the rest of the batch before the task time limit, at which its jobs would be retried one by one.
    claimed_at = min(session.active_claims[build.claim] for build in builds)
    deadline = claimed_at + QueueSettings.load().task_seconds * 2 / 3
    for index, (claim, policy, request) in enumerate(builds):
        if session.should_stop() or (index and time.monotonic() > deadline):
            session.release([build.claim for build in builds[index:]])
            return
        try:
            _commit_result(session, claim, policy, BuildResult(request, *builder.build(request)))
        except psycopg.OperationalError:
            raise
        except Exception as error:  # the session's retry would reload the candidates for every other claim
            session.fail(claim, error)


def _commit_deferral(session: WorkerSession, claim: Claim, policy: DigestPolicy, now: datetime) -> None:
    with session.conn.transaction():
        policy.lock()
        with session.commit([claim]) as owned_claims:
            if owned_claims:
                policy.set_deferred_since(policy.deferred_since or now)
                _enqueue_successor(session, claim, now + DEFERRAL_RETRY_INTERVAL)


def _commit_result(session: WorkerSession, claim: Claim, policy: DigestPolicy, result: BuildResult | None) -> None:
    with session.conn.transaction():
        policy.lock()
        with session.commit([claim], include_stale=bool(result) and policy.accepts_stale_result) as owned_claims:
            if not owned_claims:
                return
            if policy.deferred_since:
                policy.set_deferred_since(None)
            if result:
                result = replace(result, digest=replace(result.digest, id=policy.store(result)))
            policy.deliver(result)
            if next_run_at := policy.reschedule(result):
                _enqueue_successor(session, claim, next_run_at)


def _enqueue_successor(session: WorkerSession, claim: Claim, not_before: datetime) -> None:
    job_type = JobType(claim.job_type)
    enqueue_jobs(session.conn, job_type, [claim.subject_id], not_before=not_before, has_input_changed=False)


# Two job types, because one's subject is a user and the other's is a briefing.
DIGEST_JOB_HANDLER = JobHandler(JobType.DIGEST, TODAY_BATCH_SIZE, partial(run_digest_jobs, TodayPolicy))
BRIEFING_JOB_HANDLER = JobHandler(JobType.BRIEFING, BRIEFING_BATCH_SIZE, partial(run_digest_jobs, BriefingPolicy))
