"""The /api/v1 router. A route's `name` is public: OpenAPI's operationId and summary are derived from it."""

from fastapi import APIRouter

from presentation.api import (
    article_endpoints,
    briefing_endpoints,
    digest_endpoints,
    feed_endpoints,
    feedback_endpoints,
    schemas,
    watch_endpoints,
)
from presentation.api.api_context import ReaderApiContext, describe_error_response

router = APIRouter(
    prefix="/api/v1",
    generate_unique_id_function=lambda route: route.name,
    responses={
        400: describe_error_response("The request was understood and refused. `detail` says why."),
        401: describe_error_response("The token is missing or revoked, or its account is disabled."),
        404: describe_error_response("There is no such thing, or the caller may not see it."),
        503: describe_error_response("The database is away. Try again."),
    },
)


@router.get("/me", tags=["Account"], name="get_account")
def get_account_endpoint(context: ReaderApiContext) -> schemas.Account:
    """Whose token this is."""
    return schemas.Account.model_validate(context.user)


for endpoint_module in (
    digest_endpoints,
    article_endpoints,
    feedback_endpoints,
    feed_endpoints,
    watch_endpoints,
    briefing_endpoints,
):
    router.include_router(endpoint_module.router)
