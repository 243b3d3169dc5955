"""Authentication and parameter parsing. An app's password is an API token; cookies are ignored."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import ImmutableMultiDict

from db.connection import Connection
from presentation.http.access_levels import declare_access
from presentation.http.connection_pool import DatabaseDependency
from presentation.services.accounts.api_tokens import authenticate_token
from presentation.services.actors import User

UNAUTHORIZED_MESSAGE = (
    "Sign in with your e-mail address and, as the password, a token made under Settings, Mail and apps."
)

RequestParams = ImmutableMultiDict[str, str]


@dataclass(frozen=True)
class GoogleReaderContext:
    conn: Connection
    user: User
    secret: str
    params: RequestParams
    public_url: str


async def _parse_params(request: Request) -> RequestParams:
    """Merges the query and body parameters. Apps use either, and some send a body with no Content-Type."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        body_params = [(name, str(value)) for name, value in (await request.form(max_files=0)).multi_items()]
    else:
        body_params = parse_qsl((await request.body()).decode(errors="replace"))
    return RequestParams([*request.query_params.multi_items(), *body_params])


def _build_context(request: Request, params: RequestParams, conn: Connection, secret: str) -> GoogleReaderContext:
    if not (user := authenticate_token(conn, secret)):
        raise HTTPException(401, UNAUTHORIZED_MESSAGE, {"X-Reader-Google-Bad-Token": "true"})
    return GoogleReaderContext(conn, user, secret, params, request.app.state.public_url)


@declare_access("token")
def _authenticate_by_header(
    request: Request, params: Annotated[RequestParams, Depends(_parse_params)], database: DatabaseDependency
) -> GoogleReaderContext:
    return _build_context(
        request, params, database.conn, request.headers.get("authorization", "").partition("auth=")[2].strip()
    )


@declare_access("token")
def _authenticate_by_password(
    request: Request, params: Annotated[RequestParams, Depends(_parse_params)], database: DatabaseDependency
) -> GoogleReaderContext:
    context = _build_context(request, params, database.conn, params.get("Passwd", "").strip())
    if params.get("Email", "").strip().lower() != context.user.email.lower():
        raise HTTPException(401, UNAUTHORIZED_MESSAGE)
    return context


@declare_access("token")
def _acquire_connection(database: DatabaseDependency) -> Connection:
    return database.conn


# For a route that checks a signature in its URL.
SignedUrlConnection = Annotated[Connection, Depends(_acquire_connection)]
HeaderAuthContext = Annotated[GoogleReaderContext, Depends(_authenticate_by_header)]
PasswordAuthContext = Annotated[GoogleReaderContext, Depends(_authenticate_by_password)]
