"""Selects the blocks that make up a page's article, given their probabilities."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, compress

from crawler.text.block_scoring import compute_weighted_length, has_sentence_terminator
from crawler.text.blocks import HEADING_TAGS, OFF_TOPIC_FLAGS, BlockFlag, PageBlock, SegmentedPage
from crawler.text.boilerplate_patterns import CROSS_REFERENCE_PATTERN, is_promotional

CONTENT_THRESHOLD = 0.65  # minimum probability of the article's first and last block
INTERIOR_CONTENT_THRESHOLD = 0.25  # lower, because dropping article text is worse than keeping boilerplate
LINK_DENSITY_THRESHOLD = 0.7  # ratio of link text above which a block is navigation
# To count as the article, a container needs this many content blocks and this share of the content text.
MIN_CONTAINER_BLOCK_COUNT = 5
MIN_CONTAINER_TEXT_RATIO = 0.4
MIN_PROSE_BLOCK_LENGTH = 80  # characters
MAX_CROSS_REFERENCE_LENGTH = 300
MAX_SUBHEADLINE_DISTANCE = 6  # blocks after the headline


def select_article_blocks(page: SegmentedPage, probabilities: Sequence[float]) -> list[bool]:
    """Returns a mask of the probable blocks, plus their supporting blocks regardless of probability."""
    blocks = page.blocks
    content_indexes = [
        index for index, block in enumerate(blocks) if block.text and probabilities[index] >= CONTENT_THRESHOLD
    ]
    if not content_indexes:
        return [False] * len(blocks)
    content_indexes = _filter_by_headline_container(
        page, _add_same_style_blocks(blocks, content_indexes, probabilities)
    )
    content_indexes = [
        i
        for i in range(content_indexes[0], content_indexes[-1] + 1)
        if blocks[i].text and probabilities[i] >= INTERIOR_CONTENT_THRESHOLD
    ]
    on_topic_mask = _compute_on_topic_mask(blocks, content_indexes)
    is_link_collection = 2 * sum(blocks[index].link_text_length for index in content_indexes) > sum(
        len(blocks[index].text) for index in content_indexes
    )
    keep_mask, seen_texts, median_index = [False] * len(blocks), set(), content_indexes[len(content_indexes) // 2]
    for index in content_indexes:
        block = blocks[index]
        # Prose is repeated for another viewport width, or as a pull quote.
        is_duplicate = block.text in seen_texts and _is_prose(block)
        is_off_topic = not (on_topic_mask[index] or _is_plain_prose(block))
        is_above_headline = index < page.headline_index < median_index and not (
            block.container.tag == "p" and _is_prose(block)
        )
        is_cross_reference = not is_link_collection and _is_cross_reference(block, blocks[index - 1])
        keep_mask[index] = not (is_duplicate or is_off_topic or is_above_headline or is_cross_reference)
        seen_texts.add(block.text)
    if any(keep_mask):
        _add_supporting_blocks(page, keep_mask, on_topic_mask)
    return keep_mask


def _add_same_style_blocks(
    blocks: Sequence[PageBlock], content_indexes: list[int], probabilities: Sequence[float]
) -> list[int]:
    """Adds the prose blocks that have the content's dominant style and reach `INTERIOR_CONTENT_THRESHOLD`."""
    (dominant_style, _), *_ = Counter(_get_style_key(blocks[index]) for index in content_indexes).most_common(1)
    uncertain_indexes = (
        index
        for index, probability in enumerate(probabilities)
        if INTERIOR_CONTENT_THRESHOLD <= probability < CONTENT_THRESHOLD
    )
    return sorted(
        content_indexes
        + [i for i in uncertain_indexes if _get_style_key(blocks[i]) == dominant_style and _is_plain_prose(blocks[i])]
    )


def _get_style_key(block: PageBlock) -> tuple[str, ...]:
    """Returns the block's tag and class, and its parent's too if it has no class."""
    return block.container.style_key[:2] if block.container.class_name else block.container.style_key


def _filter_by_headline_container(page: SegmentedPage, content_indexes: list[int]) -> list[int]:
    """Restricts `content_indexes` to the smallest container that holds the headline and much of the text.

    Blocks outside it are kept if they have the same style as a block inside.
    """
    if not 0 <= page.headline_index < len(page.blocks):
        return content_indexes
    total_length = sum(len(page.blocks[index].text) for index in content_indexes)
    for container in page.blocks[page.headline_index].container.iter_self_and_ancestors():
        contained_blocks = [page.blocks[index] for index in content_indexes if container.start <= index < container.end]
        if (
            len(contained_blocks) >= MIN_CONTAINER_BLOCK_COUNT
            and sum(len(block.text) for block in contained_blocks) >= MIN_CONTAINER_TEXT_RATIO * total_length
        ):
            style_keys = {block.container.style_key for block in contained_blocks}
            return [
                i
                for i in content_indexes
                if container.start <= i < container.end or page.blocks[i].container.style_key in style_keys
            ]
    return content_indexes


def _compute_on_topic_mask(blocks: Sequence[PageBlock], content_indexes: Sequence[int]) -> list[bool]:
    """Returns for each block whether it has no off-topic flag, ignoring the flags that most of the article has."""
    lengths_by_flags: Counter[int] = Counter()
    for index in content_indexes:
        flags = blocks[index].container.flags & OFF_TOPIC_FLAGS
        lengths_by_flags[flags] += len(blocks[index].text) * (1 if flags else 2)
    excluded_flags = OFF_TOPIC_FLAGS & ~lengths_by_flags.most_common(1)[0][0]
    return [not block.container.flags & excluded_flags for block in blocks]


def _add_supporting_blocks(page: SegmentedPage, keep_mask: list[bool], on_topic_mask: Sequence[bool]) -> None:
    """Adds the article's footnotes, code blocks, tables, headings, subheadline and pictures to `keep_mask`."""
    blocks = page.blocks
    first_index, last_index = keep_mask.index(True), len(keep_mask) - 1 - keep_mask[::-1].index(True)
    body_container = next(
        container
        for container in blocks[first_index].container.iter_self_and_ancestors()
        if container.end > last_index and container is not blocks[first_index].container
    )
    selected_texts = {block.text for block in compress(blocks, keep_mask) if _is_prose(block)}
    start, end = (body_container.start, body_container.end) if body_container.parent else (first_index, last_index)
    while (
        last_index + 1 < end
        and _is_continuation(blocks[last_index + 1])
        and blocks[last_index + 1].text not in selected_texts
    ):
        last_index += 1
    for index in range(max(start, page.headline_index + 1), len(blocks)):
        block, is_interior = blocks[index], first_index < index <= last_index
        if not block.text or keep_mask[index] or block.text in selected_texts:
            continue
        if block.container.flags & BlockFlag.FOOTNOTE:
            keep_mask[index] = not block.container.flags & BlockFlag.HIDDEN
        elif index < end:
            is_list = (
                on_topic_mask[index]
                and any(keep_mask[index - 2 : index])
                and _is_content_list(block, blocks[index - 1])
            )
            keep_mask[index] = is_list or _is_supporting_content(
                block, is_on_topic=on_topic_mask[index], is_interior=is_interior
            )
    for index in reversed(range(max(start, page.headline_index + 1), end - 1)):
        block = blocks[index]
        is_introduction = (
            block.container.tag in HEADING_TAGS
            or block.text.endswith(":")
            or blocks[index + 1].container.tag == "table"
        )
        is_teaser = (
            block.link_text_length
            and block.container.flags & BlockFlag.LIST_ITEM
            and not blocks[index + 1].container.flags & BlockFlag.LIST_ITEM
        )
        if _has_cross_reference_prefix(block.text) and len(block.text) < (
            MAX_CROSS_REFERENCE_LENGTH if block.link_text_length else MIN_PROSE_BLOCK_LENGTH / 2
        ):
            keep_mask[index] = False
        elif is_introduction and block.text and on_topic_mask[index] and not is_teaser:
            keep_mask[index] |= next(
                (keep_mask[i] for i in range(index + 1, min(index + 4, end)) if blocks[i].text), False
            )
    if 0 <= page.headline_index < len(blocks):
        keep_mask[page.headline_index] = False
        subheadline_indexes = range(
            page.headline_index + 1, min(first_index, page.headline_index + 1 + MAX_SUBHEADLINE_DISTANCE)
        )
        for index in [
            index for index in subheadline_indexes if _is_subheadline(blocks[index], is_on_topic=on_topic_mask[index])
        ][:1]:
            keep_mask[index] = True
    _add_pictures(
        page,
        keep_mask,
        on_topic_mask,
        range(page.headline_index if 0 <= page.headline_index < first_index else start, end),
    )


def _add_pictures(page: SegmentedPage, keep_mask: list[bool], on_topic_mask: Sequence[bool], indexes: range) -> None:
    blocks = page.blocks
    cumulative_text_counts = [0, *accumulate(bool(block.text) for block in blocks)]
    cumulative_selected_counts = [0, *accumulate(keep_mask)]
    for index in indexes:
        block = blocks[index]
        # A figure that opens enlarged has a class such as "modal", which sets the PROMO flag.
        is_enlargeable = (
            block.container.flags & (OFF_TOPIC_FLAGS | BlockFlag.CAPTION) == BlockFlag.PROMO | BlockFlag.CAPTION
        )
        if not block.text and (on_topic_mask[index] or is_enlargeable):
            container = next(
                container
                for container in block.container.iter_self_and_ancestors()
                if cumulative_text_counts[container.end] > cumulative_text_counts[container.start]
            )
            is_among_text = (
                cumulative_selected_counts[container.end] > cumulative_selected_counts[container.start]
                or container.start <= page.headline_index < container.end
            )
            # A teaser's thumbnail shares its container with a link to another page.
            has_link = not is_among_text and any(
                other_block.link_text_length for other_block in blocks[container.start : container.end]
            )
            keep_mask[index] = is_among_text or (bool(block.container.flags & BlockFlag.CAPTION) and not has_link)


def _has_cross_reference_prefix(text: str) -> bool:
    return bool(CROSS_REFERENCE_PATTERN.match(f"{text[:100].lower()}:"))


def _is_cross_reference(block: PageBlock, previous_block: PageBlock) -> bool:
    """Returns whether `block` only links to the site's other pages, as "Read more: …" or a list of headlines does."""
    if (
        block.link_text_length
        and len(block.text) < MAX_CROSS_REFERENCE_LENGTH
        and _has_cross_reference_prefix(block.text)
    ):
        return True
    is_introduced = previous_block.text.endswith(":") and not _has_cross_reference_prefix(previous_block.text)
    if (
        block.has_external_link
        or is_introduced
        or block.container.tag in ("table", "pre")
        or block.container.flags & BlockFlag.QUOTE
    ):
        return False
    return block.link_text_length > LINK_DENSITY_THRESHOLD * len(block.text) and not block.text.endswith(
        (".", ".”", '."')
    )


def _is_prose(block: PageBlock) -> bool:
    is_long = compute_weighted_length(block.text) >= MIN_PROSE_BLOCK_LENGTH and 4 * block.link_text_length < len(
        block.text
    )
    return is_long and has_sentence_terminator(block.text) and not block.container.flags & BlockFlag.CAPTION


def _is_plain_prose(block: PageBlock) -> bool:
    """Returns whether `block` is prose that is not hidden, a comment or promotional.

    Such a block is kept even if a class name flags it as off-topic.
    """
    is_hidden_or_comment = block.container.flags & (BlockFlag.HIDDEN | BlockFlag.COMMENT)
    return _is_prose(block) and not is_hidden_or_comment and not is_promotional(block.text.lower())


def _is_supporting_content(block: PageBlock, *, is_on_topic: bool, is_interior: bool) -> bool:
    """Returns whether `block` is a code block or table, or a paragraph or quotation inside the article's text."""
    if block.container.tag in ("pre", "table"):
        return is_on_topic and 2 * block.link_text_length < len(block.text)
    if block.container.flags & BlockFlag.QUOTE:
        return is_on_topic and is_interior
    return is_interior and block.container.tag == "p" and (_is_prose(block) if is_on_topic else _is_plain_prose(block))


def _is_continuation(block: PageBlock) -> bool:
    """Returns whether `block`, which follows the article's last block in its container, is one more paragraph."""
    return block.container.tag == "p" and not block.link_text_length and _is_plain_prose(block)


def _is_content_list(block: PageBlock, previous_block: PageBlock) -> bool:
    """Returns whether `block` is a list that is numbered or follows a heading, and so is content even if all links."""
    if (
        block.container.tag not in ("ul", "ol")
        or _has_cross_reference_prefix(previous_block.text)
        or is_promotional(previous_block.text.lower())
    ):
        return False
    return block.container.parent is previous_block.container.parent and (
        block.container.tag == "ol" or previous_block.container.tag in HEADING_TAGS
    )


def _is_subheadline(block: PageBlock, *, is_on_topic: bool) -> bool:
    if not is_on_topic:
        # A subheadline often has the class "teaser", which sets the RELATED flag.
        return (
            _is_plain_prose(block)
            and not block.link_text_length
            and block.container.flags & OFF_TOPIC_FLAGS == BlockFlag.RELATED
        )
    has_lead_flag = (
        block.container.flags & BlockFlag.LEAD
        and compute_weighted_length(block.text) >= MIN_PROSE_BLOCK_LENGTH / 2
        and not block.link_text_length
    )
    return bool(has_lead_flag or _is_prose(block)) and not block.container.flags & BlockFlag.CAPTION
