"""Blocks non-loopback network access in every Python subprocess of a test, which imports this through PYTHONPATH."""

import ipaddress
import socket
import sys


def is_loopback(host):
    if host in (None, "", "localhost"):
        return True
    try:
        return ipaddress.ip_address(host if ":" in host else socket.inet_aton(host)).is_loopback  # accepts "127.1"
    except OSError, ValueError:
        return False


def reject_non_loopback_host(event, args):
    if event == "socket.getaddrinfo":
        host = args[0].decode() if isinstance(args[0], bytes) else args[0]
    elif event == "socket.connect" and args[0].family != socket.AF_UNIX:
        host = args[1][0]
    else:
        return
    if not is_loopback(host):
        raise socket.gaierror(socket.EAI_NONAME, f"Tests may only connect to loopback, not to host {host!r}")


sys.addaudithook(reject_non_loopback_host)
