"""Chooses between the page's text and the feed's, and detects paywalls, consent prompts and bot checks by phrase."""

import re
from enum import Enum, auto

from crawler.text.boilerplate_patterns import ACCESS_BLOCK_PATTERN, CONSENT_NOTICE_PATTERN, TRUNCATION_PATTERN
from db.item_kinds import ItemKind

MIN_FULL_TEXT_LENGTH = 1200  # characters, from which a feed's text counts as the full article
MAX_TEASER_LENGTH = 400
# Thresholds for `_compute_word_overlap`.
UNRELATED_OVERLAP_THRESHOLD = 0.2
RELATED_OVERLAP_THRESHOLD = 0.4
CONTAINED_OVERLAP_THRESHOLD = 0.7
MIN_OVERLAP_WORD_COUNT = 8  # with fewer words, the overlap is not meaningful
MAX_BLOCKED_PAGE_LENGTH = 3000  # a longer page is unlikely to be only an access notice

_WORD_PATTERN = re.compile(r"[^\W\d_]{4,}")


class BodySource(Enum):
    PAGE = auto()
    FEED = auto()  # the feed's text is at least as good
    BLOCKED = auto()  # the page is an access notice, empty or unrelated


def has_truncation_marker(text: str) -> bool:
    return bool(TRUNCATION_PATTERN.search(text[-400:].lower()))


def is_full_text(feed_text: str) -> bool:
    return len(feed_text) >= MIN_FULL_TEXT_LENGTH and not has_truncation_marker(feed_text)


def is_possible_teaser(kind: ItemKind, feed_text: str, *, has_unfetched_page: bool) -> bool:
    """Returns whether `feed_text` may be incomplete. `has_unfetched_page` means that its page's text is missing."""
    if kind in ("episode", "video", "picture", "paper"):
        return False
    if kind == "link" and has_own_commentary(feed_text):
        return False
    return not is_full_text(feed_text) if has_unfetched_page else has_truncation_marker(feed_text)


def has_own_commentary(feed_text: str, page_text: str = "") -> bool:
    """Returns whether a link post's `feed_text` has original text, not only an excerpt of `page_text`."""
    lines = [
        line for line in feed_text.split("\n") if _compute_word_overlap(line, page_text) < CONTAINED_OVERLAP_THRESHOLD
    ]
    return bool(lines) and not has_truncation_marker(feed_text)


def is_block_or_consent_notice(line: str) -> bool:
    return bool(ACCESS_BLOCK_PATTERN.search(line.lower()) or CONSENT_NOTICE_PATTERN.search(line.lower()))


def is_blocked_page(title: str, feed_text: str, page_title: str, page_text: str) -> bool:
    """Returns whether the page is a paywall, consent prompt or bot check.

    An article about cookies or paywalls is distinguished by its word overlap with `title` and `feed_text`.
    """
    lines = page_text.split("\n")
    if _compute_word_overlap(f"{title} {feed_text}", page_text) >= RELATED_OVERLAP_THRESHOLD:
        # A paywall shows the article's opening, followed by a notice.
        notice_index = next((index for index in range(len(lines))[-6:] if _is_block_notice(lines[index])), None)
        return (
            len(page_text) < MAX_BLOCKED_PAGE_LENGTH
            and notice_index is not None
            and sum(map(len, lines[:notice_index])) < MIN_FULL_TEXT_LENGTH
        )
    if len(page_text) > 5 * MAX_BLOCKED_PAGE_LENGTH:
        return False
    notice_length = sum(len(line) for line in lines if is_block_or_consent_notice(line))
    if (
        _compute_word_overlap(title, page_title) < RELATED_OVERLAP_THRESHOLD
        and len(page_text) < MAX_BLOCKED_PAGE_LENGTH
    ):
        return bool(notice_length) or is_block_or_consent_notice(page_title)
    return 3 * notice_length > len(page_text) or (
        len(page_text) < MIN_FULL_TEXT_LENGTH and any(map(_is_block_notice, lines))
    )


def _is_block_notice(line: str) -> bool:
    return len(line) < MAX_TEASER_LENGTH and bool(ACCESS_BLOCK_PATTERN.search(line.lower()))


def _compute_word_overlap(reference_text: str, text: str) -> float:
    """Returns the fraction of the words in the first 1,000 characters of `reference_text` that occur in `text`."""
    words, lowercase_text = set(_WORD_PATTERN.findall(reference_text[:1000].lower())), text.lower()
    return sum(word in lowercase_text for word in words) / len(words) if words else 1


def choose_body_source(
    kind: ItemKind, title: str, feed_text: str, page_title: str, page_text: str, *, is_media: bool
) -> BodySource:
    """Chooses which text to keep. `is_media` marks a recording or a discussion, whose page is mostly other things."""
    if kind == "link" and has_own_commentary(feed_text, page_text):
        return BodySource.FEED
    # A report's feed item may hold only a picture. A comic's page is short, and mostly site boilerplate.
    if kind == "picture" and len(page_text) < (MIN_FULL_TEXT_LENGTH if feed_text else MAX_TEASER_LENGTH * 1.5):
        return BodySource.FEED
    if not page_text or is_blocked_page(title, feed_text, page_title, page_text):
        return BodySource.BLOCKED
    if _is_unrelated(title, feed_text, page_title, page_text):
        return BodySource.BLOCKED
    if kind == "picture":
        return (
            BodySource.PAGE
            if not feed_text or _compute_word_overlap(feed_text, page_text) >= RELATED_OVERLAP_THRESHOLD
            else BodySource.FEED
        )
    if has_truncation_marker(feed_text):
        return BodySource.PAGE if len(page_text) > len(feed_text) / 2 else BodySource.BLOCKED
    if len(feed_text) >= 0.9 * len(page_text):
        return BodySource.FEED
    overlap = _compute_word_overlap(feed_text, page_text)
    if is_full_text(feed_text) and overlap < CONTAINED_OVERLAP_THRESHOLD:
        return BodySource.FEED
    is_teaser_only = (
        len(feed_text) < MAX_TEASER_LENGTH
        and len(page_text) >= MIN_FULL_TEXT_LENGTH
        and overlap >= RELATED_OVERLAP_THRESHOLD
    )
    return BodySource.FEED if is_media and feed_text and not is_teaser_only else BodySource.PAGE


def _is_unrelated(title: str, feed_text: str, page_title: str, page_text: str) -> bool:
    """Returns whether the page is unrelated to the item, such as a front page or an unrecognised access notice."""
    if len(_WORD_PATTERN.findall(feed_text[:1000])) < MIN_OVERLAP_WORD_COUNT or title in page_title:
        return False
    return (
        _compute_word_overlap(title, f"{page_title} {page_text}") < RELATED_OVERLAP_THRESHOLD
        and _compute_word_overlap(feed_text, page_text) < UNRELATED_OVERLAP_THRESHOLD
    )


def is_article_preview(page_text: str, page_title: str, title: str) -> bool:
    """Returns whether a blocked page shows the article's opening, as paywalls do."""
    return _compute_word_overlap(title, page_title) >= 0.5 and not is_block_or_consent_notice(
        page_text.partition("\n")[0]
    )


def has_trailing_block_notice(page_text: str) -> bool:
    """Returns whether `page_text` ends in a paywall notice."""
    return any(map(_is_block_notice, page_text.split("\n")[-2:]))


def is_same_title(first_title: str, later_title: str) -> bool:
    return _compute_word_overlap(first_title, later_title) >= CONTAINED_OVERLAP_THRESHOLD
