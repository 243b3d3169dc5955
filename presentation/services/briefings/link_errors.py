"""The error for a secret link that does not work."""

from presentation.services.errors import NotFoundError


class InvalidLinkError(NotFoundError):
    """A link's secret is unknown or revoked. `message` tells its holder, who may have no account, what to do."""

    def __init__(self, message: str) -> None:
        super().__init__("link")
        self.args = (message,)
