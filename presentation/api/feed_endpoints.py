from dataclasses import fields
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from presentation.api import schemas
from presentation.api.api_context import (
    PathId,
    ReaderApiContext,
    describe_error_response,
)
from presentation.i18n.feed_health import describe_feed_health, get_feed_state
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from presentation.services.feeds.feed_changes import FeedChanges, change_feed, refresh_feeds
from presentation.services.feeds.feed_queries import (
    Feed,
    Visibility,
    get_feed,
    get_source,
    list_sources,
    mask_url_credentials,
)
from presentation.services.feeds.feed_removal import remove_feeds
from presentation.services.reading.interests import change_feed_choice

router = APIRouter(prefix="/feeds", tags=["Feeds"])

FORBIDDEN_RESPONSES: dict[int | str, dict[str, Any]] = {
    403: describe_error_response("That would affect other readers, and the caller is not an operator.")
}


class NewFeed(schemas.RequestModel):
    url: str = Field(
        description="A feed's address, or a site's to find one on.", examples=["https://news.example/feed"]
    )
    title: str = Field("", description="A name in place of the feed's own.")
    folder: str = ""
    category: str | None = Field(None, description="A category for all of its articles.")
    visibility: Visibility | None = Field(
        None,
        description="By default shared for an operator and personal for a reader, or private "
        "if `url` holds a password. A personal `url` that may hold a secret is made private.",
    )


class FeedChange(schemas.RequestModel):
    """What is left out or null stays as it is. An empty title, folder, category or selector clears it."""

    url: str | None = None
    title: str | None = None
    folder: str | None = None
    category: str | None = None
    visibility: Visibility | None = None
    feed_text_only: bool | None = Field(None, description="Keep the feed's text and fetch no pages.")
    selector: str | None = Field(None, description="A CSS selector for the body of its pages.")
    poll_minutes: int | None = Field(None, description="The time between polls. 0 leaves it to Daybrief.")
    paused: bool | None = None
    address_public: bool | None = Field(None, description="Its owner's word that no part of `url` is a secret.")


class Subscription(schemas.RequestModel):
    choice: Literal["follow", "always", "mute"] | None = Field(
        description="`always` carries its posts over until a digest shows them. Null returns to the default."
    )


def _serialize_feed(feed: Feed) -> schemas.Feed:
    return schemas.Feed.model_validate(
        {field.name: getattr(feed, field.name) for field in fields(feed)}
        | {"url": feed.url and mask_url_credentials(feed.url)}
        | {"state": get_feed_state(feed), "health": describe_feed_health(feed)}
    )


@router.get("", name="list_feeds")
def list_feeds_endpoint(context: ReaderApiContext) -> list[schemas.Feed]:
    """Every feed that you may know of, by folder and name."""
    return [_serialize_feed(feed) for feed in list_sources(context.conn, context.user)]


@router.post(
    "",
    status_code=201,
    responses=FORBIDDEN_RESPONSES
    | {200: {"model": schemas.Feed, "description": "You could already see it. A reader now follows it."}},
    name="add_feed",
)
def add_feed_endpoint(context: ReaderApiContext, body: NewFeed, response: Response) -> schemas.Feed:
    """Records a feed; its `health` has the outcome of the first poll a moment later. A reader's is theirs alone."""
    result = add_feed(context.conn, context.user, FeedEntry(**body.model_dump()))
    response.status_code = 201 if result.is_new else 200
    return _serialize_feed(result.feed)


@router.get("/{feed_id}", name="get_feed")
def get_feed_endpoint(context: ReaderApiContext, feed_id: PathId) -> schemas.Feed:
    """One feed, with its health."""
    return _serialize_feed(get_source(context.conn, context.user, feed_id))


@router.patch("/{feed_id}", responses=FORBIDDEN_RESPONSES, name="change_feed")
def change_feed_endpoint(context: ReaderApiContext, feed_id: PathId, body: FeedChange) -> schemas.Feed:
    """A reader changes their own title and folder of any feed, and the address and pause of their own feeds.

    An operator changes a feed for everyone. Only its owner may change its address or make it private.
    A personal feed gets a new `id` with a new `url`.
    """
    return _serialize_feed(change_feed(context.conn, context.user, feed_id, FeedChanges(**body.model_dump())))


@router.delete("/{feed_id}", status_code=204, responses=FORBIDDEN_RESPONSES, name="remove_feed")
def remove_feed_endpoint(context: ReaderApiContext, feed_id: PathId) -> None:
    """A reader unsubscribes from a feed of their own. An operator removes a feed for all who did not add it themselves.

    Its articles go too, but for those that are starred, corrected or also in another feed.
    """
    remove_feeds(context.conn, context.user, [feed_id])


@router.post("/{feed_id}/refresh", status_code=204, responses=FORBIDDEN_RESPONSES, name="refresh_feed")
def refresh_feed_endpoint(context: ReaderApiContext, feed_id: PathId) -> None:
    """Asks for a poll now, unless the feed is paused. A reader may ask for their own feeds."""
    refresh_feeds(context.conn, context.user, [feed_id])


@router.put("/{feed_id}/subscription", name="choose_feed")
def choose_feed_endpoint(context: ReaderApiContext, feed_id: PathId, body: Subscription) -> schemas.Feed:
    """Follows or mutes a feed, for you alone."""
    change_feed_choice(context.conn, context.user, get_feed(context.conn, context.user, feed_id).id, body.choice)
    return get_feed_endpoint(context, feed_id)
