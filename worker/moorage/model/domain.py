"""The things that can be scheduled, and the words for them."""

from typing import NamedTuple


class Domain(NamedTuple):
    name: str
    subject: str  # What is placed.
    place: str  # What it is placed on.
    caller: str


NOVA = Domain("nova", "VM", "host", "Nova")
CINDER = Domain("cinder", "volume", "host", "Cinder")
MANILA = Domain("manila", "share", "host", "Manila")
PODS = Domain("pods", "pod", "node", "Kubernetes")
MACHINES = Domain("machines", "machine", "pool", "IronCore")
DOMAINS = {domain.name: domain for domain in (NOVA, CINDER, MANILA, PODS, MACHINES)}
