"""The API's reference page, rendered from its OpenAPI description with no script."""

from collections import defaultdict

from fastapi import APIRouter, Response

from presentation.web.access_control import PublicContext

router = APIRouter()


@router.get("/api/docs")
def show_api_reference(context: PublicContext) -> Response:
    openapi_schema = context.request.app.state.build_openapi_schema()
    operations_by_tag = defaultdict(list)
    for path, operations in openapi_schema["paths"].items():
        for method, operation in operations.items():
            operations_by_tag[operation["tags"][0]].append(operation | {"method": method.upper(), "path": path})
    return context.render(
        "delivery/api.html",
        openapi_schema=openapi_schema,
        operations_by_tag=operations_by_tag,
        site_url=context.request.app.state.public_url,
    )
