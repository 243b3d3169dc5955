from dataclasses import fields
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query

from presentation.api import schemas
from presentation.api.api_context import PathId, ReaderApiContext
from presentation.formats.digest_view import DigestView
from presentation.services.digests.archive import get_latest_own_digest, get_own_digest, list_own_digests

router = APIRouter(prefix="/digests", tags=["Digests"])


def serialize_digest(digest: DigestView) -> schemas.Digest:
    watches = [{"name": watch.name, "matches": watch.matches, "muted": len(watch.muted)} for watch in digest.watches]
    field_values = {field.name: getattr(digest, field.name) for field in fields(digest)}
    return schemas.Digest.model_validate(field_values | {"watches": watches, "reading_minutes": digest.reading_minutes})


@router.get("", name="list_digests")
def list_digests_endpoint(
    context: ReaderApiContext,
    before: Annotated[date | None, Query(description="Only those of earlier days.")] = None,
    limit: Annotated[int, Query(ge=1, le=400)] = 30,
) -> list[schemas.DigestListItem]:
    """Your digests, newest first."""
    list_items = list_own_digests(context.conn, context.user, before, limit)
    return [schemas.DigestListItem.model_validate(list_item) for list_item in list_items]


@router.get("/latest", name="get_latest_digest")
def get_latest_digest_endpoint(context: ReaderApiContext) -> schemas.Digest:
    """Your newest digest. There is none until the first articles have been analysed."""
    return serialize_digest(get_latest_own_digest(context.conn, context.user))


@router.get("/{digest_id}", name="get_digest")
def get_digest_endpoint(context: ReaderApiContext, digest_id: PathId) -> schemas.Digest:
    """A digest as it was made, less whatever you have muted since."""
    return serialize_digest(get_own_digest(context.conn, context.user, digest_id))
