"""Reduces BCP 47 language tags to the codes under which articles are stored."""

import re

UNKNOWN_LANGUAGE = "und"

_LANGUAGE_TAG_PATTERN = re.compile(r"([a-z]{2,3})(?:[-_].*)?")
_LANGUAGE_ALIASES = {"nb": "no", "nn": "no", "iw": "he"}


def extract_language_code(tag: str | None) -> str | None:
    """Returns the language code of a `tag` such as "pt-BR", or None if the tag is invalid or undetermined."""
    match = _LANGUAGE_TAG_PATTERN.fullmatch((tag or "").strip().lower())
    return _LANGUAGE_ALIASES.get(match[1], match[1]) if match and match[1] != UNKNOWN_LANGUAGE else None
