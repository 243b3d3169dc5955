"""First-run setup after account creation: sources, then interests and languages."""

import re

from fastapi import APIRouter, Response, UploadFile

from presentation.i18n.languages import LANGUAGE_NAMES, get_language_name
from presentation.services.accounts.first_run import complete_first_run
from presentation.services.feeds.own_feed_limits import get_own_feed_quota
from presentation.services.feeds.starters import load_starter_sets
from presentation.services.feeds.subscriptions import list_shared_folders, select_shared_folders
from presentation.services.reading.interests import get_interests
from presentation.services.reading.preferences import (
    PreferenceChanges,
    get_preferences,
    list_language_options,
    list_time_zones,
)
from presentation.web.access_control import ReaderContext
from presentation.web.feeds.bulk_add import MAX_OPML_UPLOAD_BYTES, add_submitted_feeds
from presentation.web.forms import FormInt, FormText, FormTextList, parse_phrase_list, show_errors_on

_PRIMARY_LANGUAGE_PATTERN = re.compile(r"(?:^|,)\s*([a-z]+)")  # in an Accept-Language header

router = APIRouter(prefix="/welcome")


@router.get("")
def show_welcome(context: ReaderContext) -> Response:
    return context.redirect("/welcome/sources")


@router.get("/sources")
def show_welcome_sources(context: ReaderContext) -> Response:
    return context.render(
        "welcome/sources.html",
        shared_folders=list_shared_folders(context.conn, context.user),
        starter_sets=load_starter_sets(),
        quota=get_own_feed_quota(context.conn, context.user),
    )


@router.post("/sources", max_body_size=MAX_OPML_UPLOAD_BYTES)
@show_errors_on(show_welcome_sources)
def handle_welcome_sources(
    context: ReaderContext,
    folders: FormTextList,
    starters: FormTextList,
    addresses: FormText = "",
    file: UploadFile | None = None,
    visibility: FormText = "",
) -> Response:
    if "folders" in context.initial_form_values and context.select_changed_fields(folders=folders):
        select_shared_folders(context.conn, context.user, folders)
    report = add_submitted_feeds(context, starters, addresses, file, visibility=visibility)
    report.raise_for_errors(context)
    return context.redirect("/welcome/interests", str(report))


@router.get("/interests")
def show_welcome_interests(context: ReaderContext) -> Response:
    browser_languages = _PRIMARY_LANGUAGE_PATTERN.findall(context.request.headers.get("accept-language", "").lower())
    likely_languages = {
        *list_language_options(context.conn, context.user),
        *(LANGUAGE_NAMES.keys() & browser_languages),
    }
    return context.render(
        "welcome/interests.html",
        categories=list(context.category_display_names),
        interests=get_interests(context.conn, context.user),
        preferences=get_preferences(context.conn, context.user),
        likely_languages=sorted(likely_languages, key=get_language_name),
        other_languages=sorted(LANGUAGE_NAMES.keys() - likely_languages, key=get_language_name),
        zones=list_time_zones(),
    )


@router.post("/interests")
@show_errors_on(show_welcome_interests)
def handle_welcome_interests(
    context: ReaderContext,
    chosen: FormTextList,
    languages: FormTextList,
    hour: FormInt,
    zone: FormText,
    topics: FormText = "",
) -> Response:
    toggled_categories = set(chosen) ^ set(map(str, context.initial_form_values.get("chosen", [])))
    complete_first_run(
        context.conn,
        context.user,
        PreferenceChanges(**context.select_changed_fields(hour=hour, zone=zone, languages=languages)),
        {category: category in chosen for category in toggled_categories},
        parse_phrase_list(topics),
    )
    return context.redirect("/")
