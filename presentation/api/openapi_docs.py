"""The OpenAPI description of /api/v1."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse

from presentation.api import api_router
from presentation.http.access_levels import allow_public_access

router = APIRouter(prefix="/api")


@cache
def build_openapi_schema() -> dict[str, Any]:
    return get_openapi(
        title="Daybrief",
        version=version("daybrief"),
        description="Your digests, stories, search, feedback and feeds. A token acts as its owner, with their role.",
        routes=api_router.router.routes,
    )


@router.get("/openapi.json", dependencies=[Depends(allow_public_access)])
def show_openapi_schema() -> Response:
    return JSONResponse(build_openapi_schema())
