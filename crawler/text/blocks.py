"""Segments a page into blocks (paragraphs, headings, lists, tables, code, pictures) and their containers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from selectolax.lexbor import LexborNode

from nlp.memo import Memo

MAX_CAPTION_LENGTH = 600  # characters
MAX_CLASS_NAME_LENGTH = 100
MAX_MEAN_CELL_LENGTH = 400  # characters; a table with longer cells is used for layout, not data


class BlockFlag:
    """Bit flags for an element's role, derived from its tag and attributes. Descendants inherit them.

    The groups of `_FLAG_NAME_PATTERN` must have these names, and the trained weights depend on the bit order.
    """

    ARTICLE, BODY, QUOTE, LIST_ITEM, CELL, LINK, LEAD, FOOTNOTE = (1 << n for n in range(8))
    HEADER, FOOTER, ASIDE, FORM, COMMENT, RELATED, PROMO, BYLINE, CAPTION, HIDDEN = (1 << n for n in range(8, 18))


BLOCK_FLAG_COUNT = BlockFlag.HIDDEN.bit_length()

OFF_TOPIC_FLAGS = (
    BlockFlag.FOOTER
    | BlockFlag.ASIDE
    | BlockFlag.COMMENT
    | BlockFlag.RELATED
    | BlockFlag.PROMO
    | BlockFlag.BYLINE
    | BlockFlag.HIDDEN
)
_PERIPHERAL_FLAGS = (
    BlockFlag.FOOTER | BlockFlag.ASIDE | BlockFlag.RELATED | BlockFlag.PROMO | BlockFlag.BYLINE | BlockFlag.COMMENT
)
# The only flags that the headline's ancestors keep.
_HEADLINE_ANCESTOR_MASK = BlockFlag.ARTICLE | BlockFlag.BODY | BlockFlag.HEADER

_LAYOUT_FLAGS = (
    BlockFlag.ASIDE | BlockFlag.PROMO | BlockFlag.BYLINE | BlockFlag.FORM | BlockFlag.CAPTION | BlockFlag.LEAD
)
_QUOTATION_MASK = ~(BlockFlag.CAPTION | BlockFlag.PROMO)  # a blockquote may be in a figure or a "social" container

_FLAGS_BY_TAG = {
    "article": BlockFlag.ARTICLE,
    "blockquote": BlockFlag.QUOTE,
    "li": BlockFlag.LIST_ITEM,
    "td": BlockFlag.CELL,
    "a": BlockFlag.LINK,
    "header": BlockFlag.HEADER,
    "footer": BlockFlag.FOOTER,
    "aside": BlockFlag.ASIDE,
    "form": BlockFlag.FORM,
    "figure": BlockFlag.CAPTION,
    "figcaption": BlockFlag.CAPTION,
}
_FLAG_NAME_PATTERN = re.compile(
    r"""\b(?: (?P<BODY> (?:article|entry|post|story|blog|rich)\ ?(?:body|content|text) | prose | markdown )
        | (?P<LEAD> lead | lede | standfirst | dek | deck | intro\w* | summary | excerpt | sub\ ?(?:title|head\w*) )
        | (?P<FOOTNOTE> (?:foot|end|side)notes? )
        | (?P<FOOTER> footer | contentinfo | copyright | disclaimer | no\ ?print | nocontent )
        | (?P<ASIDE> sidebar | rail | complementary | nav | navigation | menu | breadcrumbs? | toc | pagination )
        | (?P<COMMENT> comments? | commentlist | replies | disqus | respond )
        | (?P<RELATED> related\w* | recommend\w* | recirc\w* | popular | trending | teasers? | outbrain | taboola )
        | (?P<PROMO> ads? | advert\w* | sponsor\w* | promo\w* | banner | share\w* | sharing | newsletter\w* | signup
            | social(?!\ (?:media\ )?embed) | subscribe | subscription | cta | donate | cookies? | consent
            | modal | popup )
        | (?P<BYLINE> byline | authors? | avatar | bio | meta(?:data)? | tags | timestamp | date )
        | (?P<CAPTION> \w*captions? | credits? | gallery | slideshow | carousel )
        | (?P<HIDDEN> sr\ only | screen\ ?reader | visually\ ?hidden | tooltip ) )\b""",
    re.VERBOSE,
)
# Classes such as "has-sidebar" describe an element's state or topic, not its role.
_STATE_CLASS_PATTERN = re.compile(r"(?:has|with|no(?!.print)|is|category|tag|topic|format|type)[-_]")
_WORD_BREAK_PATTERN = re.compile(r"[-_\d]+|(?<=[a-z])(?=[A-Z])")
_HOST_PATTERN = re.compile(r"(?:https?:)?//(?:www\.)?([^/]*)")
_HIDDEN_STYLE_PATTERN = re.compile(r"display:\s*none|visibility:\s*hidden")
_COLLAPSED_CLASS_PATTERN = re.compile(
    "more|rest|full|fold|expand|collaps|accordion|spoiler|answer|panel", re.IGNORECASE
)

HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_MEDIA_TAGS = ("img", "video", "audio", "iframe")
_PROSE_TAGS = ("p", "pre", "table", "blockquote", "figcaption")
_LIST_TAGS = ("ul", "ol")
_OTHER_BLOCK_TAGS = "div td dl figure section article header footer aside main form center details summary"
_BLOCK_TAGS = (*_PROSE_TAGS, *HEADING_TAGS, *_OTHER_BLOCK_TAGS.split())
_CAPTION_SELECTOR = "span[class*=aption], span[class*=credit]"
# These are blocks only if their list or table is split.
_LIST_AND_TABLE_CHILD_TAGS = frozenset({"li", "dt", "dd", "tr", "th"})


@dataclass(slots=True, eq=False)
class Container:
    """An element that contains the blocks `SegmentedPage.blocks[start:end]`."""

    tag: str
    class_name: str  # its first class
    own_flags: int  # `BlockFlag` bits from its own tag and attributes
    flags: int  # `own_flags` and the inherited flags
    parent: Container | None
    start: int
    end: int

    @property
    def style_key(self) -> tuple[str, ...]:
        """The tag and first class of the element and of its parent. Elements with equal keys are styled alike."""
        return (self.tag, self.class_name, self.parent.tag, self.parent.class_name) if self.parent else ()

    def iter_self_and_ancestors(self) -> Iterator[Container]:
        container: Container | None = self
        while container:
            yield container
            container = container.parent


@dataclass(slots=True, eq=False)
class PageBlock:
    container: Container  # the block's own element
    nodes: list[LexborNode]
    text: str
    has_media: bool
    link_text_length: int = 0  # characters
    has_external_link: bool = False  # its first link is to another site
    caption_blocks: list[PageBlock] = field(default_factory=list)

    @property
    def html(self) -> str:
        return "".join(node.html or "" for node in self.nodes)


@Memo
def _parse_name_flags(name: str) -> int:
    """Returns the `BlockFlag` bits that one class name, id or role implies."""
    words = (
        "" if _STATE_CLASS_PATTERN.match(name) else _WORD_BREAK_PATTERN.sub(" ", name[:MAX_CLASS_NAME_LENGTH]).lower()
    )
    return sum({getattr(BlockFlag, match.lastgroup or "") for match in _FLAG_NAME_PATTERN.finditer(words)})


def _collect_ancestor_ids(nodes: Iterable[LexborNode]) -> set[int]:
    ancestor_ids: set[int] = set()
    for node in nodes:
        ancestor = node.parent
        while ancestor is not None and (node_id := ancestor.mem_id) not in ancestor_ids:
            ancestor_ids.add(node_id)
            ancestor = ancestor.parent
    return ancestor_ids


def _is_data_table(table: LexborNode) -> bool:
    if table.css_first("td table, h1"):
        return False
    cell_count = len(table.css("td"))
    return bool(table.css_first("th, pre")) or (
        cell_count >= 4 and len(table.text(strip=True)) < MAX_MEAN_CELL_LENGTH * cell_count
    )


class SegmentedPage:
    """A page's blocks in document order. `headline_index` is the index of the headline's block, or -1."""

    def __init__(self, body: LexborNode, headline: LexborNode | None, site_host: str) -> None:
        self.blocks: list[PageBlock] = []
        self.containers: list[Container] = []  # each after its parent
        self.headline_index = -1
        nodes_by_tag = defaultdict(list)
        for node in body.traverse():
            nodes_by_tag[node.tag].append(node)
        elements = [node for tag in _BLOCK_TAGS for node in nodes_by_tag[tag]] + body.css(_CAPTION_SELECTOR)
        list_nodes, media_nodes = (
            [node for tag in tags for node in nodes_by_tag[tag]] for tags in (_LIST_TAGS, _MEDIA_TAGS)
        )
        self._block_element_ids = {node.mem_id for node in elements + list_nodes}
        # A list is one block, with the lists in it, unless it holds paragraphs.
        self._split_element_ids = _collect_ancestor_ids(
            elements + [node for node in list_nodes if not _is_in_list_item(node)]
        )
        self._split_element_ids -= {
            node.mem_id for node in (*nodes_by_tag["pre"], *filter(_is_data_table, nodes_by_tag["table"]))
        }
        self._prose_ancestor_ids = _collect_ancestor_ids(node for tag in _PROSE_TAGS for node in nodes_by_tag[tag])
        self._media_ancestor_ids = _collect_ancestor_ids(media_nodes) | {node.mem_id for node in media_nodes}
        self._headline_ancestor_ids = _collect_ancestor_ids([headline]) if headline else set()
        self._headline_id = headline and headline.mem_id
        # Maps each node of a block to that block, and each split element to None.
        self._blocks_by_node_id: dict[int, PageBlock | None] = {body.mem_id: None}
        self._split_element(body, self._add_container("body", "", 0, None))
        self._measure_link_text(nodes_by_tag["a"], site_host)
        self._clear_layout_flags()

    def _measure_link_text(self, anchors: list[LexborNode], site_host: str) -> None:
        for anchor in anchors:
            node = anchor
            while node.mem_id not in self._blocks_by_node_id and (parent := node.parent) is not None:
                node = parent
            block = self._blocks_by_node_id.get(node.mem_id)
            if block and block.link_text_length < len(block.text) and (href := anchor.attrs.get("href")) is not None:
                if not block.link_text_length:
                    block.has_external_link = _extract_host(href) not in ("", site_host)
                block.link_text_length = min(
                    len(block.text), block.link_text_length + len(" ".join(anchor.text().split()))
                )

    def _clear_layout_flags(self) -> None:
        """Clears `_LAYOUT_FLAGS` on containers with most of the prose, where "sidebar" only names a layout."""
        prose_lengths = (
            len(block.text) - block.link_text_length
            if len(block.text) > 80 and not block.container.flags & BlockFlag.COMMENT
            else 0
            for block in self.blocks
        )
        cumulative_lengths = [0, *accumulate(prose_lengths)]
        flagged_containers = [
            container
            for container in self.containers
            if container.own_flags & _LAYOUT_FLAGS and container.end - container.start > 2
        ]
        if main_containers := {
            container
            for container in flagged_containers
            if cumulative_lengths[container.end] - cumulative_lengths[container.start] > 0.6 * cumulative_lengths[-1]
        }:
            for container in self.containers:
                container.flags = _merge_parent_flags(
                    container.own_flags & ~_LAYOUT_FLAGS if container in main_containers else container.own_flags,
                    container.parent,
                )

    def _add_container(self, tag: str, class_name: str, own_flags: int, parent: Container | None) -> Container:
        start = len(self.blocks)
        container = Container(tag, class_name, own_flags, _merge_parent_flags(own_flags, parent), parent, start, start)
        self.containers.append(container)
        return container

    def _add_element_container(self, node: LexborNode, node_id: int, parent: Container) -> Container:
        tag, first_class = node.tag or "", ""
        flags = _FLAGS_BY_TAG.get(tag, 0)
        if attributes := node.attributes:
            get_attribute = attributes.get
            if names := (get_attribute("class") or "").split():
                first_class = names[0]
            if tag not in HEADING_TAGS and (len(attributes) > 1 or not names):  # a heading's id is a slug of its text
                names += filter(
                    None,
                    (
                        get_attribute("id"),
                        get_attribute("role"),
                        get_attribute("itemprop") or get_attribute("data-testid"),
                    ),
                )
            for name in names:
                flags |= _parse_name_flags[name]
            is_hidden = "hidden" in attributes or (
                "style" in attributes and _HIDDEN_STYLE_PATTERN.search(get_attribute("style") or "")
            )
            if is_hidden and not _COLLAPSED_CLASS_PATTERN.search(" ".join(names)):
                flags |= BlockFlag.HIDDEN
        if node_id == self._headline_id:
            self.headline_index = len(self.blocks)
        return self._add_container(
            tag,
            first_class,
            flags & _HEADLINE_ANCESTOR_MASK if node_id in self._headline_ancestor_ids else flags,
            parent,
        )

    def _split_element(self, element: LexborNode, parent: Container) -> None:
        inline_nodes: list[LexborNode] = []
        for node in element.iter(include_text=True):
            node_id = node.mem_id
            if (
                node_id in self._block_element_ids
                or node_id in self._split_element_ids
                or node.tag in _LIST_AND_TABLE_CHILD_TAGS
            ):
                if inline_nodes:
                    self._add_block(inline_nodes, parent)
                    inline_nodes = []
                if node_id not in self._split_element_ids:
                    self._add_block([node], parent, node_id)
                    continue
                container = self._add_element_container(node, node_id, parent)
                if container.own_flags & _PERIPHERAL_FLAGS and node_id not in self._prose_ancestor_ids:
                    # A menu or a list of teasers is one block: its children are not worth scoring.
                    self._add_block([node], container)
                    container.end = len(self.blocks)
                else:
                    self._blocks_by_node_id[node_id] = None
                    self._split_element(node, container)
            elif inline_nodes or not (node.is_empty_text_node or node.is_comment_node):
                inline_nodes.append(node)
        if inline_nodes:
            self._add_block(inline_nodes, parent)
        parent.end = len(self.blocks)

    def _add_block(self, nodes: list[LexborNode], parent: Container, node_id: int | None = None) -> None:
        """Adds a block for `nodes`: one element if `node_id` is given, or else a run of inline nodes."""
        if node_id:
            text, node_ids = nodes[0].text(), [node_id]
        else:
            text = "".join([node.text() for node in nodes if not node.is_comment_node])
            node_ids = [node.mem_id for node in nodes]
        text, has_media = " ".join(text.split()), not self._media_ancestor_ids.isdisjoint(node_ids)
        if not text and not has_media:
            return
        container = (
            self._add_element_container(nodes[0], node_id, parent)
            if node_id
            else self._add_container("", "", 0, parent)
        )
        block = PageBlock(container, nodes, text, has_media, len(text) if container.flags & BlockFlag.LINK else 0)
        for member_id in node_ids:
            self._blocks_by_node_id[member_id] = block
        if container.flags & BlockFlag.CAPTION and self.blocks and _is_caption(block, self.blocks[-1]):
            self.blocks[-1].caption_blocks.append(block)
        else:
            self.blocks.append(block)
            container.end = len(self.blocks)


def _merge_parent_flags(own_flags: int, parent: Container | None) -> int:
    flags = own_flags | (parent.flags if parent else 0)
    return flags & _QUOTATION_MASK if own_flags & BlockFlag.QUOTE else flags


def _extract_host(href: str) -> str:
    return match[1] if (match := _HOST_PATTERN.match(href)) else ""


def _is_in_list_item(node: LexborNode) -> bool:
    return (parent := node.parent) is not None and parent.tag == "li"


def _is_caption(block: PageBlock, previous_block: PageBlock) -> bool:
    if not (previous_block.has_media and not previous_block.text and not block.has_media):
        return False
    is_code_or_table = block.container.tag in ("pre", "table")
    return (
        not is_code_or_table
        and sum(len(caption_block.text) for caption_block in (*previous_block.caption_blocks, block))
        <= MAX_CAPTION_LENGTH
    )
