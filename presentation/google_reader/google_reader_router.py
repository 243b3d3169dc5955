"""The Google Reader API's router, with its login and account endpoints."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from presentation.google_reader import picture_endpoints, stream_endpoints, subscription_endpoints
from presentation.google_reader.authentication import HeaderAuthContext, PasswordAuthContext
from presentation.google_reader.protocol import QUERY_METHODS, build_json_response

PATH_PREFIXES = ("", "/api/greader.php")  # some apps append FreshRSS's path to the server URL
EDIT_TOKEN = "Z" * 57  # the length of Google Reader's tokens

_account_router = APIRouter()


@_account_router.api_route("/accounts/ClientLogin", methods=QUERY_METHODS)
def handle_client_login(context: PasswordAuthContext) -> Response:
    auth_fields = dict.fromkeys(("SID", "LSID", "Auth"), context.secret)
    if context.params.get("output") == "json":
        return build_json_response(**auth_fields)
    return PlainTextResponse("".join(f"{name}={value}\n" for name, value in auth_fields.items()))


@_account_router.api_route("/reader/api/0/token", methods=QUERY_METHODS)
def show_edit_token(context: HeaderAuthContext) -> Response:
    """Returns the CSRF token that apps send with each write. It is never checked, since cookies are ignored."""
    return PlainTextResponse(EDIT_TOKEN)


@_account_router.api_route("/reader/api/0/user-info", methods=QUERY_METHODS)
def show_user_info(context: HeaderAuthContext) -> Response:
    user = context.user
    return build_json_response(
        userId=str(user.id), userProfileId=str(user.id), userName=user.name or user.email, userEmail=user.email
    )


router = APIRouter()
router.include_router(picture_endpoints.router)
for path_prefix in PATH_PREFIXES:
    router.include_router(_account_router, prefix=path_prefix)
    for endpoint_module in (stream_endpoints, subscription_endpoints):
        router.include_router(endpoint_module.router, prefix=f"{path_prefix}/reader/api/0")
