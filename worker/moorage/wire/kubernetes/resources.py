"""Where each kind lives in the Kubernetes API, and how our names become Kubernetes' names."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import quote

from moorage.wire.objects.common import CORTEX, MOORAGE
from moorage.wire.objects.node import IRONCORE

_WORD = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_OBJECT_NAME = re.compile(rf"{_WORD}(\.{_WORD})*")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_MAX_NAME_LENGTH = 253


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    fields: str = ""  # A field selector, when only some of the objects are of interest.

    @property
    def name(self) -> str:
        """The name that kubectl accepts, which is also the CRD's name."""
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}".rstrip(".")

    @property
    def ours(self) -> bool:
        """Whether we define this kind. Ours are namespaced, so sites can share a cluster."""
        return self.api_version == MOORAGE

    def path(self, namespace: str) -> str:
        """The path to list: our namespace for our own kinds, and the whole cluster for others."""
        return self.path_in(namespace if self.ours else "")

    def path_in(self, namespace: str) -> str:
        root = "apis" if "/" in self.api_version else "api"
        within = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"/{root}/{self.api_version}{within}/{self.plural}"


NODES = Resource("v1", "Node", "nodes")
EVENTS = Resource("v1", "Event", "events")
WAITING_PODS = Resource("v1", "Pod", "pods", "spec.nodeName=")
BOUND_PODS = Resource(
    "v1", "Pod", "pods", "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
)
MACHINES = Resource(IRONCORE, "Machine", "machines")
MACHINE_POOLS = Resource(IRONCORE, "MachinePool", "machinepools")

HYPERVISORS = Resource("kvm.cloud.sap/v1", "Hypervisor", "hypervisors")
KNOWLEDGE = Resource(CORTEX, "Knowledge", "knowledges")
CORTEX_PIPELINES = Resource(CORTEX, "Pipeline", "pipelines")
CORTEX_RESERVATIONS = Resource(CORTEX, "Reservation", "reservations")
CORTEX_COMMITMENTS = Resource(CORTEX, "CommittedResource", "committedresources")
CORTEX_QUOTAS = Resource(CORTEX, "ProjectQuota", "projectquotas")

PIPELINES = Resource(MOORAGE, "Pipeline", "pipelines")
DECISIONS = Resource(MOORAGE, "Decision", "decisions")
RESERVATIONS = Resource(MOORAGE, "Reservation", "reservations")
CAPACITIES = Resource(MOORAGE, "FlavorGroupCapacity", "flavorgroupcapacities")


def object_name(name: str, scope: str) -> str:
    """A valid Kubernetes name. A valid name is unchanged, and different names stay different."""
    name = name if scope == "default" else f"{scope}.{name}"
    is_valid = len(name) <= _MAX_NAME_LENGTH and _OBJECT_NAME.fullmatch(name)
    return name if is_valid else _stand_in(name)


def label_value(text: str) -> str:
    return text if _LABEL_VALUE.fullmatch(text) else _stand_in(text)


def _stand_in(text: str) -> str:
    readable = re.sub(r"[^a-z0-9]+", "-", text.lower())[:46].strip("-")
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    return f"{readable}-{digest}" if readable else digest
