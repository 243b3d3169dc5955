"""The refusals that a front end must tell apart. Any other `DaybriefError` from a service is a validation error."""

from db.errors import DaybriefError


class NotFoundError(DaybriefError):
    """The resource is missing, or hidden from the actor. Both cases get the same message."""

    def __init__(self, resource_name: str) -> None:
        super().__init__(f"There is no such {resource_name}.")


class PermissionDeniedError(DaybriefError):
    """The actor may see the resource, but not do this to it."""
