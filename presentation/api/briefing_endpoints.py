from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from presentation.api import schemas
from presentation.api.api_context import PathId, ReaderApiContext, require_resource
from presentation.api.digest_endpoints import serialize_digest
from presentation.services.briefings.briefing_digests import load_sent_digests, request_briefing_digest
from presentation.services.briefings.briefings import (
    BriefingChanges,
    add_briefing,
    change_briefing,
    list_own_briefings,
    remove_briefing,
)
from presentation.services.briefings.draft_review import find_draft_review, send_draft
from presentation.services.briefings.recipients import (
    DeliveryState,
    RecipientChanges,
    change_recipients,
    list_recipients,
    remove_recipient,
)
from presentation.services.briefings.webhook_validation import WebhookFormat, get_webhook_host

router = APIRouter(prefix="/briefings", tags=["Briefings"])


class BriefingChange(schemas.RequestModel):
    """What is left out or null stays as it is."""

    name: str | None = Field(None, examples=["Morning press"])
    folders: list[str] | None = None
    feeds: list[int] | None = Field(
        None, description="A team gets a private or personal feed only if it is named here."
    )
    categories: list[str] | None = None
    languages: list[str] | None = None
    topics: list[str] | None = None
    watches: list[int] | None = None
    length: int | None = None
    top_stories: bool | None = None
    weekdays: list[int] | None = Field(None, description="From 1 for Monday to 7 for Sunday.")
    hours: list[int] | None = Field(None, description="Up to four, from 0 to 23.")
    zone: str | None = None
    reviewed: bool | None = Field(None, description="Whether each digest waits as a draft.")
    review_minutes: int | None = Field(None, description="After which a draft goes by itself. 0 waits for you.")


class Briefing(BriefingChange, schemas.ResponseModel):
    id: int
    due_at: datetime


class NewRecipients(schemas.RequestModel):
    addresses: list[str] = Field([], description="Those that have left are not added.")
    webhook: str | None = None
    webhook_format: WebhookFormat | None = None


class Recipient(schemas.ResponseModel):
    id: int
    email: str | None
    webhook_host: str | None
    signing_key: str | None = Field(description="Of a webhook's posts.")
    left: bool
    state: DeliveryState | None = Field(description="Of its last delivery.")


@router.get("", name="list_briefings")
def list_briefings_endpoint(context: ReaderApiContext) -> list[Briefing]:
    """Your briefings, besides the personal one."""
    return list(map(Briefing.model_validate, list_own_briefings(context.conn, context.user)))


@router.post("", status_code=201, name="add_briefing")
def add_briefing_endpoint(context: ReaderApiContext, body: BriefingChange) -> Briefing:
    """Makes a briefing. By default it is due at 7 on weekdays, in your time zone."""
    return Briefing.model_validate(add_briefing(context.conn, context.user, BriefingChanges(**body.model_dump())))


@router.patch("/{briefing_id}", name="change_briefing")
def change_briefing_endpoint(context: ReaderApiContext, briefing_id: PathId, body: BriefingChange) -> Briefing:
    """Changes a briefing."""
    changes = BriefingChanges(**body.model_dump())
    return Briefing.model_validate(change_briefing(context.conn, context.user, briefing_id, changes))


@router.delete("/{briefing_id}", status_code=204, name="remove_briefing")
def remove_briefing_endpoint(context: ReaderApiContext, briefing_id: PathId) -> None:
    """Removes a briefing, with its digests and recipients."""
    remove_briefing(context.conn, context.user, briefing_id)


@router.get("/{briefing_id}/recipients", name="list_recipients")
def list_recipients_endpoint(context: ReaderApiContext, briefing_id: PathId) -> list[Recipient]:
    """Whom it goes to, and who has left."""
    return [
        Recipient(
            id=recipient.id,
            email=recipient.email,
            webhook_host=get_webhook_host(recipient.webhook) if recipient.webhook else None,
            signing_key=recipient.webhook["secret"] if recipient.webhook else None,
            left=recipient.has_unsubscribed,
            state=recipient.state,
        )
        for recipient in list_recipients(context.conn, context.user, briefing_id)
    ]


@router.post("/{briefing_id}/recipients", name="add_recipients")
def add_recipients_endpoint(context: ReaderApiContext, briefing_id: PathId, body: NewRecipients) -> list[Recipient]:
    """Adds addresses or a webhook, and lists all. Only operators can add any but their own address."""
    changes = RecipientChanges(
        added_email_lists=["\n".join(body.addresses)] if body.addresses or not body.webhook else [],
        added_webhook_urls=[body.webhook] if body.webhook else [],
        webhook_format=body.webhook_format,
    )
    change_recipients(context.conn, context.user, briefing_id, changes)
    return list_recipients_endpoint(context, briefing_id)


@router.delete("/{briefing_id}/recipients/{recipient_id}", status_code=204, name="remove_recipient")
def remove_recipient_endpoint(context: ReaderApiContext, briefing_id: PathId, recipient_id: PathId) -> None:
    """Removes a recipient who has not left."""
    remove_recipient(context.conn, context.user, briefing_id, recipient_id)


@router.get("/{briefing_id}/digests", name="list_briefing_digests")
def list_briefing_digests_endpoint(
    context: ReaderApiContext, briefing_id: PathId, limit: Annotated[int, Query(ge=1, le=50)] = 1
) -> list[schemas.Digest]:
    """Its digests that have been sent, newest first."""
    return list(map(serialize_digest, load_sent_digests(context.conn, context.user, briefing_id, limit)))


@router.post("/{briefing_id}/digests", status_code=202, name="make_briefing_digest")
def make_briefing_digest_endpoint(context: ReaderApiContext, briefing_id: PathId) -> None:
    """Asks for a digest now. It is reviewed and sent like any other."""
    request_briefing_digest(context.conn, context.user, briefing_id)


@router.get("/{briefing_id}/draft", name="get_draft")
def get_draft_endpoint(context: ReaderApiContext, briefing_id: PathId) -> schemas.Digest:
    """The digest that waits for your review."""
    review = require_resource(find_draft_review(context.conn, context.user, briefing_id), "draft")
    return serialize_digest(review.digest)


@router.post("/{briefing_id}/draft/send", status_code=202, name="send_draft")
def send_draft_endpoint(context: ReaderApiContext, briefing_id: PathId) -> None:
    """Sends the draft as it is."""
    send_draft(context.conn, context.user, briefing_id)
