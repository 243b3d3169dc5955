"""Sends a stored picture, waiting for the crawler to fetch it if need be."""

import anyio
from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from db.connection import Connection
from presentation.http.connection_pool import DatabasePool
from presentation.http.errors import require_found
from presentation.services.articles.pictures import Picture, PictureContent, is_picture_pending, load_picture_content

FETCH_TIMEOUT_SECONDS = 10
POLL_INTERVAL_SECONDS = 0.1
PICTURE_HEADERS = {
    "Cache-Control": "private, max-age=86400",
    "Vary": "Cookie",
    # An SVG is stored as the publisher sent it, so it must not run scripts or load resources if opened directly.
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
}


def serve_picture(conn: Connection, picture: Picture, headers: dict[str, str] = PICTURE_HEADERS) -> Response:
    require_found(not picture.has_failed)
    return (
        _build_picture_response(load_picture_content(conn, picture), headers)
        if picture.is_stored
        else PendingPictureResponse(picture, headers)
    )


class PendingPictureResponse(Response):
    """Polls until the crawler has fetched the picture, then sends it. Holds no connection between polls."""

    def __init__(self, picture: Picture, headers: dict[str, str]) -> None:
        super().__init__()
        self.picture, self.picture_headers = picture, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        pool: DatabasePool = scope["app"].state.pool
        content, is_pending, deadline = None, True, anyio.current_time() + FETCH_TIMEOUT_SECONDS
        while is_pending and anyio.current_time() < deadline and not await Request(scope, receive).is_disconnected():
            await anyio.sleep(POLL_INTERVAL_SECONDS)
            content, is_pending = await pool.run_query(self._poll_picture)
        await _build_picture_response(content, self.picture_headers)(scope, receive, send)

    def _poll_picture(self, conn: Connection) -> tuple[PictureContent | None, bool]:
        is_pending = is_picture_pending(conn, self.picture)
        return load_picture_content(conn, self.picture), is_pending


def _build_picture_response(content: PictureContent | None, headers: dict[str, str]) -> Response:
    return (
        Response(content.data, media_type=content.media_type, headers=headers) if content else Response(status_code=404)
    )
