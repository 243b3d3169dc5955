import re

_URL_PATTERN = re.compile(r"""\b([a-z][a-z+]{1,15}://)(?:[^\s/]{0,2000}@)?([^\s/?#'"<>]*)[^\s'"<>]*""", re.IGNORECASE)


class DaybriefError(Exception):
    """An expected failure whose message gives the user the cause and the remedy. It is shown without a traceback."""


def redact_urls(message: str) -> str:
    """Reduces each URL in `message` to its scheme and host, since a password, path or query can be a credential."""
    return _URL_PATTERN.sub(r"\1\2", message)


def format_error_summary(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
