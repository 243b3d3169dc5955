from datetime import datetime
from http import HTTPStatus

from db.messages import Message, MessageCode


class FetchError(Exception):
    """An expected fetch failure. `message` is shown to users, and never includes the URL."""

    def __init__(self, message: Message, *, is_transient: bool = False, retry_at: datetime | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.is_transient = is_transient  # a retry may succeed
        self.retry_at = retry_at


class HostUnreachableError(FetchError):
    """No connection could be made, or the TLS handshake failed."""


class HttpStatusError(FetchError):
    def __init__(self, status: int, retry_at: datetime | None = None) -> None:
        phrase = next((http_status.phrase for http_status in HTTPStatus if http_status == status), "")
        code = _CODES_BY_STATUS.get(status, MessageCode.HTTP_SERVER_ERROR if status >= 500 else MessageCode.HTTP_ERROR)
        message = Message(code, {"status": f"{status} {phrase}".strip()})
        super().__init__(message, is_transient=status in (408, 429) or status >= 500, retry_at=retry_at)
        self.status = status


_CODES_BY_STATUS = {
    401: MessageCode.HTTP_UNAUTHORIZED,
    403: MessageCode.HTTP_FORBIDDEN,
    404: MessageCode.HTTP_NOT_FOUND,
    429: MessageCode.HTTP_TOO_MANY_REQUESTS,
}


class FetchPostponedError(Exception):
    """The request was not sent, because the host is throttled until `until`."""

    def __init__(self, until: datetime) -> None:
        self.until = until
