"""Finds an article's further pages, whose URLs are the first page's URL plus a page number."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser

from crawler.url_normalization import extract_origin, resolve_url, strip_tracking_parameters

_PAGE_LINK_SELECTOR = "[rel~=next i], a[class*=page]"
_PAGER_SELECTOR = "[class*=pagi], [class*=pager]"
_PATH_SUFFIX_PATTERN = re.compile(r"(?:\.s?html?|\.php|\.aspx?)?/?(?=\?|$)")
_PAGE_NUMBER_PATTERN = re.compile(r"[-_/,?&](?:(?:page|paged|pagina|seite|p|pg)[-_/=]?)?(\d+)")


def extract_pagination_urls(tree: LexborHTMLParser, url: str, base_url: str) -> tuple[str, ...]:
    """Returns the same-origin URLs of a page's `rel=next` and pager links."""
    anchors = tree.css(_PAGE_LINK_SELECTOR) + [
        anchor for pager in tree.css(_PAGER_SELECTOR)[:5] for anchor in pager.css("a")
    ]
    urls = (resolve_url(anchor.attributes.get("href"), base_url) for anchor in anchors[:50])
    return tuple({link: None for link in urls if link and extract_origin(link) == extract_origin(url)})


def find_page_url(first_url: str, page_number: int, urls: Iterable[str]) -> str | None:
    """Returns the URL in `urls` that is page `page_number` of the article at `first_url`, or None."""
    first_stem = _strip_url_suffix(first_url)
    for url in urls:
        stem = _strip_url_suffix(url)
        if (
            stem.startswith(first_stem)
            and (match := _PAGE_NUMBER_PATTERN.fullmatch(stem, len(first_stem)))
            and match[1] == str(page_number)
        ):
            return url
    return None


def _strip_url_suffix(url: str) -> str:
    return _PATH_SUFFIX_PATTERN.sub("", strip_tracking_parameters(url).partition("#")[0])
