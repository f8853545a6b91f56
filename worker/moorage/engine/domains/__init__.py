"""What differs between domains around a pipeline's run. The run itself is the same for all."""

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
