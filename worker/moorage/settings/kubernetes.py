"""Which Kubernetes cluster to use, what to read from it, and what to mirror into it."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from moorage.model.text import unknown_text
from moorage.settings.base import Items, Seconds, Settings

WATCHABLE = ("hypervisors", "knowledge", "pipelines", "cortex-pipelines")


def _watchable(written: list[str]) -> list[str]:
    kinds = [kind.lower() for kind in written if kind.lower() != "none"]
    for kind in kinds:
        if kind not in WATCHABLE:
            raise ValueError(unknown_text("kind", kind, WATCHABLE))
    return kinds


class ClusterSettings(Settings):
    """A cluster is used only when it is named. KUBECONFIG and ~/.kube/config are never read."""

    kubeconfig: Path | None = Field(None, description="The kubeconfig of the cluster to use.")
    kube_context: str | None = Field(
        None, description="The kubeconfig's context, if not its current one."
    )
    in_cluster: bool = Field(
        default=False, description="Use the cluster that this pod runs in, as its service account."
    )
    service_account_folder: Path = Field(
        Path("/var/run/secrets/kubernetes.io/serviceaccount"),
        description="Where the pod has its token, ca.crt and namespace.",
    )
    kube_namespace: str | None = Field(
        None,
        pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$",
        description="The namespace of moorage.dev objects. If unset, the pod's or the context's, "
        "or else `default`.",
    )

    @property
    def named(self) -> bool:
        return self.in_cluster or self.kubeconfig is not None


class KubernetesSettings(ClusterSettings, Settings):
    watch_kinds: Annotated[Items, AfterValidator(_watchable)] = Field(
        default_factory=lambda: list(WATCHABLE),
        description=f"What to read from the cluster: none, or of {', '.join(WATCHABLE)} (default).",
    )


class MirrorSettings(Settings):
    mirror_decisions: int = Field(
        10_000,
        ge=0,
        le=1_000_000,
        description="How many VMs, the most recently decided, have a Decision object.",
    )
    mirror_decision_days: float = Field(
        7, gt=0, le=36_500, description="How long a Decision object outlives its last decision."
    )
    mirror_writes_per_second: float = Field(
        50, ge=1, le=100_000, description="The most writes to the API server in a second."
    )
    mirror_resync_seconds: Seconds = Field(
        300, description="How often mirrored objects are listed, to undo others' edits."
    )
