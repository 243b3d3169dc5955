"""Renders a page's selected blocks as HTML."""

from collections.abc import Sequence

from crawler.text.blocks import HEADING_TAGS, Container, PageBlock, SegmentedPage

_STRUCTURAL_TAGS = frozenset({"ul", "ol", "li", "dl", "dt", "dd", "blockquote"}) | HEADING_TAGS


def render_page_blocks(page: SegmentedPage, keep_mask: Sequence[bool]) -> str:
    """Renders the blocks that `keep_mask` selects, inside their original lists and blockquotes."""
    parts: list[str] = []
    open_containers: list[Container] = []
    selected_blocks = [(index, block) for index, block in enumerate(page.blocks) if keep_mask[index]]
    for index, block in selected_blocks:
        while open_containers and open_containers[-1].end <= index:
            parts.append(f"</{open_containers.pop().tag}>")
        ancestors = [
            container
            for container in block.container.iter_self_and_ancestors()
            if container.tag in _STRUCTURAL_TAGS and container is not block.container
        ]
        for container in reversed(ancestors):
            is_layout = container.start <= page.headline_index < container.end
            if container not in open_containers and not is_layout:
                open_containers.append(container)
                parts.append(f"<{container.tag}>")
        parts.append(_render_block(block))
    return "".join([*parts, *(f"</{container.tag}>" for container in reversed(open_containers))])


def _render_block(block: PageBlock) -> str:
    if block.caption_blocks:
        caption_html = " ".join(
            caption_block.nodes[0].inner_html or "" if caption_block.container.tag else caption_block.html
            for caption_block in block.caption_blocks
        )
        picture_html = block.nodes[0].inner_html if block.container.tag else block.html
        return f"<figure>{picture_html}<figcaption>{caption_html}</figcaption></figure>"
    if block.container.tag in ("td", "th", "tr", "span", "figcaption", ""):
        return f"<p>{block.nodes[0].inner_html if block.container.tag else block.html}</p>"
    return block.html
