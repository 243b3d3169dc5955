"""Validates and normalizes the fields of a feed and the paths of folders."""

from db.errors import DaybriefError
from db.feeds.folders import FOLDER_SEPARATOR
from db.feeds.visibility import Visibility

MAX_NAME_LENGTH = 200  # of a title, or of a folder's path
MAX_SELECTOR_LENGTH = 500
POLL_MINUTES_RANGE = range(5, 7 * 24 * 60 + 1)


def normalize_title(text: str) -> str:
    printable_words = ("".join(char for char in word if char.isprintable()) for word in text.split())
    return " ".join(filter(None, printable_words))[:MAX_NAME_LENGTH].rstrip()


def normalize_folder_path(path: str) -> str:
    """Normalizes `path` like a title, and drops its empty segments."""
    segments: list[list[str]] = [[]]
    for word in normalize_title(path).split():
        if word == FOLDER_SEPARATOR.strip():
            segments.append([])
        else:
            segments[-1].append(word)
    return FOLDER_SEPARATOR.join(" ".join(words) for words in segments if words)


def parse_visibility(name: str) -> Visibility:
    if name not in Visibility:
        raise DaybriefError(f"A feed's visibility is one of {', '.join(Visibility)}.")
    return Visibility(name)


def parse_poll_minutes(minutes: int | str) -> int | None:
    """Parses a poll interval in minutes. Returns None, meaning automatic scheduling, for "" or 0."""
    if (text := str(minutes).strip()) in ("", "0"):
        return None
    if not (text.isdecimal() and len(text) < 10 and int(text) in POLL_MINUTES_RANGE):
        raise DaybriefError(
            f"A poll interval is a number of minutes from {POLL_MINUTES_RANGE[0]} to {POLL_MINUTES_RANGE[-1]}."
        )
    return int(text)


def validate_selector(selector: str) -> str | None:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError  # lazy: most commands do not need it

    if not (selector := " ".join(selector.split())):
        return None
    if len(selector) > MAX_SELECTOR_LENGTH or not selector.isprintable():
        raise DaybriefError(f"A CSS selector is at most {MAX_SELECTOR_LENGTH} printable characters.")
    try:
        LexborHTMLParser("<p>").css(selector)
    except SelectolaxError:
        raise DaybriefError(f"“{selector}” is not a CSS selector. Give one like “article .body”.") from None
    return selector
