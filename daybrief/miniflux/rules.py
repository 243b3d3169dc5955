"""Converts Miniflux's block and keep rules to filters, where their patterns are literal phrases."""

import re
from collections.abc import Iterator
from typing import Any

from presentation.services.reading.item_filters import FilterAction, FilterField, ItemFilter

FILTER_FIELD_BY_RULE_FIELD: dict[str, FilterField] = {
    "EntryTitle": "title",
    "EntryContent": "text",
    "EntryAuthor": "author",
    "EntryTag": "tag",
}
FILTER_ACTION_BY_RULE_TYPE: dict[str, FilterAction] = {"block": "drop", "keep": "keep"}

_LITERAL_PHRASE_PATTERN = re.compile(r"(?=.*\w)(?:[\w ,:;'’&@#%!/-]|\\[^\w\s])+")


def parse_rule_phrases(pattern: str) -> list[str] | None:
    """Returns the phrases of a `pattern` that is only an alternation of literals, or None for any other regex."""
    pattern = re.sub(r"^\(\?i\)|\\b", "", pattern.strip()).removeprefix(".*").removesuffix(".*")
    if group_match := re.fullmatch(r"\((?:\?i?:)?(.*)\)", pattern):
        pattern = group_match[1]
    alternatives = pattern.split("|")
    return (
        [re.sub(r"\\(.)", r"\1", alternative) for alternative in alternatives]
        if all(map(_LITERAL_PHRASE_PATTERN.fullmatch, alternatives))
        else None
    )


def convert_miniflux_rules(record: dict[str, Any], feed_id: int | None) -> Iterator[tuple[str, list[ItemFilter]]]:
    """Yields each rule of a feed or account `record` with its equivalent filters, or [] if it has none."""
    for rule_type, action in FILTER_ACTION_BY_RULE_TYPE.items():
        if pattern := record.get(f"{rule_type}list_rules"):
            phrases = parse_rule_phrases(pattern) or []
            fields: list[FilterField] = ["title", "author", "tag"] if phrases else []
            yield pattern, [ItemFilter(action, field, phrases, feed_id) for field in fields]
        for line in filter(str.strip, (record.get(f"{rule_type}_filter_entry_rules") or "").splitlines()):
            rule_field, _, pattern = line.strip().partition("=")
            field, rule_phrases = FILTER_FIELD_BY_RULE_FIELD.get(rule_field), parse_rule_phrases(pattern)
            yield line, [ItemFilter(action, field, rule_phrases, feed_id)] if field and rule_phrases else []
