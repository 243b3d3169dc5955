"""Generates and hashes the random secrets of sessions, account links and API tokens."""

import hashlib
import secrets


def generate_secret() -> str:
    return secrets.token_urlsafe(32)


def hash_secret(secret: str) -> bytes:
    """Hashes `secret` for storage. It has 256 bits of entropy, so a fast hash is sufficient."""
    return hashlib.sha256(secret.encode()).digest()
