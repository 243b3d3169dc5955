"""Blocks requests to private networks (SSRF). Feeds control what is fetched, so every IP address is checked."""

import asyncio
import socket
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from itertools import chain, zip_longest

import httpcore

from crawler.web.errors import FetchError
from db.messages import Message, MessageCode

type IpNetworks = Sequence[IPv4Network | IPv6Network]

CONNECT_ATTEMPT_TIMEOUT_SECONDS = 4  # for each of a host's IP addresses except the last

_GLOBAL_UNICAST_V6_NETWORK = ip_network("2000::/3")
_NAT64_NETWORK = ip_network("64:ff9b::/96")
# `is_global` is true for at least part of these. The last is Azure's internal platform address.
_NON_PUBLIC_NETWORKS = [
    ip_network(n) for n in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16")
]
_LOCAL_DOMAIN_SUFFIXES = (
    ".localhost", ".local", ".localdomain", ".internal", ".intranet", ".lan", ".home", ".corp", ".arpa", ".svc",
)  # fmt: skip


def is_ip_address_allowed(address: IPv4Address | IPv6Address, allowed_networks: IpNetworks) -> bool:
    if any(address in network for network in allowed_networks):
        return True
    if isinstance(address, IPv6Address):
        embedded_ipv4 = (
            IPv4Address(address.packed[-4:]) if address in _NAT64_NETWORK else address.ipv4_mapped or address.sixtofour
        )
        if embedded_ipv4 is not None:
            return is_ip_address_allowed(embedded_ipv4, allowed_networks)
        if address not in _GLOBAL_UNICAST_V6_NETWORK:
            return False
    return (
        address.is_global
        and not address.is_multicast
        and not any(address in network for network in _NON_PUBLIC_NETWORKS)
    )


@cache
def _get_resolver_pool() -> ThreadPoolExecutor:
    # In the event loop's small default pool, slow lookups would delay the other lookups and the loop's shutdown.
    return ThreadPoolExecutor(64, "resolver")


async def resolve_host(host: str) -> list[IPv4Address | IPv6Address]:
    """Resolves `host`, alternating IPv4 and IPv6 because a network may lack either. Returns [] for an unknown name."""
    with suppress(ValueError):
        return [ip_address(host)]
    try:
        lookup = _get_resolver_pool().submit(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
        addresses = dict.fromkeys(ip_address(entry[4][0]) for entry in await asyncio.wrap_future(lookup))
    except OSError, UnicodeError:
        return []
    families = ([address for address in addresses if address.version == version] for version in (4, 6))
    return [address for address in chain(*zip_longest(*families)) if address is not None]


async def validate_proxied_host(host: str, allowed_networks: IpNetworks) -> None:
    """Raises FetchError if `host`, which is reached through a proxy, is private.

    An unresolvable name is allowed unless it looks local, because DNS may be unavailable behind a proxy.
    """
    addresses, hostname = await resolve_host(host), host.rstrip(".")
    is_local_name = (
        "." not in hostname or hostname.endswith(_LOCAL_DOMAIN_SUFFIXES) or hostname.rpartition(".")[2][:1].isdigit()
    )
    if not all(is_ip_address_allowed(address, allowed_networks) for address in addresses) or (
        is_local_name and not addresses
    ):
        raise FetchError(Message(MessageCode.PRIVATE_NETWORK))


class SsrfSafeBackend(httpcore.AnyIOBackend):
    """Connects to the IP address that it checked, which prevents DNS rebinding."""

    def __init__(self, allowed_networks: IpNetworks) -> None:
        self.allowed_networks = allowed_networks

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        if not (addresses := await resolve_host(host)):
            raise FetchError(Message(MessageCode.UNKNOWN_HOST), is_transient=True)
        allowed_addresses = [
            str(address) for address in addresses if is_ip_address_allowed(address, self.allowed_networks)
        ]
        if not allowed_addresses:
            raise FetchError(Message(MessageCode.PRIVATE_NETWORK))
        for address in allowed_addresses[:-1]:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await super().connect_tcp(address, port, CONNECT_ATTEMPT_TIMEOUT_SECONDS)
        return await super().connect_tcp(allowed_addresses[-1], port, timeout)
