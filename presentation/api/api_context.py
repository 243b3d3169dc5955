"""API authentication. Only bearer tokens are accepted, never cookies, so cross-site requests cannot authenticate."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Path
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from db.connection import Connection
from presentation.http.access_levels import declare_access
from presentation.http.connection_pool import DatabaseDependency
from presentation.services.accounts.api_tokens import authenticate_token
from presentation.services.actors import User

MAX_API_ID = 2**53 - 1  # the largest integer that every JSON parser represents exactly

PathId = Annotated[int, Path(ge=1, le=MAX_API_ID)]

_bearer_scheme = HTTPBearer(auto_error=False, description="A token made under Settings, Mail and apps.")


class Problem(BaseModel):
    detail: str


def describe_error_response(description: str) -> dict[str, Any]:
    return {"model": Problem, "description": description}


@dataclass(frozen=True)
class ApiContext:
    conn: Connection
    user: User


@declare_access("token")
def _authenticate_request(
    database: DatabaseDependency,
    authorization: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer_scheme)],
) -> ApiContext:
    conn = database.conn
    if not (user := authorization and authenticate_token(conn, authorization.credentials)):
        raise HTTPException(
            401,
            "Send a valid token as “Authorization: Bearer TOKEN”. Make one under Settings, Mail and apps.",
            {"WWW-Authenticate": "Bearer"},
        )
    return ApiContext(conn, user)


ReaderApiContext = Annotated[ApiContext, Depends(_authenticate_request)]


def require_resource[T](resource: T | None, resource_name: str) -> T:
    """Returns `resource`, or raises 404 if it is falsy. Hidden and missing resources get the same response."""
    if not resource:
        raise HTTPException(404, f"There is no such {resource_name}.")
    return resource
