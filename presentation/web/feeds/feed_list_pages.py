"""The feed list, with search, a health filter, pagination and bulk actions."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Query, Response

from db.errors import DaybriefError
from presentation.i18n.feed_health import get_feed_state
from presentation.i18n.formatting import pluralize
from presentation.services.feeds.feed_changes import declare_urls_public, move_feeds, refresh_feeds, set_feeds_paused
from presentation.services.feeds.feed_queries import Feed, FeedChoice, get_managed_feeds, list_feeds, list_folder_paths
from presentation.services.feeds.feed_removal import remove_feeds
from presentation.services.feeds.subscriptions import SubscriptionChanges, change_subscriptions
from presentation.services.reading.interests import change_feed_choices
from presentation.web.access_control import OperatorContext, ReaderContext
from presentation.web.feed_audience import describe_feed_audiences
from presentation.web.forms import FormBool, FormText, show_errors_on
from presentation.web.reading.feedback_pages import build_feed_choices_undo_url
from presentation.web.rendering import build_url
from presentation.web.request_context import RequestContext

FEED_PAGE_SIZE = 200

router = APIRouter(prefix="/feeds")


@dataclass(frozen=True)
class FeedSearch:
    q: str = ""
    health: str = ""
    page: Annotated[int, Query(ge=1, le=10**6)] = 1

    def build_url(self, path: str = "/feeds", page: int = 1) -> str:
        return build_url(path, q=self.q, health=self.health, page=page > 1 and page)

    def filter_feeds(self, visible_feeds: list[Feed]) -> list[Feed]:
        """Returns the feeds in the state `health` whose name, folder or host contains each word of `q`."""
        words = self.q.casefold().split()
        return [
            feed
            for feed in visible_feeds
            if self.health in ("", get_feed_state(feed))
            and all(word in f"{feed.name} {feed.folder} {feed.host}".casefold() for word in words)
        ]


FeedSearchDependency = Annotated[FeedSearch, Depends()]
FormFeedIds = Annotated[list[int], Form(default_factory=list)]


@router.get("")
def show_feeds(context: ReaderContext, search: FeedSearchDependency) -> Response:
    visible_feeds = list_feeds(context.conn, context.user)
    matching_feeds = search.filter_feeds(visible_feeds)
    page_count = max(1, -(-len(matching_feeds) // FEED_PAGE_SIZE))
    page_number = min(search.page, page_count)
    return context.render(
        "feeds/feeds.html",
        feeds=visible_feeds,
        search=search,
        match_count=len(matching_feeds),
        page_feeds=matching_feeds[(page_number - 1) * FEED_PAGE_SIZE : page_number * FEED_PAGE_SIZE],
        page_number=page_number,
        page_count=page_count,
        state_counts=sorted(Counter(map(get_feed_state, visible_feeds)).items()),
        folders=list_folder_paths(context.conn, context.user),
    )


def _resolve_selected_feeds(
    context: RequestContext, search: FeedSearch, selected_ids: list[int], should_select_all: bool
) -> list[Feed]:
    visible_feeds = list_feeds(context.conn, context.user)
    if should_select_all:
        selected_feeds = search.filter_feeds(visible_feeds)
    else:
        selected_feeds = [feed for feed in visible_feeds if feed.id in selected_ids]
    if not selected_feeds:
        raise DaybriefError("Tick the feeds to change.")
    return selected_feeds


@router.post("/choose")
@show_errors_on(show_feeds)
def handle_bulk_feed_choice(
    context: ReaderContext,
    search: FeedSearchDependency,
    choice: FeedChoice,
    ticked: FormFeedIds,
    every: FormBool = False,
) -> Response:
    feed_ids = [feed.id for feed in _resolve_selected_feeds(context, search, ticked, every)]
    previous_choices = change_feed_choices(context.conn, context.user, dict.fromkeys(feed_ids, choice))
    notice = f"Set {pluralize(len(feed_ids), 'feed')} to {choice.capitalize()}."
    return context.redirect(
        search.build_url(page=search.page), notice, undo_url=build_feed_choices_undo_url(previous_choices, choice)
    )


@router.post("/change")
@show_errors_on(show_feeds)
def handle_bulk_feed_action(
    context: ReaderContext,
    search: FeedSearchDependency,
    action: Literal["pause", "resume", "refresh", "file", "move", "remove"],
    ticked: FormFeedIds,
    every: FormBool = False,
    folder: FormText = "",
    sure: FormBool = False,
) -> Response:
    """Applies `action`. "file" sets the user's own folder, and "move" sets the default one."""
    conn, user = context.conn, context.user
    selected_feeds = _resolve_selected_feeds(context, search, ticked, every)
    feed_ids, feeds_text = [feed.id for feed in selected_feeds], describe_feed_audiences(selected_feeds)
    match action:
        case "pause" | "resume":
            set_feeds_paused(conn, user, feed_ids, action == "pause")
            notice = f"{'Paused' if action == 'pause' else 'Resumed'} {feeds_text}."
        case "refresh":
            notice = refresh_feeds(conn, user, feed_ids) or f"Asked to refresh {pluralize(len(feed_ids), 'feed')}."
        case "file":
            change_subscriptions(conn, user, feed_ids, SubscriptionChanges(folder=folder))
            notice = f"Moved {pluralize(len(feed_ids), 'feed')} for you."
        case "move":
            move_feeds(conn, user, feed_ids, folder)
            notice = f"Moved {feeds_text}."
        case "remove" if not sure:
            get_managed_feeds(
                conn, user, [feed.id for feed in selected_feeds if not feed.is_own]
            )  # refuses before asking
            return context.render("feeds/remove_many.html", feeds=selected_feeds, search=search)
        case "remove":
            remove_feeds(conn, user, feed_ids)
            notice = f"Removed {feeds_text}."
    return context.redirect(search.build_url(page=search.page), notice)


@router.post("/public")
@show_errors_on(show_feeds)
def handle_declare_urls_public(context: OperatorContext, search: FeedSearchDependency, chosen: FormFeedIds) -> Response:
    if not chosen:
        raise DaybriefError("Tick the feeds whose addresses hold no secret.")
    declare_urls_public(context.conn, context.user, chosen)
    return context.redirect("/feeds", f"Declared {pluralize(len(chosen), 'address', 'addresses')} public.")
