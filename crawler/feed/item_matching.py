"""Matches the items that a feed lists with its stored items.

No single field is reliable: GUIDs change, repeat or are missing, links are shared or corrected, and titles are edited.
So each rule needs two fields to agree, and the most reliable rule is tried first.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from crawler.feed.parsed_feed import ParsedItem
from crawler.hashing import compute_hash64
from crawler.url_normalization import compute_url_key, resolve_url, strip_tracking_parameters
from db.feeds.items import Item, ItemHashes


def compute_item_hashes(parsed_item: ParsedItem, source_hash: int) -> ItemHashes:
    url_key, fragment = (
        (compute_url_key(parsed_item.url), parsed_item.url.partition("#")[2]) if parsed_item.url else (None, "")
    )
    # A GUID that equals the link adds no information, and changes with the link's tracking parameters.
    guid_url = resolve_url(parsed_item.guid)
    is_guid_same_as_link = (
        guid_url
        and compute_url_key(strip_tracking_parameters(guid_url)) == url_key
        and (fragment or "#" not in guid_url)
    )
    return ItemHashes(
        source=source_hash,
        guid=compute_hash64(parsed_item.guid) if parsed_item.guid and not is_guid_same_as_link else None,
        link=compute_hash64(url_key, fragment) if url_key else None,
        page=compute_hash64(url_key) if url_key else None,
        title=compute_hash64(parsed_item.title),
        date=compute_hash64(parsed_item.published) if parsed_item.published else None,
        body=compute_hash64(parsed_item.body.text) if parsed_item.body.text else None,
    )


def deduplicate_items(items: Iterable[Item]) -> list[Item]:
    """Keeps only the first occurrence of each item that a feed lists more than once."""
    seen_keys: set[Hashable] = set()
    unique_items = []
    for item in items:
        hashes = item.hashes
        keys: set[Hashable] = {
            (hashes.link, hashes.title, hashes.date, hashes.body if not (hashes.link and hashes.date) else None)
        }
        if hashes.link and hashes.body:
            keys.add(hashes._replace(source=0, date=None))
        if not keys & seen_keys:
            unique_items.append(item)
        seen_keys |= keys
    return unique_items


@dataclass(frozen=True)
class ItemMatchRules:
    """The matching rules that depend on which GUIDs and links are not unique within a feed."""

    repeated_guids: set[int | None]
    shared_links: set[int | None]
    has_distinct_links: bool

    @classmethod
    def from_items(cls, listed_items: Sequence[Item], stored_items: Sequence[Item]) -> ItemMatchRules:
        def find_repeated_hashes(field_name: str) -> set[int | None]:
            counters = (
                Counter(getattr(item.hashes, field_name) for item in items) for items in (listed_items, stored_items)
            )
            return {None} | {
                value for counter in counters for value, occurrence_count in counter.items() if occurrence_count > 1
            }

        return cls(
            find_repeated_hashes("guid"),
            find_repeated_hashes("link"),
            len({item.hashes.link for item in listed_items}) > 1,
        )

    def matches_by_guid(self, new_item: Item, old_item: Item) -> bool:
        """Returns whether two items with equal GUIDs are the same item. Otherwise the GUID was reused."""
        new_hashes, old_hashes = new_item.hashes, old_item.hashes
        if new_hashes.guid in self.repeated_guids:
            return False
        has_equal_field = (
            new_hashes.link == old_hashes.link
            or new_hashes.title == old_hashes.title
            or _is_present_and_equal(new_hashes.body, old_hashes.body)
        )
        return has_equal_field or (new_hashes.date == old_hashes.date and _has_similar_title(new_item, old_item))

    def matches_by_link_and_title(self, new_item: Item, old_item: Item) -> bool:
        """Returns whether two items with equal links and titles are the same item.

        Otherwise they are a series that is published at one URL, such as a daily forecast.
        """
        new_hashes, old_hashes = new_item.hashes, old_item.hashes
        is_permalink = new_hashes.link not in self.shared_links and self.has_distinct_links
        return (
            is_permalink
            or new_hashes.date == old_hashes.date
            or (new_hashes.body == old_hashes.body and (new_hashes.body is not None or new_hashes.link is not None))
        )

    def matches_by_link(self, new_item: Item, old_item: Item) -> bool:
        new_hashes, old_hashes = new_item.hashes, old_item.hashes
        if new_hashes.link in self.shared_links:
            return _is_present_and_equal(new_hashes.body, old_hashes.body) and new_hashes.date == old_hashes.date
        return (
            _is_present_and_equal(new_hashes.body, old_hashes.body)
            or (new_hashes.title != old_hashes.title and _has_similar_title(new_item, old_item))
            or (self.has_distinct_links and not _is_present_and_different(new_hashes.guid, old_hashes.guid))
        )


def _is_present_and_equal(new_hash: int | None, old_hash: int | None) -> bool:
    return new_hash is not None and new_hash == old_hash


def _is_present_and_different(new_hash: int | None, old_hash: int | None) -> bool:
    return new_hash is not None and old_hash is not None and new_hash != old_hash


def _has_similar_title(new_item: Item, old_item: Item) -> bool:
    """Returns whether one title looks like an edit of the other: they share over half of the shorter one's words."""
    new_words, old_words = (set(re.findall(r"\w+", item.title.lower())) for item in (new_item, old_item))
    return 2 * len(new_words & old_words) > min(len(new_words), len(old_words)) > 1


def _has_moved_host(new_item: Item, old_item: Item) -> bool:
    """Returns whether two items differ in host but have the same path, query and date, as after a site migration."""
    new_url, old_url = urlsplit(new_item.url or ""), urlsplit(old_item.url or "")
    is_same_path = (new_url.path.rstrip("/"), new_url.query) == (old_url.path.rstrip("/"), old_url.query)
    return (
        bool(new_url.netloc and old_url.netloc)
        and new_url.netloc != old_url.netloc
        and is_same_path
        and new_item.hashes.date == old_item.hashes.date
    )


def match_items(listed_items: Sequence[Item], stored_items: Sequence[Item]) -> list[Item | None]:
    """Returns the stored item that matches each of `listed_items`, or None. No stored item is matched twice."""
    match_rules = ItemMatchRules.from_items(listed_items, stored_items)
    rules: list[tuple[Callable[[ItemHashes], Hashable], Callable[[Item, Item], bool]]] = [
        (
            lambda hashes: (hashes.guid, hashes.link, hashes.title, hashes.date, hashes.body),
            lambda new_item, old_item: True,
        ),
        (lambda hashes: hashes.guid, match_rules.matches_by_guid),
        (lambda hashes: (hashes.link, hashes.title), match_rules.matches_by_link_and_title),
        (
            lambda hashes: hashes.link if hashes.link not in match_rules.shared_links else (hashes.link, hashes.body),
            match_rules.matches_by_link,
        ),
        # The URL was corrected, and the GUID changed with it.
        (
            lambda hashes: (hashes.title, hashes.date, hashes.body),
            lambda new_item, old_item: bool(new_item.hashes.date or new_item.hashes.body),
        ),
        (lambda hashes: hashes.title, _has_moved_host),
    ]
    matches: list[Item | None] = [None] * len(listed_items)
    unmatched_items = {item.id: item for item in stored_items}
    for get_key, is_match in rules:
        items_by_key = defaultdict(list)
        for old_item in unmatched_items.values():
            items_by_key[get_key(old_item.hashes)].append(old_item)
        for index, new_item in enumerate(listed_items):
            if not matches[index]:
                candidates = (
                    old_item
                    for old_item in items_by_key[get_key(new_item.hashes)]
                    if old_item.id in unmatched_items and is_match(new_item, old_item)
                )
                if match := next(candidates, None):
                    matches[index] = unmatched_items.pop(match.id)
    return matches
