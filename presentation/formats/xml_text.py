"""Sanitizes text for Atom and OPML output."""

import re

_INVALID_XML_CHAR_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def replace_invalid_xml_chars(document: str) -> str:
    """Substitutes a space for each character that is invalid in XML, even when escaped."""
    return _INVALID_XML_CHAR_PATTERN.sub(" ", document)
