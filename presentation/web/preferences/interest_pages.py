"""Interest settings: a reader's follows, mutes, watches and learned profile."""

from fastapi import APIRouter, Response

from presentation.services.briefings.watches import list_own_watches
from presentation.services.reading.interests import get_interests
from presentation.services.reading.learned_profile import get_profile_summary, remove_profile_signals, reset_profile
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormText

INTERESTS_PATH = "/settings/interests"
MAX_DISPLAYED_TERMS = 14

router = APIRouter()


@router.get("/settings")
def show_settings(context: ReaderContext) -> Response:
    return context.redirect(INTERESTS_PATH)


@router.get(INTERESTS_PATH)
def show_interests(context: ReaderContext) -> Response:
    conn, user = context.conn, context.user
    return context.render(
        "preferences/interests.html",
        categories=list(context.category_display_names),
        interests=get_interests(conn, user),
        watches=list_own_watches(conn, user),
        profile_summary=get_profile_summary(conn, user, context.now, MAX_DISPLAYED_TERMS),
    )


@router.post("/settings/profile/forget")
def handle_delete_signals(context: ReaderContext, stem: FormText = "", category: FormText = "") -> Response:
    remove_profile_signals(context.conn, context.user, stem=stem, category=category)
    return context.redirect(f"{INTERESTS_PATH}#learned", "Forgotten, along with all else that those articles taught.")


@router.post("/settings/profile/reset")
def handle_reset_profile(context: ReaderContext) -> Response:
    reset_profile(context.conn, context.user)
    return context.redirect(
        f"{INTERESTS_PATH}#learned", "Daybrief has forgotten what it learned. Your stars and choices stay."
    )
