"""OpenID Connect sign-in, to the account whose email the provider has verified.

Requests to the provider run in dependencies that precede `context`, so a slow provider holds no database connection.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from starlette.datastructures import FormData

from db.errors import format_error_summary, redact_urls
from presentation.http.errors import require_found
from presentation.services.accounts.sessions import sign_in_with_verified_email
from presentation.services.accounts.settings import AuthenticationSettings
from presentation.web.access_control import PublicContext
from presentation.web.redirects import sanitize_redirect_path
from presentation.web.request_context import RequestContext

log = logging.getLogger(__name__)
router = APIRouter()

CALLBACK_PATH = "/sign-in/oidc/callback"
ATTEMPT_MAX_AGE_SECONDS = 15 * 60
PROVIDER_TIMEOUT_SECONDS = 10


def create_oidc_client(settings: AuthenticationSettings) -> Any:
    """Returns an Authlib client, or None if OpenID Connect is not configured."""
    if not (settings.oidc_issuer and settings.oidc_client_secret):
        return None
    from authlib.integrations.starlette_client import OAuth  # imported lazily: cryptography is slow to load

    return OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret.get_secret_value(),
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "timeout": PROVIDER_TIMEOUT_SECONDS},
    )


@contextmanager
def _translate_provider_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Authlib propagates HTTP, JSON and key errors, which share no base class
        log.warning("OpenID Connect failed: %s: %s", type(error).__name__, redact_urls(format_error_summary(error)))
        raise HTTPException(
            502, "The sign-in provider did not answer, or did not confirm this. Try again. Daybrief's log says why."
        ) from error


async def _create_authorization_request(request: Request) -> dict[str, str]:
    """Returns the provider's authorization URL, with a new state, nonce and code verifier."""
    client = require_found(request.app.state.oidc)
    with _translate_provider_errors():
        return dict(await client.create_authorization_url(request.app.state.public_url + CALLBACK_PATH))


async def _fetch_verified_email(request: Request, state: str = "", code: str = "") -> str:
    client = require_found(request.app.state.oidc)
    attempt = await request.app.state.pool.run_query(
        lambda conn: RequestContext(request, conn, FormData()).cookies.get_signed_value("oidc")
    )
    if not attempt or attempt["state"] != state:
        raise HTTPException(403, "That sign-in has expired, or was not started in this browser. Sign in again.")
    if not code:
        raise HTTPException(403, "The sign-in was cancelled, or the provider refused it.")
    with _translate_provider_errors():
        token = await client.fetch_access_token(
            request.app.state.public_url + CALLBACK_PATH, code=code, code_verifier=attempt["code_verifier"]
        )
        claims = token["userinfo"] = await client.parse_id_token(token, attempt["nonce"])
        if "email_verified" not in claims:  # a provider may omit the email claims from the ID token
            claims = await client.userinfo(token=token)
    if claims.get("email_verified") not in (True, "true") or not claims.get("email"):
        raise HTTPException(403, "The provider has not verified your e-mail address, so it cannot sign you in here.")
    return str(claims["email"])


# GET, not POST: the CSP's form-action forbids a form submission that redirects to another origin.
@router.get("/sign-in/oidc")
def start_oidc_sign_in(
    attempt: Annotated[dict[str, str], Depends(_create_authorization_request)], context: PublicContext, to: str = "/"
) -> Response:
    response = context.redirect(attempt.pop("url"))
    context.cookies.set_signed_value(
        response, "oidc", attempt | {"to": sanitize_redirect_path(to)}, ATTEMPT_MAX_AGE_SECONDS
    )
    return response


@router.get(CALLBACK_PATH)
def finish_oidc_sign_in(email: Annotated[str, Depends(_fetch_verified_email)], context: PublicContext) -> Response:
    return_path = context.cookies.get_signed_value("oidc")["to"]
    session = sign_in_with_verified_email(context.conn, context.request.app.state.settings, email, context.now)
    context.attach_session(session)  # the new session secret invalidates the signed "oidc" cookie
    return context.redirect(return_path)
