"""Cleans up articles once their text is final."""

from collections import defaultdict
from collections.abc import Sequence

from crawler.hashing import compute_hash64
from crawler.text.markup import MAX_ARTICLE_TITLE_LENGTH, SanitizedBody, truncate_line
from crawler.text.repeated_paragraphs import (
    RECENT_SITE_ARTICLE_COUNT,
    compute_paragraph_hashes,
    find_repeated_paragraphs,
    remove_repeated_paragraphs,
)
from db.connection import Connection
from db.feeds.articles import Article, load_articles, load_recent_paragraph_hashes
from db.feeds.feed_urls import extract_host


def finalize_articles(conn: Connection, final_articles: Sequence[Article]) -> list[Article]:
    """Fills in missing titles and removes the paragraphs that a site repeats, modifying `final_articles` in place.

    Returns the earlier stored articles that changed too, which the caller must save.
    """
    articles_by_site = defaultdict(list)
    for article in final_articles:
        article.title = article.title or truncate_line(article.url or "Untitled", MAX_ARTICLE_TITLE_LENGTH)
        article.site_key = compute_hash64(article.feed_id, extract_host(article.url or ""), article.text_source)
        article.paragraph_hashes = compute_paragraph_hashes(article.text)
        articles_by_site[article.site_key].append(article)
    recent_hashes_by_site = (
        load_recent_paragraph_hashes(conn, articles_by_site, RECENT_SITE_ARTICLE_COUNT) if articles_by_site else {}
    )
    boilerplate_by_article_id: dict[int, set[int]] = {}
    for site_key, site_articles in articles_by_site.items():
        stored_hashes = recent_hashes_by_site.get(site_key, {})
        new_hashes = {article.id: article.paragraph_hashes for article in site_articles}
        boilerplate_hashes = find_repeated_paragraphs(list((stored_hashes | new_hashes).values()))
        for article in site_articles:
            _remove_boilerplate(article, boilerplate_hashes)
        if new_boilerplate_hashes := boilerplate_hashes - find_repeated_paragraphs(list(stored_hashes.values())):
            boilerplate_by_article_id |= {
                article_id: boilerplate_hashes
                for article_id, hashes in stored_hashes.items()
                if article_id not in new_hashes and new_boilerplate_hashes & set(hashes)
            }
    return [
        article
        for article in load_articles(conn, boilerplate_by_article_id).values()
        if _remove_boilerplate(article, boilerplate_by_article_id[article.id])
    ]


def _remove_boilerplate(article: Article, boilerplate_hashes: set[int]) -> bool:
    if not boilerplate_hashes.intersection(article.paragraph_hashes):
        return False
    body = remove_repeated_paragraphs(SanitizedBody(article.text, article.html), boilerplate_hashes)
    has_changed = body.text != article.text
    article.text, article.html = body.text, body.html
    return has_changed
