from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from presentation.api import schemas
from presentation.api.api_context import PathId, ReaderApiContext
from presentation.services.briefings.watch_history import load_watch_results
from presentation.services.briefings.watches import (
    Watch,
    WatchChanges,
    add_watch,
    change_watch,
    list_own_watches,
    remove_watch,
)
from presentation.services.briefings.webhook_validation import WebhookFormat, get_webhook_host

router = APIRouter(prefix="/watches", tags=["Watches"])


class WatchChange(schemas.RequestModel):
    """What is left out or null stays as it is."""

    name: str | None = Field(None, examples=["Marlowe Shipping"])
    aliases: list[str] | None = None
    requires: list[str] | None = Field(None, description="Words of which an article must mention one as well.")
    exclusions: list[str] | None = None
    folders: list[str] | None = None
    match_case: bool | None = None
    in_today: bool | None = Field(None, description="Whether your personal digest has a section for it.")
    alert_by_mail: bool | None = None
    webhook: str | None = Field(None, description="Where alerts are posted. It is never shown again. Empty for none.")
    webhook_format: WebhookFormat | None = Field(None, description="By default by its host, and otherwise `json`.")


class WebhookShown(schemas.ResponseModel):
    host: str
    format: WebhookFormat
    secret: str = Field(description="`Daybrief-Signature` is the HMAC-SHA256 of a post's body with this key.")


class WatchSettings(schemas.ResponseModel):
    id: int
    name: str
    aliases: list[str]
    requires: list[str]
    exclusions: list[str]
    folders: list[str]
    match_case: bool
    in_today: bool
    alert_by_mail: bool
    webhook: WebhookShown | None


class Mention(schemas.ResponseModel):
    article: schemas.Source
    sentence: str


def _serialize_watch(watch: Watch) -> WatchSettings:
    webhook = watch.webhook and {**watch.webhook, "host": get_webhook_host(watch.webhook)}
    return WatchSettings.model_validate(
        {field_name: getattr(watch, field_name) for field_name in WatchSettings.model_fields} | {"webhook": webhook}
    )


def _parse_changes(body: WatchChange) -> WatchChanges:
    return WatchChanges(**body.model_dump(exclude={"webhook"}), webhook_url=body.webhook)


@router.get("", name="list_watches")
def list_watches_endpoint(context: ReaderApiContext) -> list[WatchSettings]:
    """Your watches."""
    return list(map(_serialize_watch, list_own_watches(context.conn, context.user)))


@router.post("", status_code=201, name="add_watch")
def add_watch_endpoint(context: ReaderApiContext, body: WatchChange) -> WatchSettings:
    """Adds a watch. With `webhook` or `alert_by_mail`, each new article that it catches is told within a minute."""
    return _serialize_watch(add_watch(context.conn, context.user, _parse_changes(body)))


@router.patch("/{watch_id}", name="change_watch")
def change_watch_endpoint(context: ReaderApiContext, watch_id: PathId, body: WatchChange) -> WatchSettings:
    """Changes a watch."""
    return _serialize_watch(change_watch(context.conn, context.user, watch_id, _parse_changes(body)))


@router.delete("/{watch_id}", status_code=204, name="remove_watch")
def remove_watch_endpoint(context: ReaderApiContext, watch_id: PathId) -> None:
    """Removes a watch, and stops its alerts."""
    remove_watch(context.conn, context.user, watch_id)


@router.get("/{watch_id}/mentions", name="list_mentions")
def list_mentions_endpoint(
    context: ReaderApiContext,
    watch_id: PathId,
    days: Annotated[int, Query(ge=1, le=366)] = 7,
    limit: Annotated[int, Query(ge=1, le=5000)] = 100,
) -> list[Mention]:
    """What it has caught in the last days: articles about the name first, and then the newest."""
    since = datetime.now(UTC) - timedelta(days=days)
    results = load_watch_results(context.conn, context.user, watch_id, since, mention_limit=limit)
    return list(map(Mention.model_validate, results.mentions))
