"""The hard policies of server groups."""

from moorage.engine.arrays import Mask
from moorage.engine.context import SchedulingContext
from moorage.engine.step import NovaAwareFilter, RefusalOrder
from moorage.engine.wording import group_text
from moorage.model.decision import Check
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import INTERNAL, ServerGroup
from moorage.model.text import count_text, list_text


def _group(run: SchedulingContext, policy: Check) -> ServerGroup | None:
    request = run.request
    return request.group if request.policy == policy and request.intent not in INTERNAL else None


def _group_id(run: SchedulingContext) -> str:
    return run.request.group.id if run.request.group else ""


def _group_text(run: SchedulingContext) -> str:
    return group_text(run.request.policy, _group_id(run))


def _doubted(run: SchedulingContext, *, failing: bool) -> set[str]:
    """The hosts of members that may no longer be on their way there."""
    hosts: set[str] = set()
    for member in run.members_on_their_way:
        hosts.update(run.world.hosts_running(member))
        holds = run.holds_of(member)
        hosts.update(hold.target_host for hold in holds if failing or run.may_be_over(hold))
    return hosts


class Affinity(NovaAwareFilter):
    name = "filter_instance_group_affinity"
    topic = "affinity"
    refusal_order = RefusalOrder.WHERE
    keeps = Check.AFFINITY

    def keep(self, run: SchedulingContext) -> Mask | None:
        allowed = self._allowed(run)
        return run.candidates.named(allowed) if allowed else None

    @staticmethod
    def _allowed(run: SchedulingContext) -> set[str]:
        group = _group(run, Check.AFFINITY)
        if group is None:
            return set()
        allowed = set(group.hosts or ())
        others = run.members - {run.request.instance}
        if run.request.vetted:
            others = run.members_on_their_way or others  # The rest may be gone by now.
        for member in others:
            allowed.update(host for hold in run.holds_of(member) for host in hold.hosts)
            if (vm := run.world.vms.get(member)) and vm.host:
                allowed.add(vm.host)
            elif group.hosts is None:
                allowed.update(run.world.hosts_running(member))
        return allowed

    def vetted_by_nova(self, run: SchedulingContext) -> Mask | None:
        return None if run.members_on_their_way else run.offered

    def doubted(self, run: SchedulingContext, removed: Mask, *, failing: bool) -> list[str]:
        return sorted(_doubted(run, failing=failing))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        hosts = self._allowed(run)
        return [Reason("group_elsewhere", policy=Check.AFFINITY, group=_group_id(run), hosts=hosts)]

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        hosts = list_text(self._allowed(run))
        return f"The VM must join its {_group_text(run)} on {hosts}, which cannot take it."


class AntiAffinity(NovaAwareFilter):
    name = "filter_instance_group_anti_affinity"
    topic = "anti-affinity"
    keeps = Check.ANTI_AFFINITY

    def keep(self, run: SchedulingContext) -> Mask | None:
        group = _group(run, Check.ANTI_AFFINITY)
        if group is None or not run.members:
            return None
        own = run.world.hosts_running(run.request.instance)
        counts = run.member_counts
        full = [host for host in counts if counts[host] >= group.limit and host not in own]
        return run.candidates.known() & ~run.candidates.named(full)

    def vetted_by_nova(self, run: SchedulingContext) -> Mask:
        awaiting = {host for member in run.members_on_their_way for host in run.hosts_of(member)}
        return run.offered & ~run.candidates.named(awaiting)

    def doubted(self, run: SchedulingContext, removed: Mask, *, failing: bool) -> list[str]:
        doubted = run.candidates.named(_doubted(run, failing=failing))
        return run.candidates.names_of(removed & doubted)

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host not in run.world.hosts:
            return [NOT_IN_INVENTORY]
        here = {member for member in run.members if host in run.hosts_of(member)}
        return [
            Reason("group_full", policy=Check.ANTI_AFFINITY, group=_group_id(run), members=here)
        ]

    def headline(self, run: SchedulingContext) -> str:
        if not run.candidates.known().all():
            return f"No suitable host can take a further member of {_group_text(run)}."
        limit = run.request.group.limit if run.request.group else 1
        members = count_text(limit, "member")
        return f"Every suitable host has the {members} that {_group_text(run)} allows."
