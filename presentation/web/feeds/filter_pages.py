"""Pages to list, preview, add and remove a reader's filters."""

from dataclasses import dataclass
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, Response

from db.errors import DaybriefError
from db.item_kinds import ItemKind
from presentation.http.errors import require_found
from presentation.services.feeds.feed_queries import list_folder_paths
from presentation.services.reading.feed_options import list_visible_feed_options
from presentation.services.reading.item_filters import (
    FilterAction,
    FilterField,
    ItemFilter,
    add_filter,
    list_filters,
    preview_filter,
    remove_filter,
)
from presentation.web.access_control import ReaderContext
from presentation.web.forms import parse_phrase_list

router = APIRouter(prefix="/feeds/filters")


@dataclass(frozen=True)
class FilterForm:
    feed: int | None = None
    folder: str = ""
    action: FilterAction = "drop"
    field: FilterField = "title"
    words: str = ""

    def to_filter(self) -> ItemFilter:
        folder = None if self.feed else self.folder or None
        return ItemFilter(self.action, self.field, parse_phrase_list(self.words), self.feed, folder)


FilterFormDependency = Annotated[FilterForm, Depends()]


@router.get("")
def show_filters(context: ReaderContext, form: FilterFormDependency) -> Response:
    item_filter, preview = form.to_filter(), None
    feed_options = list_visible_feed_options(context.conn, context.user)
    feed_names = {option.id: option.name for option in feed_options}
    require_found(not form.feed or form.feed in feed_names)
    try:
        preview = preview_filter(context.conn, context.user, item_filter) if form.words else None
    except DaybriefError as error:
        context.error = str(error)
    return context.render(
        "feeds/filters.html",
        status=400 if context.error else 200,
        saved_filters=list_filters(context.conn, context.user),
        new_filter=item_filter,
        raw_phrases=form.words,
        preview=preview,
        feed_names=feed_names,
        folders=list_folder_paths(context.conn, context.user),
        kinds=get_args(ItemKind),
    )


@router.post("")
def handle_add_filter(context: ReaderContext, form: FilterFormDependency) -> Response:
    is_new = add_filter(context.conn, context.user, form.to_filter())
    return context.redirect("/feeds/filters", "Saved the filter." if is_new else "You had that filter already.")


@router.post("/{filter_id}/remove")
def handle_remove_filter(context: ReaderContext, filter_id: int) -> Response:
    remove_filter(context.conn, context.user, filter_id)
    return context.redirect("/feeds/filters", "Removed the filter. What it hid is back.")
