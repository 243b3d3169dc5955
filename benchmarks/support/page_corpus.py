"""Serves the data directory's real pages as feeds on loopback."""

import html
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.mock_sites import MockSite, build_rss_item
from training.datasets import read_datasets

_HOST_PATTERN = re.compile(r"(//[\w-]+(?:\.[\w-]+)+)")
_TITLE_PATTERN = re.compile(r"<title\b[^>]*>(.*?)</title>", re.DOTALL)


def load_corpus_pages(data_directory: Path) -> list[bytes]:
    """Loads the pages, appending `.invalid` to every host in them so that no link resolves."""
    pages = [row["html"] for rows in read_datasets(data_directory / "pages").values() for row in rows]
    return [_HOST_PATTERN.sub(r"\1.invalid", page).encode() for page in pages]


def serve_corpus_pages(stack: ExitStack, pages: list[bytes], feed_count: int) -> list[MockSite]:
    sites = [stack.enter_context(MockSite(f"Outlet {site_index}")) for site_index in range(feed_count)]
    for page_index, page in enumerate(pages):
        site, path = sites[page_index % feed_count], f"/{page_index}.html"
        title_match = _TITLE_PATTERN.search(page.decode())
        site.routes[path] = page
        published = datetime.now(UTC) - timedelta(minutes=page_index)
        site.items.append(
            build_rss_item(
                html.unescape(title_match[1]) if title_match else path, site.base_url + path, published=published
            )
        )
    return sites
