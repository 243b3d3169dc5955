"""Monitoring endpoints: /livez, /healthz and /metrics."""

import hmac
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import FormData

from db.queue.tiers import Tier
from presentation.http.access_levels import allow_public_access, declare_access
from presentation.http.connection_pool import DatabaseDependency
from presentation.services.accounts.settings import AuthenticationSettings
from presentation.services.actors import COMMAND_LINE, Actor
from presentation.services.operations.overview import (
    SCHEDULER_ROLE,
    InstanceOverview,
    QueueStatus,
    build_instance_overview,
    load_instance_health,
)
from presentation.web.access_control import identify_user
from presentation.web.request_context import RequestContext

router = APIRouter()

# Metric name, without the `daybrief_` prefix, to its help text and the function that reads its value.
TIER_GAUGE_DESCRIPTIONS: dict[str, tuple[str, Callable[[QueueStatus], float | None]]] = {
    "queue_waiting": ("Items that are due", lambda queue: queue.waiting_count),
    "queue_running": ("Items that a worker holds", lambda queue: queue.running_count),
    "queue_retrying": ("Items that failed and are backing off", lambda queue: queue.retrying_count),
    "queue_set_aside": ("Items that failed at every attempt", lambda queue: queue.dead_letter_count),
    "queue_oldest_seconds": ("How long the oldest waiting item has been due", lambda queue: queue.oldest_wait_seconds),
    "queue_per_minute": ("Items finished a minute, over the last five", lambda queue: queue.jobs_per_minute),
    "queue_seconds_per_item": (
        "A worker's time for one item, over the last five minutes",
        lambda queue: queue.seconds_per_job,
    ),
    "queue_paused": ("1 if an admin has paused the tier", lambda queue: queue.paused),
}


@router.get("/livez", dependencies=[Depends(allow_public_access)])
async def show_liveness() -> Response:
    return PlainTextResponse("alive")


@router.get("/healthz", dependencies=[Depends(allow_public_access)])
def show_health(database: DatabaseDependency) -> Response:
    """Reports health. The route is public, so it exposes states but no counts."""
    health = load_instance_health(database.conn)
    report = {"healthy": health.is_healthy, "scheduler": health.is_scheduler_running, "tiers": health.tier_states}
    return JSONResponse(report, 200 if health.is_healthy else 503)


@declare_access("admin")
def authenticate_metrics_request(request: Request, database: DatabaseDependency) -> Actor:
    """Returns the signed-in user, or `COMMAND_LINE` for the token, which is set by whoever runs the instance."""
    token = AuthenticationSettings.load().metrics_token
    authorization = request.headers.get("authorization", "")
    if token and hmac.compare_digest(authorization.encode(), f"Bearer {token.get_secret_value()}".encode()):
        return COMMAND_LINE
    user = identify_user(RequestContext(request, database.conn, FormData()))
    if not user:
        raise HTTPException(401, "Send DAYBRIEF_METRICS_TOKEN as a bearer token.", {"WWW-Authenticate": "Bearer"})
    return user


@router.get("/metrics")
def show_metrics(
    actor: Annotated[Actor, Depends(authenticate_metrics_request)], database: DatabaseDependency
) -> Response:
    return Response(
        generate_latest(MetricsCollector(build_instance_overview(database.conn, actor))), media_type=CONTENT_TYPE_LATEST
    )


class MetricsCollector(Collector):
    def __init__(self, overview: InstanceOverview) -> None:
        self.overview = overview

    def collect(self) -> Iterator[GaugeMetricFamily]:
        snapshot = self.overview.snapshot
        for name, (description, get_value) in TIER_GAUGE_DESCRIPTIONS.items():
            yield _build_tier_gauge(name, description, {queue.tier: get_value(queue) or 0 for queue in snapshot.queues})
        live_process_counts = {str(role): len(snapshot.list_live_processes(role)) for role in (*Tier, SCHEDULER_ROLE)}
        yield _build_tier_gauge("workers", "Parts with a fresh heartbeat", live_process_counts)
        yield _build_tier_gauge(
            "broker_depth", "Tasks that wait in Redis", snapshot.scheduler_report.get("broker") or {}
        )
        yield GaugeMetricFamily("daybrief_healthy", "1 if /healthz answers 200", self.overview.diagnosis.is_healthy)
        yield GaugeMetricFamily("daybrief_mail_failures", "Undelivered mails", len(self.overview.mail_failures))
        yield GaugeMetricFamily("daybrief_database_bytes", "The database's size", self.overview.database_bytes)
        if disk := snapshot.scheduler_report.get("disk"):
            yield GaugeMetricFamily("daybrief_disk_free_bytes", "Room on the database's disk", disk["free"])


def _build_tier_gauge(name: str, description: str, values_by_tier: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"daybrief_{name}", description, labels=["tier"])
    for tier, value in values_by_tier.items():
        gauge.add_metric([tier], value)
    return gauge
