from types import SimpleNamespace

from presentation.digest.outlets import build_coverage_reason, count_outlets
from presentation.i18n.messages import render_message


def build_article(feed_id, link_host, *, site=None, reprint=False):
    return SimpleNamespace(
        feed_id=feed_id, site=site or f"feed{feed_id}.invalid", url=f"https://{link_host}/1", reprint=reprint
    )


def test_feed_counts_as_one_outlet_regardless_of_link_hosts():
    assert count_outlets([build_article(1, f"host{index}.invalid") for index in range(8)]) == 1


def test_articles_with_the_same_site_or_link_host_count_as_one_outlet():
    assert count_outlets([build_article(index, f"desk{index}.invalid", site="herald.invalid") for index in (1, 2)]) == 1
    assert count_outlets([build_article(1, "www.herald.invalid"), build_article(2, "herald.invalid")]) == 1


def test_reprints_are_reported_separately_from_outlets():
    articles = [
        build_article(1, "a.invalid"),
        build_article(2, "b.invalid"),
        build_article(3, "c.invalid", reprint=True),
    ]
    assert render_message(build_coverage_reason(articles)) == "Covered by 2 outlets and reprinted by 1"
    assert render_message(build_coverage_reason(articles[2:])) == "Covered by 1 outlet"
