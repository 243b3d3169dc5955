"""A private Atom feed of a reader's or a briefing's digests, with one entry per digest."""

import hashlib

from fastapi import APIRouter, HTTPException, Response

from presentation.formats.atom import render_atom_feed
from presentation.services.digests.atom_feeds import find_digest_feed
from presentation.web.access_control import UrlSecretContext

router = APIRouter()


@router.api_route("/atom/{secret}", methods=["GET", "HEAD"])
def show_atom_feed(context: UrlSecretContext, secret: str) -> Response:
    if not (feed := find_digest_feed(context.conn, secret)):
        raise HTTPException(404, "This feed address was revoked or never existed. Settings has your current one.")
    body = render_atom_feed(feed, context.request.app.state.public_url, secret)
    headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in context.request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/atom+xml; charset=utf-8")
