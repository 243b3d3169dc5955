"""The Latest, Starred and Search pages."""

from datetime import date, datetime, time, timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Response
from pydantic import AwareDatetime, BaseModel, Field, model_validator

from db.errors import DaybriefError
from presentation.i18n.formatting import format_heading, pluralize
from presentation.i18n.languages import LANGUAGE_NAMES
from presentation.services.feeds.feed_queries import list_folder_paths
from presentation.services.reading.article_lists import (
    ArticleFilter,
    find_next_unread_id,
    list_articles_grouped_by_story,
    list_latest_articles,
    list_starred_articles,
    mark_list_read,
    undo_mark_list_read,
)
from presentation.services.reading.feed_options import (
    get_feed_option,
    is_imported_stars_source,
    list_visible_feed_options,
)
from presentation.services.reading.folder_menu import get_folder_menu
from presentation.services.reading.search import search_articles
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormText
from presentation.web.rendering import build_url, format_feed_label
from presentation.web.request_context import RequestContext

router = APIRouter()

BoundedDate = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2999, 12, 31))]


class ArticleListParams(BaseModel):
    """The query parameters of an article list."""

    q: str = ""
    category: str | None = None
    feed: int | None = None
    folder: str | None = None
    language: str | None = None
    unread: bool = False
    starred: bool = False
    since: BoundedDate | None = None
    until: BoundedDate | None = None
    oldest: bool = False  # sort oldest first
    fold: bool = False  # collapse each story's articles into one row
    after: str | None = None
    menu: bool = False  # render the search filters, which list every feed and so are omitted by default

    @model_validator(mode="before")
    @classmethod
    def drop_blank_values(cls, raw_params: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in raw_params.items() if value != ""}

    def build_url(self, path: str, **changes: object) -> str:
        """Returns the URL of this list's first page at `path`, with `changes` applied to the parameters."""
        return build_url(path, **vars(self) | {"after": None, "menu": False} | changes)

    def to_filter(self, context: RequestContext) -> ArticleFilter:
        return ArticleFilter(
            category=self.category,
            feed_id=self.feed,
            folder=self.folder,
            oldest_first=self.oldest,
            language=self.language,
            unread=self.unread,
            starred=self.starred,
            since=datetime.combine(self.since, time(), context.zone) if self.since else None,
            until=datetime.combine(self.until + timedelta(days=1), time(), context.zone) if self.until else None,
        )


async def _parse_list_params(params: Annotated[ArticleListParams, Query()]) -> ArticleListParams:
    return params


ListParamsDependency = Annotated[ArticleListParams, Depends(_parse_list_params)]


@router.get("/latest")
def show_latest(context: ReaderContext, params: ListParamsDependency) -> Response:
    conn, user = context.conn, context.user
    if params.feed and is_imported_stars_source(conn, user, params.feed):
        return context.redirect("/starred")
    feed = get_feed_option(conn, user, params.feed) if params.feed else None
    return context.render(
        "reading/latest.html",
        page=(list_articles_grouped_by_story if params.fold else list_latest_articles)(
            conn, user, params.to_filter(context), after=params.after
        ),
        params=params,
        menu=get_folder_menu(conn, user, feed.folder if feed else params.folder or ""),
        feed=feed,
        categories=list(context.category_display_names),
    )


@router.get("/articles/{article_id}/next")
def show_next_unread(context: ReaderContext, article_id: int, params: ListParamsDependency) -> Response:
    if next_article_id := find_next_unread_id(
        context.conn, context.user, params.to_filter(context), article_id, params.fold
    ):
        return context.redirect(params.build_url(f"/articles/{next_article_id}"))
    return context.redirect(params.build_url("/latest"), "Nothing else is unread here.")


@router.post("/latest/read")
def handle_mark_all_read(
    context: ReaderContext, params: ListParamsDependency, shown_at: Annotated[AwareDatetime, Form()]
) -> Response:
    marked_count = mark_list_read(
        context.conn, context.user, params.to_filter(context), shown_at=shown_at, now=context.now
    )
    undo_url = build_url("/latest/unread", marked_at=context.now.isoformat()) if marked_count else ""
    return context.redirect(
        params.build_url("/latest"), f"Marked {pluralize(marked_count, 'article')} as read.", undo_url=undo_url
    )


@router.post("/latest/unread")
def handle_undo_mark_all_read(context: ReaderContext, marked_at: AwareDatetime, back: FormText = "/latest") -> Response:
    unmarked_count = undo_mark_list_read(context.conn, context.user, marked_at)
    return context.respond_to_action(back, f"Marked {pluralize(unmarked_count, 'article')} as unread.")


@router.get("/starred")
def show_starred(context: ReaderContext, after: str | None = None) -> Response:
    page = list_starred_articles(context.conn, context.user, after=after)
    return context.render("reading/starred.html", page=page)


@router.get("/search")
def show_search(context: ReaderContext, params: ListParamsDependency) -> Response:
    conn, user = context.conn, context.user
    page = None
    try:
        if params.q.strip():
            article_filter = params.to_filter(context)
            page = search_articles(conn, user, params.q, article_filter, after=params.after)
    except DaybriefError as error:
        context.error = str(error)
    has_filters = bool(params.build_url("", q=""))
    should_show_filters = has_filters or params.menu or not page
    return context.render(
        "reading/search.html",
        status=400 if context.error else 200,
        page=page,
        params=params,
        has_filters=has_filters,
        filter_options=_build_filter_options(context) if should_show_filters else None,
    )


def _build_filter_options(context: RequestContext) -> dict[str, list[tuple[object, str]]]:
    feeds = list_visible_feed_options(context.conn, context.user)
    return {
        "category": [
            ("", "Any"),
            *((name, format_heading(display_name)) for name, display_name in context.category_display_names.items()),
        ],
        "feed": [("", "All that you follow"), *((feed.id, format_feed_label(feed)) for feed in feeds)],
        "folder": [("", "Any"), *((folder, folder) for folder in list_folder_paths(context.conn, context.user))],
        "language": [("", "Any"), *sorted(LANGUAGE_NAMES.items(), key=lambda language: language[1])],
    }
