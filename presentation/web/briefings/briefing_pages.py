"""A reader's briefings: their settings, recipients and past digests."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from presentation.i18n.formatting import pluralize
from presentation.services.briefings.briefing_digests import (
    list_past_digests,
    preview_briefing,
    request_briefing_digest,
)
from presentation.services.briefings.briefing_overviews import (
    load_briefing_list,
    load_briefing_options,
    load_briefing_overview,
)
from presentation.services.briefings.briefings import (
    BriefingChanges,
    LinkType,
    add_briefing,
    change_briefing,
    change_briefing_link,
    remove_briefing,
)
from presentation.services.briefings.recipients import RecipientChanges, change_recipients, remove_recipient
from presentation.services.briefings.webhook_validation import WEBHOOK_FORMATS
from presentation.services.reading.preferences import DIGEST_LENGTH_RANGE, list_time_zones
from presentation.web.access_control import ReaderContext
from presentation.web.forms import (
    FormBool,
    FormInt,
    FormIntList,
    FormText,
    FormTextList,
    parse_phrase_list,
    show_errors_on,
)
from presentation.web.reading.digest_pages import render_digest_page

router = APIRouter(prefix="/briefings")


@router.get("")
def show_briefings(context: ReaderContext) -> Response:
    return context.render("briefings/briefings.html", briefing_list=load_briefing_list(context.conn, context.user))


@router.post("")
@show_errors_on(show_briefings)
def handle_add_briefing(context: ReaderContext, name: FormText = "") -> Response:
    briefing = add_briefing(context.conn, context.user, BriefingChanges(name=name))
    return context.redirect(f"/briefings/{briefing.id}/settings", "Now choose what goes into it, and when.")


@router.get("/{briefing_id}")
def show_briefing(context: ReaderContext, briefing_id: int, before: int | None = None) -> Response:
    return context.render(
        "briefings/briefing.html",
        overview=load_briefing_overview(context.conn, context.user, briefing_id),
        digest_page=list_past_digests(context.conn, context.user, briefing_id, before),
        webhook_formats=WEBHOOK_FORMATS,
        site_url=context.request.app.state.public_url,
    )


@router.get("/{briefing_id}/settings")
def show_briefing_settings(context: ReaderContext, briefing_id: int) -> Response:
    return context.render(
        "briefings/settings.html",
        options=load_briefing_options(context.conn, context.user, briefing_id),
        zones=list_time_zones(),
        length_range=DIGEST_LENGTH_RANGE,
    )


@router.post("/{briefing_id}/settings")
@show_errors_on(show_briefing_settings)
def handle_save_briefing(
    context: ReaderContext,
    briefing_id: int,
    folders: FormTextList,
    feeds: FormIntList,
    categories: FormTextList,
    languages: FormTextList,
    watches: FormIntList,
    weekdays: FormIntList,
    hours: FormIntList,
    name: FormText = "",
    topics: FormText = "",
    length: FormInt = 0,
    zone: FormText = "",
    top_stories: FormBool = False,
    reviewed: FormBool = False,
    review_minutes: FormInt = 0,
) -> Response:
    changed_fields = context.select_changed_fields(
        name=name,
        folders=folders,
        feeds=feeds,
        categories=categories,
        languages=languages,
        topics=topics,
        watches=watches,
        length=length,
        top_stories=top_stories,
        weekdays=weekdays,
        hours=hours,
        zone=zone,
        reviewed=reviewed,
        review_minutes=review_minutes,
    )
    if "topics" in changed_fields:
        changed_fields["topics"] = parse_phrase_list(topics)
    change_briefing(context.conn, context.user, briefing_id, BriefingChanges(**changed_fields))
    return context.redirect(f"/briefings/{briefing_id}", "Saved.")


@router.get("/{briefing_id}/preview")
def show_briefing_preview(context: ReaderContext, briefing_id: int) -> Response:
    digest = preview_briefing(context.conn, context.user, briefing_id, context.now)
    preview_notice = "A preview of the next digest, as it would be now. Nothing has been stored or sent."
    return render_digest_page(context, digest, briefing_path=f"/briefings/{briefing_id}", preview_notice=preview_notice)


@router.post("/{briefing_id}/make")
@show_errors_on(show_briefing)
def handle_request_briefing_digest(context: ReaderContext, briefing_id: int) -> Response:
    request_briefing_digest(context.conn, context.user, briefing_id)
    return context.redirect(f"/briefings/{briefing_id}")


@router.post("/{briefing_id}/recipients")
@show_errors_on(show_briefing)
def handle_add_recipients(context: ReaderContext, briefing_id: int, addresses: FormText = "") -> Response:
    result = change_recipients(context.conn, context.user, briefing_id, RecipientChanges(added_email_lists=[addresses]))
    messages = [f"Added {pluralize(len(result.new_emails), 'recipient')}."]
    messages += [f"{len(result.existing_emails)} had it already."] if result.existing_emails else []
    messages += (
        [f"Only they can undo having left: {', '.join(result.unsubscribed_emails)}."]
        if result.unsubscribed_emails
        else []
    )
    return context.redirect(f"/briefings/{briefing_id}#recipients", " ".join(messages))


@router.post("/{briefing_id}/webhooks")
@show_errors_on(show_briefing)
def handle_add_webhook(
    context: ReaderContext, briefing_id: int, webhook: FormText = "", webhook_format: FormText = ""
) -> Response:
    changes = RecipientChanges(added_webhook_urls=[webhook], webhook_format=webhook_format)
    change_recipients(context.conn, context.user, briefing_id, changes)
    return context.redirect(f"/briefings/{briefing_id}#recipients", "Added the webhook.")


@router.post("/{briefing_id}/recipients/{recipient_id}/remove")
def handle_remove_recipient(context: ReaderContext, briefing_id: int, recipient_id: int) -> Response:
    remove_recipient(context.conn, context.user, briefing_id, recipient_id)
    return context.redirect(f"/briefings/{briefing_id}#recipients", "Removed.")


@router.post("/{briefing_id}/link")
@show_errors_on(show_briefing)
def handle_set_briefing_link(
    context: ReaderContext,
    briefing_id: int,
    which: Annotated[LinkType, Form()] = "atom",
    on: FormBool = False,
) -> Response:
    change_briefing_link(context.conn, context.user, briefing_id, which, on)
    return context.redirect(f"/briefings/{briefing_id}#{which}", "It has a new address." if on else "It is turned off.")


@router.post("/{briefing_id}/remove")
def handle_remove_briefing(context: ReaderContext, briefing_id: int) -> Response:
    briefing = remove_briefing(context.conn, context.user, briefing_id)
    return context.redirect("/briefings", f"Removed {briefing.name}.")
