"""Finds a page's main headline, and removes the other articles on the page."""

import re

from selectolax.lexbor import LexborNode

MIN_LIVE_BLOG_UPDATE_COUNT = 3  # from this many, sibling articles may be a live blog's updates

_WORD_PATTERN = re.compile(r"\w+")


def find_headline(body: LexborNode, *titles: str) -> LexborNode | None:
    """Returns the heading that is most similar to any of `titles`, or else the first h1."""
    title_word_sets = [set(_WORD_PATTERN.findall(title.lower())) for title in titles if title]

    def score_heading(heading: LexborNode) -> float:
        words = set(_WORD_PATTERN.findall(heading.text(separator=" ").lower()))
        similarity = max(
            (len(words & title_words) / (len(words | title_words) or 1) for title_words in title_word_sets), default=0
        )
        return similarity + 0.3 if heading.tag == "h1" and words else similarity * (similarity > 0.5)

    best_heading = max(body.css("h1, h2"), key=score_heading, default=None)
    return best_heading if best_heading and score_heading(best_heading) else None


def remove_other_articles(body: LexborNode, headline: LexborNode) -> None:
    """Removes the articles appended for infinite scrolling: siblings of this one, or those with the same structure."""
    headline_path = _list_path_from_root(headline)
    article = next((node for node in reversed(headline_path) if node.tag == "article"), None)
    if article and article.parent and len(article.css("p")) > 1:
        sibling_articles = [
            node for node in article.parent.iter() if node.tag == "article" and node.mem_id != article.mem_id
        ]
        for other_node in sibling_articles if len(sibling_articles) < MIN_LIVE_BLOG_UPDATE_COUNT else ():
            if other_node.css_first("h1, h2"):
                other_node.decompose()
    for other_node in reversed(body.css("h1") if headline.tag == "h1" else []):
        other_path = _list_path_from_root(other_node)
        diverging_pairs = [(a, b) for a, b in zip(headline_path, other_path, strict=False) if a.mem_id != b.mem_id]
        has_same_structure = len(headline_path) == len(other_path) and all(
            _format_style_key(a) == _format_style_key(b) for a, b in diverging_pairs
        )
        # A manual's sections may each have an h1 too.
        if has_same_structure and any(
            b.tag == "article" or re.search("article|story|post", _format_style_key(b)) for _, b in diverging_pairs[:-1]
        ):
            for node in list(diverging_pairs[0][1].iter(include_text=True)):
                node.decompose(recursive=False)


def _list_path_from_root(node: LexborNode) -> list[LexborNode]:
    path = [node]
    while (parent := path[-1].parent) is not None:
        path.append(parent)
    return path[::-1]


def _format_style_key(node: LexborNode) -> str:
    class_name = (node.attributes.get("class") or "").strip().partition(" ")[0]
    return f"{node.tag} {class_name.rstrip('0123456789')}"
