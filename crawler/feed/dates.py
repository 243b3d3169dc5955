"""Parses dates in the formats, languages and zones that feeds use."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

MIN_FEED_DATE = datetime(1980, 1, 2, tzinfo=UTC)  # earlier dates are placeholders, such as the Unix epoch
MAX_DATE_LENGTH = 100
DATE_LANGUAGES = "en de fr es pt it nl ru pl sv da nb fi cs tr uk ro hu el ja zh ko ar he id"

_RFC_822_PATTERN = re.compile(
    r"(?:\w{3}, )?\d\d? [A-Z][a-z]{2} [12]\d{3} \d\d:\d\d(?::\d\d)?(?: (?:[+-]\d{4}|GMT|UTC?|Z|[ECMP][SD]T))?"
)
# Weekdays are redundant, and some are spelled like months: "mar., 15 déc."
_WEEKDAY_PATTERN = re.compile(r"^(?:[^\W\d]|-)+\.?,\s*|^mar\.? (?=\d\d? [^\W\d])", re.IGNORECASE)
_ZONE_COMMENT_PATTERN = re.compile(r"(?<=\d{4}) \([^()]*\)$")
_YEAR_ZERO_PATTERN = re.compile(r"(?:^-?|[ /])000[01]\b")
_YEAR_FIRST_PATTERN = re.compile(r"\d{4}\D")
_DOTTED_DATE_PATTERN = re.compile(r"\d\d?\.\d\d?\.\d{4}")
# dateparser resolves these abbreviations to less common time zones.
_ZONE_OFFSETS = {"BST": "+0100", "IST": "+0530"}


def parse_feed_date(value: str, language: str | None = None) -> datetime | None:
    """Parses `value` into UTC, assuming UTC if it has no time zone. Returns None if it is invalid or implausible."""
    value = " ".join(value.split())
    if len(value) > MAX_DATE_LENGTH or not re.search(r"\d", value) or _YEAR_ZERO_PATTERN.search(value):
        return None
    parsed_date = parse_standard_date(value) or _parse_localized_date(value, language)
    return parsed_date if parsed_date and parsed_date >= MIN_FEED_DATE else None


def parse_standard_date(value: str) -> datetime | None:
    """Parses RFC 822, ISO 8601 and Unix times: the fast path, which nearly all feeds take."""
    with suppress(ValueError, OverflowError):
        if value.isdecimal() and len(value) in (10, 13):
            return datetime.fromtimestamp(int(value[:10]), UTC)
        parsed_date = (
            parsedate_to_datetime(value) if _RFC_822_PATTERN.fullmatch(value) else datetime.fromisoformat(value)
        )
        return parsed_date.replace(tzinfo=parsed_date.tzinfo or UTC).astimezone(UTC)
    return None


@lru_cache(256)
def _parse_localized_date(value: str, language: str | None) -> datetime | None:
    import dateparser  # slow to import, and most instances never need it
    from dateparser.data import language_order

    value = _ZONE_COMMENT_PATTERN.sub("", _WEEKDAY_PATTERN.sub("", value))
    value = re.sub(r"\b[BI]ST$", lambda match: _ZONE_OFFSETS[match[0]], value)
    settings = {
        "TIMEZONE": "UTC",
        "PARSERS": ["absolute-time"],
        "STRICT_PARSING": True,
        "RETURN_AS_TIMEZONE_AWARE": True,
    }
    language_code, _, region = (language or "").lower().partition("-")
    if _YEAR_FIRST_PATTERN.match(value):
        settings["DATE_ORDER"] = "YMD"
    elif _DOTTED_DATE_PATTERN.match(value) or (language_code == "en" and region not in ("", "us")):
        settings["DATE_ORDER"] = "DMY"
    for languages in (
        [[language_code], DATE_LANGUAGES.split()] if language_code in language_order else [DATE_LANGUAGES.split()]
    ):
        with suppress(ValueError, OverflowError):
            parsed_date: datetime | None = dateparser.parse(value, languages=languages, settings=settings)
            if parsed_date:
                return parsed_date.astimezone(UTC)
    return None
