"""A memoising `dict`, so that `map` can look up all words of a text with no Python call on a cache hit."""

from collections.abc import Callable

MAX_MEMO_ENTRIES = 30_000
MAX_MEMO_KEY_LENGTH = 100


class Memo[ValueT](dict[str, ValueT]):
    """Caches `compute_value(key)` as `memo[key]`. It is cleared when it reaches MAX_MEMO_ENTRIES."""

    def __init__(self, compute_value: Callable[[str], ValueT]) -> None:
        self._compute_value = compute_value

    def __missing__(self, key: str) -> ValueT:
        value = self._compute_value(key)
        if len(self) >= MAX_MEMO_ENTRIES:
            self.clear()
        if len(key) <= MAX_MEMO_KEY_LENGTH:
            self[key] = value
        return value
