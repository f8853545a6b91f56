"""Whether Nova can migrate a VM, and whether the operator allows it."""

from collections.abc import Collection, Iterator

from moorage.engine.names import names_of
from moorage.engine.state import State
from moorage.model.analysis.moves import Method, Question
from moorage.model.decision import Check
from moorage.model.demand.demand import Topic
from moorage.model.demand.keys import ACCELERATOR
from moorage.model.ledger.vm import STOPPED, Vm
from moorage.model.request import Request

# By the start of an extra spec or image property, without its `hw:`.
_ONLY_COLD = {"tpm_": "a virtual TPM", "mem_encryption": "encrypted memory", "pmem": "a vPMEM"}
_PORTABLE_TPM = "hw:tpm_secret_security", "host"
_PORTABLE_DEVICE = "live_migratable", "true"
_UPCALL = (
    "Nova fails even a forced move away from the rest of an affinity group, and puts the VM in "
    "ERROR. Set disable_group_policy_check_upcall on the compute hosts, and then on the workers."
)


def mobility(
    state: State, vm: Vm, request: Request, question: Question, partners: Collection[str]
) -> tuple[Method, str, str]:
    """How the VM would move, why not live, and why not at all.

    `partners` has the hosts of the other members of its affinity group.
    """
    host = state.hosts[request.source_host]
    project, flavor = request.project, request.flavor.name
    names = names_of(state, [vm.name], [project])
    for marks in (state.policy.never_move, question.never_move):
        if mark := marks.mark_on(vm.name, project, flavor, names):
            return Method.LIVE, "", f"It is marked as never to be moved, in never_move_{mark}."
    if host.is_down:
        return Method.LIVE, "", "Its host is down, so it can only be evacuated (drain --lost)."
    if vm.server.state not in {"", STOPPED}:
        return Method.LIVE, "", f"Nova does not migrate a server that is {vm.server.state}."
    if request.demand.accelerators:
        return Method.LIVE, "", f"Nova does not migrate a server with {ACCELERATOR}."
    # Nova lets a VM of a split group join the others.
    is_bound = request.policy == Check.AFFINITY and {*partners} <= {host.name, *question.hosts}
    if cause := next(_against_live(state, vm, request), None):
        why = f"Nova cannot live-migrate it, because {cause}."
        if is_bound:
            return Method.COLD, why, f"{why} Its affinity group rules out a cold migration."
        return Method.COLD, why, "" if question.cold else f"{why} --cold allows a cold migration."
    if is_bound and partners and not state.policy.disable_group_policy_check_upcall:
        return Method.FORCED, _UPCALL, _UPCALL if question.force else ""
    return Method.FORCED if is_bound else Method.LIVE, "", ""


def _against_live(state: State, vm: Vm, request: Request) -> Iterator[str]:
    if vm.server.state == STOPPED:
        yield "it is shut off"
    for device in request.demand.resources.devices:
        alias = state.resource_rules.alias(device.alias)
        if not (alias and all(_PORTABLE_DEVICE in tags for tags in alias.alternatives)):
            yield f"its PCI alias {device.alias} is not known to be live_migratable"
    for topic, key in request.demand.asks:
        for prefix, what in _ONLY_COLD.items() if topic == Topic.UNMODELLED else ():
            is_portable = prefix == "tpm_" and _PORTABLE_TPM in request.flavor.extra_specs.items()
            if key[3:].startswith(prefix) and not is_portable:
                yield f"it has {what}"
