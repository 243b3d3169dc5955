"""A team briefing's digests for anyone with its secret URL: summaries and publishers' links, but no full text."""

from fastapi import APIRouter, Response

from presentation.services.briefings.briefing_digests import get_shared_digest, list_shared_digests
from presentation.web.access_control import UrlSecretContext
from presentation.web.reading.digest_pages import render_digest_page

router = APIRouter(prefix="/shared/{secret}")


@router.get("")
def show_shared_briefing(context: UrlSecretContext, secret: str, before: int | None = None) -> Response:
    return context.render("briefings/shared.html", digest_page=list_shared_digests(context.conn, secret, before))


@router.get("/digests/{digest_id}")
def show_shared_digest(context: UrlSecretContext, secret: str, digest_id: int) -> Response:
    digest = get_shared_digest(context.conn, secret, digest_id)
    return render_digest_page(context, digest, briefing_path=f"/shared/{secret}")
