import asyncio
import socket
from contextlib import aclosing
from ipaddress import IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.settings import CrawlerSettings
from crawler.web.client import CrawlerClient
from crawler.web.errors import FetchError
from crawler.web.ssrf import is_ip_address_allowed, validate_proxied_host
from db.feeds.pictures import prefetch_pictures
from db.messages import Message, MessageCode, parse_message
from tests.support.mock_sites import MockResponse, build_rss_feed, build_rss_item, generate_article_text


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.100 198.18.0.1 224.0.0.1
    240.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1
    64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1""".split(),  # noqa: SIM905
)
def test_private_ip_address_is_rejected(address):
    assert not is_ip_address_allowed(ip_address(address), [])


@given(st.ip_addresses(v=4))
def test_ipv4_address_embedded_in_ipv6_gets_same_result(address):
    ipv6_forms = [f"::ffff:{address}", f"64:ff9b::{address}", 0x2002 << 112 | int(address) << 80]
    assert {is_ip_address_allowed(IPv6Address(ipv6_form), []) for ipv6_form in ipv6_forms} == {
        is_ip_address_allowed(address, [])
    }


def test_public_and_allowlisted_ip_addresses_are_accepted():
    allowed_networks = [ip_network("10.1.0.0/16")]
    assert all(
        is_ip_address_allowed(ip_address(a), allowed_networks)
        for a in ("11.0.0.1", "2a00::1", "10.1.2.3", "::ffff:10.1.2.3")
    )
    assert not is_ip_address_allowed(ip_address("10.2.0.1"), allowed_networks)


def test_loopback_is_rejected_by_default_in_every_notation(site, crawl_runner, conn, monkeypatch):
    monkeypatch.delenv("DAYBRIEF_ALLOW_NETWORKS")
    ip_number = int(ip_address(site.host))
    last_octet = site.host.rpartition(".")[2]
    notations = [site.host, str(ip_number), hex(ip_number), f"127.{last_octet}", f"[::ffff:{site.host}]"]
    crawl_runner(*(site.feed_url.replace(site.host, notation) for notation in notations))
    assert [parse_message(row.health).params["error"] for row in conn.execute("SELECT health FROM feeds")] == [
        Message(MessageCode.PRIVATE_NETWORK)
    ] * len(notations)
    assert not site.requests


def test_redirects_pages_and_pictures_cannot_reach_private_network(site_factory, crawl_runner, conn, monkeypatch):
    site, private_site = site_factory(), site_factory()
    monkeypatch.setenv("DAYBRIEF_ALLOW_NETWORKS", site.host)
    private_url = private_site.publish_article("Minutes", generate_article_text("minutes"))
    site.routes["/away"] = MockResponse(status=302, headers={"Location": private_url})
    picture = f'<enclosure type="image/png" url="{private_site.base_url}/a.png"/>'
    site.routes["/feed.xml"] = build_rss_feed(
        build_rss_item("A", private_url, text="One", extra_xml=picture), build_rss_item("B", "/away", text="Two")
    )
    articles = crawl_runner(site.feed_url, f"{site.base_url}/away")
    prefetch_pictures(conn, [article.id for article in articles])
    crawl_runner()
    assert {article.text for article in articles} == {"One", "Two"}
    assert not private_site.requests


def mock_dns(monkeypatch, dns_records):
    queried_hosts = []

    def resolve_from_records(host, *args, **options):
        queried_hosts.append(host)
        if host not in dns_records:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in dns_records[host]]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_from_records)
    return queried_hosts


def test_host_is_resolved_once_and_only_allowed_ip_address_is_used(
    site_factory, crawl_runner, feed_loader, monkeypatch
):
    site, private_site = site_factory(), site_factory()
    monkeypatch.setenv("DAYBRIEF_ALLOW_NETWORKS", site.host)
    queried_hosts = mock_dns(monkeypatch, {"news.test": [private_site.host, site.host]})
    crawl_runner(site.feed_url.replace(site.host, "news.test"))
    assert feed_loader().failures == 0
    assert queried_hosts == ["news.test"]
    assert len(site.requests) == 1


def test_unknown_host_is_reported(crawl_runner, feed_loader, monkeypatch):
    mock_dns(monkeypatch, {})
    crawl_runner("https://nowhere.test/feed.xml")
    assert feed_loader().health.params["error"] == Message(MessageCode.UNKNOWN_HOST)


@pytest.mark.parametrize("host", ["inner.test", "10.0.0.1", "intranet", "wiki.corp", "printer.local."])
def test_private_destination_is_rejected_before_proxying(host, monkeypatch):
    mock_dns(monkeypatch, {"inner.test": ["11.0.0.1", "10.0.0.1"]})
    with pytest.raises(FetchError, match=MessageCode.PRIVATE_NETWORK):
        asyncio.run(validate_proxied_host(host, []))


def test_proxy_environment_variables_are_honoured(site_factory, crawl_runner, conn, monkeypatch):
    proxy, direct_site, private_site = site_factory(), site_factory(), site_factory()
    mock_dns(monkeypatch, {})
    monkeypatch.setenv("DAYBRIEF_ALLOW_NETWORKS", direct_site.host)
    monkeypatch.setenv("HTTP_PROXY", proxy.base_url)
    monkeypatch.setenv("NO_PROXY", f"{direct_site.host}/32")
    proxy.routes["http://news.test/feed.xml"] = build_rss_feed(title="Through the proxy")
    crawl_runner("http://news.test/feed.xml", direct_site.feed_url, private_site.feed_url)
    titles = [row.title for row in conn.execute("SELECT title FROM feeds ORDER BY id")]
    assert titles == ["Through the proxy", "Invented Gazette", ""]
    assert [request.path for request in proxy.requests] == ["http://news.test/feed.xml"]
    assert not private_site.requests


def test_secret_header_is_dropped_on_cross_origin_redirect(site_factory, conn):
    async def send_request():
        async with aclosing(CrawlerClient(conn, CrawlerSettings.load())) as client:
            await client.get(f"{site.base_url}/a", secret_headers={"X-Auth-Token": "hush"})

    site, other_site = site_factory(), site_factory()
    site.routes |= {
        path: MockResponse(status=302, headers={"Location": location})
        for path, location in (("/a", "/b"), ("/b", other_site.feed_url))
    }
    asyncio.run(send_request())
    assert [request.headers["X-Auth-Token"] for request in site.requests + other_site.requests] == [
        "hush",
        "hush",
        None,
    ]
