"""Loopback ports that stay free while their server restarts."""

import random
import socket

import httpx

LOOPBACK = "127.0.0.1"

# Below the kernel's ephemeral range, so that no outgoing connection takes one meanwhile.
_PORTS = range(15_000, 32_000)
_claims: list[socket.socket] = []


def free_port() -> int:
    """A TCP port that no other caller gets, in any test run, until this process ends."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        # Holding the UDP port of the same number is the claim that other runs see.
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, port))
            with socket.socket() as probe:
                probe.bind((LOOPBACK, port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise OSError("no free loopback port")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def answers_ok(url: str) -> bool:
    try:
        # Plain HTTP, so there is no need to load the CA bundle at every look.
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
