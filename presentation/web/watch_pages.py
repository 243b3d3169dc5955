"""Pages for a watch: its matches, settings and alerts."""

import csv
import io
from collections import Counter
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Response

from db.errors import DaybriefError
from presentation.i18n.formatting import join_with_conjunction
from presentation.services.briefings.watch_history import WatchResults, load_watch_results, preview_watch
from presentation.services.briefings.watches import (
    Watch,
    WatchChanges,
    add_watches,
    change_watch,
    get_watch,
    list_alert_deliveries,
    list_watch_folder_options,
    remove_watch,
    send_test_webhook,
)
from presentation.services.briefings.webhook_validation import WEBHOOK_FORMATS
from presentation.web.access_control import ReaderContext
from presentation.web.forms import (
    FormBool,
    FormText,
    FormTextList,
    build_download_response,
    parse_phrase_list,
    show_errors_on,
)
from presentation.web.request_context import RequestContext

HISTORY_DAYS = 30
PREVIEW_DAYS = 7
MAX_DISPLAYED_MENTIONS = 20
MAX_DISPLAYED_OUTLETS = 12
MAX_DISPLAYED_DELIVERIES = 5

router = APIRouter(prefix="/watches")


def _compute_period_start(context: RequestContext, day_count: int) -> datetime:
    first_day = context.now.astimezone(context.zone).date() - timedelta(days=day_count - 1)
    return datetime.combine(first_day, time(), context.zone)


def _render_watch_form(context: RequestContext, watch_id: int | None, preview: WatchResults | None = None) -> Response:
    watch = get_watch(context.conn, context.user, watch_id) if watch_id else Watch()
    return context.render(
        "watches/form.html",
        watch=watch,
        folders=list_watch_folder_options(context.conn, context.user, watch),
        webhook_formats=WEBHOOK_FORMATS,
        preview=preview,
    )


@router.get("/edit")
def show_watch_form(context: ReaderContext, watch_id: int | None = None) -> Response:
    return _render_watch_form(context, watch_id)


@router.post("/edit")
@show_errors_on(show_watch_form)
def handle_save_watch(
    context: ReaderContext,
    folders: FormTextList,
    watch_id: Annotated[int | None, Form()] = None,
    name: FormText = "",
    aliases: FormText = "",
    requires: FormText = "",
    exclusions: FormText = "",
    match_case: FormBool = False,
    not_in_today: FormBool = False,
    alert_by_mail: FormBool = False,
    webhook: FormText = "",
    webhook_format: FormText = "",
    drop_webhook: FormBool = False,
    trial: FormBool = False,
) -> Response:
    """Saves a watch or, if `trial` is set, previews its matches of the last `PREVIEW_DAYS` days."""
    conn, user = context.conn, context.user
    changed_texts = context.select_changed_fields(name=name, aliases=aliases, requires=requires, exclusions=exclusions)
    phrase_lists = {field: parse_phrase_list(text) for field, text in changed_texts.items()}
    first_name, *extra_names = phrase_lists.get("name") or [""]  # "Broadcom, Qualcomm" adds two watches
    if extra_names and watch_id:
        raise DaybriefError("A watch has one name. Put a name that holds a comma in quotes, and others under aliases.")
    changes = WatchChanges(
        name=first_name if "name" in phrase_lists else None,
        aliases=phrase_lists.get("aliases"),
        requires=phrase_lists.get("requires"),
        exclusions=phrase_lists.get("exclusions"),
        in_today=not not_in_today if context.select_changed_fields(not_in_today=not_in_today) else None,
        **context.select_changed_fields(folders=folders, match_case=match_case, alert_by_mail=alert_by_mail),
    )
    if trial:
        since = _compute_period_start(context, PREVIEW_DAYS)
        preview = preview_watch(
            conn, user, watch_id, changes, since, extra_names=extra_names, mention_limit=MAX_DISPLAYED_MENTIONS
        )
        context.should_keep_input = True
        return _render_watch_form(context, watch_id, preview)
    webhook_url = "" if drop_webhook else webhook.strip() or None
    changes = replace(changes, webhook_url=webhook_url, webhook_format=webhook_format)
    if watch_id:
        saved_watches = [change_watch(conn, user, watch_id, changes)]
    else:
        saved_watches = add_watches(conn, user, [first_name, *extra_names], changes)
    redirect_path = "/settings/interests#watches" if saved_watches[1:] else f"/watches/{saved_watches[0].id}"
    return context.redirect(
        redirect_path, f"Watching {join_with_conjunction([f'“{watch.name}”' for watch in saved_watches], 'and')}."
    )


@router.get("/{watch_id}")
def show_watch(context: ReaderContext, watch_id: int) -> Response:
    since = _compute_period_start(context, HISTORY_DAYS)
    results = load_watch_results(
        context.conn, context.user, watch_id, since, mention_limit=MAX_DISPLAYED_MENTIONS, is_newest_first=True
    )
    today = context.now.astimezone(context.zone).date()
    counts_by_day = Counter(article.published.astimezone(context.zone).date() for article in results.articles)
    return context.render(
        "watches/watch.html",
        results=results,
        daily_counts=[
            (day, counts_by_day[day])
            for day in (today - timedelta(days=days_ago) for days_ago in reversed(range(HISTORY_DAYS)))
        ],
        outlet_counts=Counter(article.outlet for article in results.articles).most_common(MAX_DISPLAYED_OUTLETS),
        deliveries=list_alert_deliveries(context.conn, context.user, watch_id, MAX_DISPLAYED_DELIVERIES),
    )


@router.get("/{watch_id}/mentions.csv")
def export_mentions_csv(context: ReaderContext, watch_id: int) -> Response:
    since = _compute_period_start(context, HISTORY_DAYS)
    results = load_watch_results(context.conn, context.user, watch_id, since, is_newest_first=True)
    writer = csv.writer(buffer := io.StringIO())
    writer.writerow(["published", "outlet", "title", "sentence", "url"])
    for mention in reversed(results.mentions):
        article = mention.article
        cells = article.outlet, article.title, mention.sentence, article.url or ""
        writer.writerow(
            [f"{article.published.astimezone(context.zone):%Y-%m-%d %H:%M}", *map(_escape_csv_formula, cells)]
        )
    return build_download_response(
        buffer.getvalue().encode("utf-8-sig"), f"mentions-{context.now:%Y-%m-%d}.csv", "text/csv"
    )


def _escape_csv_formula(cell: str) -> str:
    """Prefixes `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@router.post("/{watch_id}/test")
@show_errors_on(show_watch)
def handle_test_webhook(context: ReaderContext, watch_id: int) -> Response:
    send_test_webhook(context.conn, context.user, watch_id)
    return context.redirect(f"/watches/{watch_id}#alerts", "A test is on its way.")


@router.post("/{watch_id}/remove")
def handle_remove_watch(context: ReaderContext, watch_id: int) -> Response:
    remove_watch(context.conn, context.user, watch_id)
    return context.redirect("/settings/interests#watches", "Watch removed.")
