"""Exception handlers: HTML error pages for browsers, and JSON for API clients and scripts."""

import logging
from collections.abc import Mapping
from typing import Any

import psycopg
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException

from db.errors import DaybriefError
from presentation.http.errors import get_error_status
from presentation.web.rendering import page_templates
from presentation.web.security import SECURITY_HEADERS

log = logging.getLogger(__name__)

ERROR_TITLES = {
    403: "That is not allowed",
    404: "There is no such page",
    410: "This link no longer works",
    500: "Something went wrong",
    503: "Back in a moment",
}
MESSAGE_OVERRIDES = {
    "Not Found": "It may have been removed or muted, or the address may be mistyped.",
    "Method Not Allowed": "This address belongs to a form, and has no page of its own.",
}


def build_error_response(
    request: Request, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    if (
        request.url.path.startswith(("/api/", "/reader/", "/accounts/ClientLogin"))
        or "x-daybrief-script" in request.headers
    ):
        return JSONResponse({"detail": message}, status, headers)
    template_variables: dict[str, Any] = {
        "title": ERROR_TITLES.get(status, "That did not work"),
        "message": MESSAGE_OVERRIDES.get(message, message),
        "should_reload": status == 503 and request.method == "GET",
    }
    # The request's connection is already back in the pool, so error.html must not query the database.
    if context := getattr(request.state, "context", None):
        response: Response = context.render("error.html", status=status, **template_variables)
    else:
        html = page_templates.get_template("error.html").render(
            context=None, user=None, notice=None, **template_variables
        )
        response = HTMLResponse(html, status)
    response.headers.update(headers or {})
    return response


def register_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def handle_http_exception(request: Request, error: HTTPException) -> Response:
        if error.status_code < 400:
            return Response(status_code=error.status_code, headers=error.headers)
        return build_error_response(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(DaybriefError)
    async def handle_daybrief_error(request: Request, error: DaybriefError) -> Response:
        return build_error_response(request, get_error_status(error), str(error))

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        if request.url.path.startswith("/api/"):
            # FastAPI's default response echoes the input, which may be a password or not JSON-serializable.
            error_details = [
                {key: error_detail[key] for key in ("loc", "msg", "type")} for error_detail in error.errors()
            ]
            return JSONResponse({"detail": error_details}, 422)
        error_detail = error.errors()[0]
        if error_detail["loc"][0] == "path":
            return build_error_response(request, 404, "Not Found")
        return build_error_response(request, 400, f"“{error_detail['loc'][-1]}” is not right. {error_detail['msg']}.")

    @app.exception_handler(psycopg.DataError)
    async def handle_data_error(request: Request, error: psycopg.DataError) -> Response:
        return build_error_response(
            request, 400, "The request holds a null character, or a number or date that is out of range."
        )

    @app.exception_handler(psycopg.OperationalError)
    async def handle_database_unavailable(request: Request, error: psycopg.OperationalError) -> Response:
        log.warning("The database did not answer: %s", type(error).__name__)
        message = "Daybrief cannot reach its database just now, and keeps trying. Nothing is lost."
        return build_error_response(request, 503, message, {"Retry-After": "5"})

    @app.exception_handler(Exception)
    async def handle_unexpected_error(request: Request, error: Exception) -> Response:
        # This response bypasses the middleware, so it needs SECURITY_HEADERS passed explicitly.
        return build_error_response(request, 500, "The fault is Daybrief's, and it is in the log.", SECURITY_HEADERS)
