"""Computes the signed 64-bit hashes that the crawler stores in `bigint` columns."""

from hashlib import blake2b


def compute_hash64(*parts: object) -> int:
    """Hashes `parts` into a signed 64-bit integer, to fit a `bigint` column."""
    data = b"\0".join(part if isinstance(part, bytes) else str(part).encode(errors="replace") for part in parts)
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)
