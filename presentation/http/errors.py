"""Maps missing resources and service errors to HTTP statuses."""

from fastapi import HTTPException

from db.errors import DaybriefError
from presentation.services.accounts.one_time_links import ExpiredLinkError
from presentation.services.accounts.passwords import TooManyAttemptsError
from presentation.services.errors import NotFoundError, PermissionDeniedError


def require_found[T](value: T | None) -> T:
    """Returns `value`, or raises 404 if it is falsy. A missing resource and another user's get the same response."""
    if not value:
        raise HTTPException(404)
    return value


def get_error_status(error: DaybriefError) -> int:
    match error:
        case NotFoundError():
            return 404
        case PermissionDeniedError():
            return 403
        case ExpiredLinkError():
            return 410
        case TooManyAttemptsError():
            return 429
        case _:
            return 400
