"""Normalizes and validates email addresses."""

import re
import unicodedata

from db.errors import DaybriefError

MAX_EMAIL_LENGTH = 254

_ATOM_PATTERN = r"[^\s@<>()\[\],;:\\\".]+"
_EMAIL_PATTERN = re.compile(rf"{_ATOM_PATTERN}(\.{_ATOM_PATTERN})*@{_ATOM_PATTERN}(\.{_ATOM_PATTERN})*")


def normalize_email(raw_email: str) -> str:
    """Strips whitespace and the invisible format characters (Cf) that address books and spreadsheets add."""
    return "".join(char for char in raw_email if unicodedata.category(char) != "Cf").strip()


def validate_email(raw_email: str) -> str:
    email = normalize_email(raw_email)
    if len(email) > MAX_EMAIL_LENGTH or not email.isprintable() or not _EMAIL_PATTERN.fullmatch(email):
        raise DaybriefError(f"“{email[:60]}” is not an e-mail address. It should look like ada@example.org.")
    return email
