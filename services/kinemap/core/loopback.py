"""Telling addresses on this machine from others."""

import ipaddress
import re


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return address.is_loopback


def endpoints(target: str) -> list[tuple[str, str]]:
    """The hosts and ports of a gRPC target, such as `localhost:50051` or `ipv4:127.0.0.1:1,127.0.0.1:2`."""
    addresses = re.sub(r"^(tls://)?(ipv[46]:|dns:(///)?)?", "", target).split(",")
    hosts = [re.sub(r":\d+$", "", address) for address in addresses]
    return [(host.strip("[]"), address[len(host) + 1 :]) for host, address in zip(hosts, addresses, strict=True)]


def leads_here(target: str) -> bool:
    hosts = [host for host, _ in endpoints(target)]
    # A connection to "any address", which is what a server that listens on all of them prints, stays here too.
    return target.startswith("unix:") or all(is_loopback(host) or host in ("0.0.0.0", "::") for host in hosts)
