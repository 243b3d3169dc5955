"""Formats counts, times and sizes consistently for pages, mail and the terminal."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

WORDS_PER_MINUTE = 220

_SENTENCE_END_PATTERN = re.compile(r"""[.!?…:;。！？؟।][\s"'”’»«“」』)\]]*$""")


def pluralize(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or f'{singular}s'}"


def format_heading(name: str) -> str:
    """Capitalizes `name`, unless it already contains capitals, as "AI" and "iOS" do."""
    return name.capitalize() if name.islower() else name


def format_duration(seconds: float) -> str:
    for unit, unit_seconds in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{int(seconds // unit_seconds):,} {unit}s"
    return pluralize(max(0, int(seconds)), "second")


def format_media_duration(seconds: int) -> str:
    """Formats `seconds` as a media player does: "4:07" or "1:02:30"."""
    hours, remainder_seconds = divmod(seconds, 3600)
    return (
        f"{hours}:{remainder_seconds // 60:02}:{remainder_seconds % 60:02}"
        if hours
        else f"{remainder_seconds // 60}:{remainder_seconds % 60:02}"
    )


def format_byte_size(byte_count: float) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"


def format_relative_time(timestamp: datetime, now: datetime) -> str:
    age = now - timestamp
    if age.days >= 14:
        return f"{timestamp.day} {timestamp:%b %Y}"
    for unit, plural, unit_seconds in (("day", "days", 86400), ("hour", "hours", 3600), ("min", "min", 60)):
        if age.total_seconds() >= unit_seconds:
            return f"{pluralize(int(age.total_seconds() // unit_seconds), unit, plural)} ago"
    return "just now"


def format_long_date(day: date) -> str:
    return day.strftime(f"%A {day.day} %B %Y")


def format_local_time(timestamp: datetime, zone: str) -> str:
    local_timestamp = timestamp.astimezone(ZoneInfo(zone))
    date_text = f"{local_timestamp:%A} {local_timestamp.day} {local_timestamp:%B}"
    return f"{local_timestamp:%H:%M} on {date_text} ({zone.replace('_', ' ')})"


def estimate_reading_minutes(word_count: int) -> int:
    return max(1, round(word_count / WORDS_PER_MINUTE))


def join_with_conjunction(names: Sequence[str], conjunction: str) -> str:
    """Joins `names` as in "A, B and C"."""
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def is_sentence(text: str) -> bool:
    """Returns whether `text` ends in sentence punctuation, unlike a heading or a list item."""
    return bool(_SENTENCE_END_PATTERN.search(text))


def join_sentences(sentences: Sequence[str]) -> str:
    """Joins summary sentences, with a middle dot after those that lack end punctuation, such as list items."""
    leading_sentences = (sentence if is_sentence(sentence) else f"{sentence} ·" for sentence in sentences[:-1])
    return " ".join([*leading_sentences, *sentences[-1:]])
