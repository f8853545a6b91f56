"""The rules of each domain. They apply around a pipeline run, which is the same for all domains."""

from moorage.engine.domains.cluster import MachineRules, PodRules
from moorage.engine.domains.nova import NovaRules
from moorage.engine.domains.rules import Rules
from moorage.engine.domains.storage import StorageRules
from moorage.model.domain import CINDER, MACHINES, MANILA, NOVA, PODS

RULES: dict[str, Rules] = {
    NOVA.name: NovaRules(),
    CINDER.name: StorageRules(),
    MANILA.name: StorageRules(),
    PODS.name: PodRules(),
    MACHINES.name: MachineRules(),
}
