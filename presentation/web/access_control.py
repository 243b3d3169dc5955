"""Route authorization. A route declares its access level by the type of `context`; a test fails if it has none."""

import hmac
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import FormData

from db.users.roles import Role
from presentation.http.access_levels import declare_access
from presentation.http.connection_pool import DatabaseDependency
from presentation.services.accounts.sessions import resolve_sso_user, resume_session
from presentation.services.actors import User
from presentation.web.rendering import build_url
from presentation.web.request_context import RequestContext

SAFE_METHODS = ("GET", "HEAD")


def identify_user(context: RequestContext) -> User | None:
    """Returns the active user named by a trusted proxy's identity header or, without one, by the session cookie."""
    if email := context.request.state.identity:
        return resolve_sso_user(context.conn, context.request.app.state.settings, email)
    secret = context.cookies.request_secret
    return resume_session(context.conn, secret, context.now) if secret else None


def _check_csrf(context: RequestContext) -> None:
    headers = context.request.headers
    token = str(headers.get("x-csrf-token") or context.form.get("csrf", ""))
    is_same_origin = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    if not (is_same_origin and hmac.compare_digest(token.encode(), context.csrf_token.encode())):
        raise HTTPException(
            403,
            "That form was out of date or came from another site, so nothing was changed. Reload its page and try "
            f"again. Daybrief needs cookies, and expects to be reached at {context.request.app.state.public_url}.",
        )


def _check_role(context: RequestContext, required_role: Role) -> None:
    if context.signed_in_user:
        if not context.user.has_min_role(required_role):
            raise HTTPException(403, f"This page is for {required_role}s. An admin can change your role.")
    elif email := context.request.state.identity:
        raise HTTPException(403, f"{email} has no active account here. Ask an admin for one.")
    elif context.is_script_request:
        raise HTTPException(401, "You are signed out, so nothing was changed. Reload the page to sign in.")
    else:
        has_unsaved_form = context.request.method not in SAFE_METHODS and context.path != "/sign-out"
        if has_unsaved_form:
            return_path = str(context.form.get("page", "/"))
        else:
            return_path = context.current_url if context.request.method == "GET" else "/"
        sign_in_url = build_url("/sign-in", to=return_path != "/" and return_path, unsaved=has_unsaved_form)
        raise HTTPException(303, headers={"Location": sign_in_url})


async def _parse_form(request: Request) -> FormData:
    return FormData() if request.method in SAFE_METHODS else await request.form()


def _build_role_dependency(required_role: Role | None) -> Callable[..., RequestContext]:
    # `form` is resolved before `database`, so that a slow upload holds no connection.
    @declare_access(required_role or "anyone")
    def authorize_request(
        request: Request, form: Annotated[FormData, Depends(_parse_form)], database: DatabaseDependency
    ) -> RequestContext:
        context = request.state.context = RequestContext(request, database.conn, form)
        context.signed_in_user = identify_user(context)
        if required_role:
            _check_role(context, required_role)
        if request.method not in SAFE_METHODS:
            _check_csrf(context)
        return context

    return authorize_request


@declare_access("token")
def _build_sessionless_context(request: Request, database: DatabaseDependency) -> RequestContext:
    return RequestContext(request, database.conn, FormData())


PublicContext = Annotated[RequestContext, Depends(_build_role_dependency(None))]
ReaderContext = Annotated[RequestContext, Depends(_build_role_dependency("reader"))]
OperatorContext = Annotated[RequestContext, Depends(_build_role_dependency("operator"))]
AdminContext = Annotated[RequestContext, Depends(_build_role_dependency("admin"))]
# For a route that checks a secret in its URL. The session is ignored, so no CSRF check is needed.
UrlSecretContext = Annotated[RequestContext, Depends(_build_sessionless_context)]
