"""The live queue page."""

from datetime import timedelta

from fastapi import APIRouter, Response

from db.queue.tiers import Tier
from presentation.i18n.formatting import format_byte_size, format_duration, pluralize
from presentation.services.operations.overview import (
    DeadLetter,
    build_instance_overview,
    format_time_per_job,
    get_subject_type,
)
from presentation.services.operations.queue_control import (
    discard_failed_jobs,
    load_throughput,
    retry_failed_jobs,
    set_tiers_paused,
)
from presentation.web.access_control import AdminContext

QUEUES_PATH = "/admin/queues"
router = APIRouter(prefix=QUEUES_PATH)

CHART_PERIODS = {"Last hour": (timedelta(minutes=1), 60), "Last day": (timedelta(minutes=30), 48)}
SUBJECT_PATH_TEMPLATES = {"feed": "/feeds/{}", "article": "/articles/{}", "user": "/admin/people"}


def build_subject_url(dead_letter: DeadLetter) -> str | None:
    path_template = SUBJECT_PATH_TEMPLATES.get(get_subject_type(dead_letter) or "")
    return path_template.format(dead_letter.subject_id) if path_template and dead_letter.label is not None else None


@router.get("")
def show_queues(context: AdminContext) -> Response:
    return context.render(
        "operations/queues.html",
        overview=build_instance_overview(context.conn, context.user),
        charts={
            title: load_throughput(context.conn, context.user, *periods) for title, periods in CHART_PERIODS.items()
        },
        is_mail_configured=context.can_mail,
        build_subject_url=build_subject_url,
        format_duration=format_duration,
        format_time_per_job=format_time_per_job,
        format_byte_size=format_byte_size,
    )


@router.post("/{tier}/pause")
def handle_pause_tier(context: AdminContext, tier: Tier) -> Response:
    set_tiers_paused(context.conn, context.user, [tier], True)
    return context.redirect(QUEUES_PATH, f"Paused {tier}. Its work will wait.")


@router.post("/{tier}/resume")
def handle_resume_tier(context: AdminContext, tier: Tier) -> Response:
    set_tiers_paused(context.conn, context.user, [tier], False)
    return context.redirect(QUEUES_PATH, f"Resumed {tier}.")


@router.post("/set-aside/retry")
def handle_retry_all_dead_letters(context: AdminContext) -> Response:
    retried_count = retry_failed_jobs(context.conn, context.user)
    return context.redirect(QUEUES_PATH, f"Queued {pluralize(retried_count, 'item')} again.")


@router.post("/set-aside/{work_id}/retry")
def handle_retry_dead_letter(context: AdminContext, work_id: int) -> Response:
    retried_count = retry_failed_jobs(context.conn, context.user, [work_id])
    return context.redirect(QUEUES_PATH, "Queued it again." if retried_count else "That item was no longer set aside.")


@router.post("/set-aside/{work_id}/discard")
def handle_discard_dead_letter(context: AdminContext, work_id: int) -> Response:
    discarded_count = discard_failed_jobs(context.conn, context.user, [work_id])
    return context.redirect(QUEUES_PATH, "Discarded it." if discarded_count else "That item was no longer set aside.")
