"""Rules for Nova's VMs."""

from moorage.engine.answers import error, exemption
from moorage.engine.candidates import Candidates
from moorage.engine.domains.rules import Rules
from moorage.engine.inventory import inventory_fault
from moorage.engine.state import State
from moorage.model.decision import Check, Decision, FunnelStep, Ordering, Outcome
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.flavor import HANA_TRAIT, Family
from moorage.model.pipeline import PipelineSpec
from moorage.model.request import Request
from moorage.model.text import list_text, size_text


class NovaRules(Rules):
    def without_pipeline(self, state: State, request: Request, now: float) -> Decision | None:
        if fault := inventory_fault(state, now):
            return error(request, Outcome.FAILED, fault, cause="inventory")
        if reason := _reason_to_pass(state, request):
            return _passed(request, reason)
        if request.forced is not None and request.options.honour_forced:
            return _forced(request, request.forced, self.promises(state, request))
        return None

    def default_pipeline(self, state: State, request: Request) -> str:
        family = _family(state, request)
        if family is None:
            key = "capabilities:hypervisor_type"
            wanted = request.flavor.extra_specs[key]
            text = f"no pipeline serves hypervisor '{wanted}'; name one in `pipeline`"
            raise InvalidInputError(text, "flavor", "extra_specs", key)
        if family == "kvm" and state.default_pipeline:
            return state.default_pipeline
        if request.demand.hana is None:
            text = "must be 'required' or 'forbidden' for a pipeline to be inferred"
            raise InvalidInputError(text, "flavor", "extra_specs", HANA_TRAIT)
        purpose = "hana-bin-packing" if request.demand.hana else "general-purpose-load-balancing"
        return f"{family}-{purpose}"

    def candidates(self, state: State, request: Request, spec: PipelineSpec) -> Candidates:
        gather = spec.ignore_preselection
        if gather is None:
            gather = not request.hosts or _family(state, request) == "kvm"
        if not gather:
            return Candidates(state.fleet, request.weights)
        # Nova may offer a host that we have yet to read. With a selector, it is another scope's.
        takes_any = request.vetted and not state.policy.host_selector
        if takes_any and not state.hosts.keys() >= request.weights.keys():
            return Candidates(state.fleet, dict.fromkeys(request.hosts, 0.0))
        return Candidates(state.fleet)

    def promises(self, state: State, request: Request) -> tuple[Check, ...]:
        if request.policy in {Check.AFFINITY, Check.ANTI_AFFINITY}:
            return (Check.CAPACITY, Check(request.policy))
        return (Check.CAPACITY,)

    def describe(self, request: Request) -> str:
        return f"{request.instance} ({size_text(request.demand.size)})"


def _family(state: State, request: Request) -> Family | None:
    return request.demand.family(state.policy.default_family)


def _reason_to_pass(state: State, request: Request) -> str | None:
    if not request.limited or (family := _family(state, request)) == "vmware":
        return None
    if family is None:
        return f"the flavor is for hypervisor '{request.demand.capabilities['hypervisor_type']}'"
    if state.hosts.keys().isdisjoint(request.hosts):
        return f"the inventory knows none of the offered hosts ({list_text(request.hosts, 3)})"
    return None


def _passed(request: Request, reason: str) -> Decision:
    return Decision(
        Outcome.PASSED,
        f"Nova's own order stands and nothing is held, because {reason}.",
        request,
        request.instance,
        hosts=request.hosts,
        candidates=len(request.hosts),
        warnings=(*request.notes, f"Not checked: {reason}."),
        ordered_by=Ordering.NOVA,
    )


def _forced(request: Request, hosts: tuple[str, ...], promises: tuple[Check, ...]) -> Decision:
    if hosts:
        text = f"Placed {request.instance} on {hosts[0]}, because the request forces that host."
    else:
        text = "The request forces a host or node that is not among those it offers."
    exempt = promises if hosts else ()
    return Decision(
        Outcome.PLACED if hosts else Outcome.NO_HOST,
        text,
        request,
        request.instance,
        hosts=hosts,
        candidates=len(request.hosts),
        funnel=(FunnelStep("forced_destination", len(request.hosts) - len(hosts)),),
        warnings=(*request.notes, *exemption(exempt, "the destination is forced")),
        cause="" if hosts else "forced_destination",
        ordered_by=Ordering.FORCED if hosts else None,
        exempt=exempt,
    )
