"""Adding and exporting feeds, and each feed's page."""

from datetime import datetime

from fastapi import APIRouter, Response, UploadFile
from pydantic import AwareDatetime

from db.errors import DaybriefError
from presentation.services.feeds.feed_changes import FeedChanges, change_feed, refresh_feeds, set_feeds_paused
from presentation.services.feeds.feed_export import export_opml, list_exported_feeds
from presentation.services.feeds.feed_queries import (
    count_articles,
    get_feed,
    get_managed_feeds,
    list_feeds,
    list_folder_paths,
)
from presentation.services.feeds.feed_removal import remove_feeds
from presentation.services.feeds.own_feed_limits import get_own_feed_quota
from presentation.services.feeds.starters import load_starter_sets
from presentation.services.feeds.subscriptions import SubscriptionChanges, change_subscriptions
from presentation.web.access_control import ReaderContext
from presentation.web.feed_audience import describe_audience
from presentation.web.feeds.bulk_add import MAX_OPML_UPLOAD_BYTES, add_submitted_feeds
from presentation.web.forms import FormBool, FormText, FormTextList, build_download_response, show_errors_on
from presentation.web.rendering import build_url

MAX_COUNTED_ARTICLES = 1000  # for the count on the removal page

router = APIRouter(prefix="/feeds")


@router.get("/add")
def show_add_feeds_form(context: ReaderContext, since: AwareDatetime | None = None) -> Response:
    """Shows the form, and the live poll results of the feeds that the user has added from `since` on."""
    since = since or getattr(context.request.state, "first_added_at", None)  # set if a POST partly failed
    feeds = list_feeds(context.conn, context.user) if since else []
    return context.render(
        "feeds/add.html",
        refresh_url=_build_added_feeds_url(since),
        added_feeds=[feed for feed in feeds if since and feed.added_at and feed.added_at >= since],
        starter_sets=load_starter_sets(),
        folders=list_folder_paths(context.conn, context.user),
        categories=list(context.category_display_names),
        quota=get_own_feed_quota(context.conn, context.user),
    )


def _build_added_feeds_url(since: datetime | None) -> str:
    return build_url("/feeds/add", since=since and since.isoformat())


@router.post("/add", max_body_size=MAX_OPML_UPLOAD_BYTES)
@show_errors_on(show_add_feeds_form)
def handle_add_feeds(
    context: ReaderContext,
    starters: FormTextList,
    addresses: FormText = "",
    file: UploadFile | None = None,
    folder: FormText = "",
    category: FormText = "",
    visibility: FormText = "",
) -> Response:
    report = add_submitted_feeds(
        context, starters, addresses, file, folder=folder, category=category, visibility=visibility
    )
    if report.is_empty:
        raise DaybriefError("Choose a starter set, type an address or pick an OPML file.")
    first_added_at = min((feed.added_at for feed in report.added_feeds if feed.added_at), default=None)
    context.request.state.first_added_at = first_added_at
    report.raise_for_errors(context)
    return context.redirect(_build_added_feeds_url(first_added_at), str(report))


@router.get("/opml")
def show_feed_export(context: ReaderContext) -> Response:
    return context.render("feeds/export.html", feeds=list_exported_feeds(context.conn, context.user))


@router.get("/export")
def export_feeds_opml(context: ReaderContext) -> Response:
    return build_download_response(export_opml(context.conn, context.user), "daybrief.opml", "text/x-opml")


@router.get("/{feed_id}")
def show_feed(context: ReaderContext, feed_id: int) -> Response:
    return context.render(
        "feeds/feed.html",
        feed=get_feed(context.conn, context.user, feed_id),
        folders=list_folder_paths(context.conn, context.user),
        categories=list(context.category_display_names),
    )


@router.post("/{feed_id}/subscription")
@show_errors_on(show_feed)
def handle_edit_subscription(
    context: ReaderContext, feed_id: int, own_title: FormText = "", own_folder: FormText = ""
) -> Response:
    changed_fields = context.select_changed_fields(own_title=own_title, own_folder=own_folder)
    changes = SubscriptionChanges(title=changed_fields.get("own_title"), folder=changed_fields.get("own_folder"))
    change_subscriptions(context.conn, context.user, [feed_id], changes)
    return context.redirect(f"/feeds/{feed_id}", "Saved for you.")


@router.post("/{feed_id}/subscription/reset")
def handle_reset_subscription(context: ReaderContext, feed_id: int) -> Response:
    change_subscriptions(context.conn, context.user, [feed_id], SubscriptionChanges(title="", use_default_folder=True))
    return context.redirect(f"/feeds/{feed_id}", "It has its default name and folder again.")


@router.post("/{feed_id}")
@show_errors_on(show_feed)
def handle_edit_feed(
    context: ReaderContext,
    feed_id: int,
    title: FormText = "",
    folder: FormText = "",
    category: FormText = "",
    visibility: FormText = "",
    selector: FormText = "",
    poll_minutes: FormText = "",
    url: FormText = "",
    feed_text_only: FormBool = False,
    address_public: FormBool = False,
) -> Response:
    changed_fields = context.select_changed_fields(
        title=title,
        folder=folder,
        category=category,
        visibility=visibility,
        selector=selector,
        poll_minutes=poll_minutes,
        url=url.strip(),
        feed_text_only=feed_text_only,
        address_public=address_public,
    )
    # The form omits the fields that the user may not change. Only for a checkbox does absence mean a value.
    changes = {
        name: value
        for name, value in changed_fields.items()
        if name in context.form or (value is False and name in context.initial_form_values)
    }
    feed = change_feed(context.conn, context.user, feed_id, FeedChanges(**changes))
    return context.redirect(f"/feeds/{feed.id}", f"Saved for {describe_audience(feed)}.")


@router.post("/{feed_id}/pause")
def handle_pause_feed(context: ReaderContext, feed_id: int) -> Response:
    feed = get_feed(context.conn, context.user, feed_id)
    set_feeds_paused(context.conn, context.user, [feed_id], True)
    return context.redirect(f"/feeds/{feed_id}", f"Paused for {describe_audience(feed)}. Its articles stay.")


@router.post("/{feed_id}/resume")
def handle_resume_feed(context: ReaderContext, feed_id: int) -> Response:
    set_feeds_paused(context.conn, context.user, [feed_id], False)
    return context.redirect(f"/feeds/{feed_id}")


@router.post("/{feed_id}/refresh")
def handle_refresh_feed(context: ReaderContext, feed_id: int) -> Response:
    return context.redirect(f"/feeds/{feed_id}", refresh_feeds(context.conn, context.user, [feed_id]))


@router.get("/{feed_id}/remove")
def show_remove_feed_form(context: ReaderContext, feed_id: int) -> Response:
    [feed] = get_managed_feeds(context.conn, context.user, [feed_id])
    article_count = count_articles(context.conn, context.user, feed_id, MAX_COUNTED_ARTICLES + 1)
    return context.render(
        "feeds/remove.html",
        feed=feed,
        article_count=min(article_count, MAX_COUNTED_ARTICLES),
        is_count_capped=article_count > MAX_COUNTED_ARTICLES,
    )


@router.post("/{feed_id}/remove")
def handle_remove_feed(context: ReaderContext, feed_id: int) -> Response:
    feed = get_feed(context.conn, context.user, feed_id)
    remove_feeds(context.conn, context.user, [feed_id])
    return context.redirect("/feeds", f"Removed {feed.name} for {describe_audience(feed)}.")
