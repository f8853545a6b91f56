"""Where each kind lives in the Kubernetes API, and how our names become Kubernetes' names."""

import hashlib
import re
from typing import NamedTuple

from moorage.wire.objects.common import CORTEX, MOORAGE

_WORD = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_OBJECT_NAME = re.compile(rf"{_WORD}(\.{_WORD})*")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_LONGEST_NAME = 253


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str

    @property
    def name(self) -> str:
        """As kubectl takes it, and as its definition is called."""
        return f"{self.plural}.{self.api_version.partition('/')[0]}"

    @property
    def ours(self) -> bool:
        """Ours live in a namespace, so that two installations can share a cluster."""
        return self.api_version == MOORAGE

    def path(self, namespace: str) -> str:
        within = f"/namespaces/{namespace}" if self.ours else ""
        return f"/apis/{self.api_version}{within}/{self.plural}"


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
    """The name itself where Kubernetes allows it. Different names stay different."""
    name = name if scope == "default" else f"{scope}.{name}"
    is_valid = len(name) <= _LONGEST_NAME and _OBJECT_NAME.fullmatch(name)
    return name if is_valid else _stand_in(name)


def label_value(text: str) -> str:
    return text if _LABEL_VALUE.fullmatch(text) else _stand_in(text)


def _stand_in(text: str) -> str:
    readable = re.sub(r"[^a-z0-9]+", "-", text.lower())[:46].strip("-")
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    return f"{readable}-{digest}" if readable else digest
