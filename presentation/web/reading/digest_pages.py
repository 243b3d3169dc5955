"""The front page, and earlier digests."""

from datetime import date

from fastapi import APIRouter, Response

from presentation.formats.digest_view import DigestView
from presentation.services.digests.archive import ReceivedDigest, get_digest_calendar, resolve_digest
from presentation.services.digests.reader_state import DigestReaderState, load_digest_reader_state
from presentation.services.digests.today import Today, open_today
from presentation.services.reading.preferences import PreferenceChanges, request_digest_rebuild, update_preferences
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormBool, FormText
from presentation.web.reading.picture_serving import MIN_BANNER_WIDTH, MIN_THUMBNAIL_WIDTH
from presentation.web.redirects import sanitize_redirect_path
from presentation.web.request_context import RequestContext

DELAY_MESSAGES = {
    "paused": "Part of Daybrief is paused, so this page may not change until it is resumed.",
    "unhealthy": "Part of Daybrief is not working just now, so this page may not change.",
}

router = APIRouter()


@router.get("/")
def show_today(context: ReaderContext) -> Response:
    today = open_today(context.conn, context.user, context.now)
    if today.digest:
        return render_digest_page(context, today.digest, today=today)
    return context.render("reading/first_digest.html", today=today, delay_message=_get_delay_message(today))


@router.post("/digests/remake")
def handle_rebuild_digest(context: ReaderContext) -> Response:
    request_digest_rebuild(context.conn, context.user)
    return context.redirect("/")


@router.post("/digests/headlines")
def handle_set_headlines_only(context: ReaderContext, only: FormBool = False, back: FormText = "/") -> Response:
    update_preferences(context.conn, context.user, PreferenceChanges(headlines_only=only))
    return context.redirect(sanitize_redirect_path(back))


@router.get("/digests")
def show_digest_calendar(context: ReaderContext, before: date | None = None) -> Response:
    return context.render("reading/calendar.html", calendar=get_digest_calendar(context.conn, context.user, before))


@router.get("/digests/{digest_id}")
def show_digest(context: ReaderContext, digest_id: int, muted: bool = False) -> Response:
    """Shows a digest. With `muted`, includes the watch matches that mutes hide."""
    target = resolve_digest(context.conn, context.user, digest_id)
    if isinstance(target, ReceivedDigest):
        return context.redirect(f"/shared/{target.recipient_secret}/digests/{digest_id}")
    briefing_path = f"/briefings/{target.briefing_id}" if target.briefing_id else ""
    return render_digest_page(context, target.digest, briefing_path=briefing_path, should_show_muted=muted)


def render_digest_page(
    context: RequestContext,
    digest: DigestView,
    *,
    today: Today | None = None,
    briefing_path: str = "",
    preview_notice: str = "",
    should_show_muted: bool = False,
) -> Response:
    """Renders `digest`, as the front page if `today` is given.

    A briefing's digest needs `briefing_path` for its back link. Without a user, headlines link to the publishers.
    """
    reader_state = (
        load_digest_reader_state(context.conn, context.user, digest, context.now, MIN_THUMBNAIL_WIDTH)
        if context.signed_in_user
        else DigestReaderState()
    )
    return context.render(
        "reading/digest.html",
        digest=digest,
        reader_state=reader_state,
        today=today,
        delay_message=_get_delay_message(today),
        briefing_path=briefing_path,
        preview_notice=preview_notice,
        should_show_muted=should_show_muted,
        min_banner_width=MIN_BANNER_WIDTH,
    )


def _get_delay_message(today: Today | None) -> str:
    return DELAY_MESSAGES[today.pipeline_problem] if today and today.pipeline_problem else ""
