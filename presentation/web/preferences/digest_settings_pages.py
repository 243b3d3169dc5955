"""Digest settings: schedule, length and languages."""

from fastapi import APIRouter, Response

from presentation.services.reading.preferences import (
    DIGEST_LENGTH_RANGE,
    SUMMARY_LENGTH_RANGE,
    PreferenceChanges,
    get_next_digest_message,
    get_preferences,
    list_language_options,
    list_time_zones,
    update_preferences,
)
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormBool, FormInt, FormText, FormTextList, show_errors_on

DIGEST_SETTINGS_PATH = "/settings/digest"

router = APIRouter()


@router.get(DIGEST_SETTINGS_PATH)
def show_digest_settings(context: ReaderContext) -> Response:
    return context.render(
        "preferences/digest.html",
        preferences=get_preferences(context.conn, context.user),
        next_digest_message=get_next_digest_message(context.conn, context.user, context.now),
        zones=list_time_zones(),
        length_range=DIGEST_LENGTH_RANGE,
        summary_length_range=SUMMARY_LENGTH_RANGE,
        languages=list_language_options(context.conn, context.user),
    )


@router.post(DIGEST_SETTINGS_PATH)
@show_errors_on(show_digest_settings)
def handle_save_digest_settings(
    context: ReaderContext,
    hour: FormInt,
    zone: FormText,
    length: FormInt,
    summary_length: FormInt,
    languages: FormTextList,
    top_stories: FormBool = False,
) -> Response:
    changes = context.select_changed_fields(
        hour=hour, zone=zone, length=length, summary_length=summary_length, top_stories=top_stories, languages=languages
    )
    update_preferences(context.conn, context.user, PreferenceChanges(**changes))
    return context.redirect(
        DIGEST_SETTINGS_PATH, f"Saved. {get_next_digest_message(context.conn, context.user, context.now)}"
    )
