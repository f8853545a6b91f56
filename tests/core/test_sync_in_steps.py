"""A large change to the inventory is applied in short plans, with requests between them."""

import random

import pytest

from moorage.core.sync import plan_reread, plan_sync_in_steps
from moorage.model.observation import Observation
from moorage.model.resources import GIB
from tests.support import build
from tests.support.core import LIVE, Core, observed_objects

HOSTS = [f"h{number:03}" for number in range(150)]


def cloud(where):
    """`where` has each VM's host. A VM takes 1 vCPU, 16 GiB and 10 GB."""
    objects = [build.flavor("f", 1, 16)]
    for host in HOSTS:
        vms = [vm for vm in where if where[vm] == host]
        stock = {"DISK_GB": (1_000, 10 * len(vms))}
        objects += build.described(host, used=(len(vms), 16 * len(vms)), stock=stock, listed=vms)
    return objects + [build.vm(vm, host, "f") for vm, host in where.items() if vm.endswith("0")]


def scattered(seed, vms=400):
    draw = random.Random(seed)
    return {f"vm{number}": draw.choice(HOSTS) for number in range(vms)}


def observing(where, *more):
    core = Core(source=LIVE)
    core.observe(*cloud(where), *more)
    core.now += 10
    return core


def steps(core, objects, reread=()):
    """Yields wherever a request may come."""
    observation = Observation(core.now, observed_objects(objects))
    for plan in plan_sync_in_steps(core.state, LIVE, observation, core.now, reread):
        core._carry_out(plan)
        yield plan


@pytest.mark.parametrize("seed", range(3))
def test_it_ends_as_one_plan_does_and_shows_each_host_whole(seed):
    before, after = scattered(seed), scattered(seed + 10, vms=380)
    whole, stepwise = observing(before), observing(before)
    for core in (whole, stepwise):  # VMs that only events tell of, and which then move.
        for vm in ("vm1", "vm2", "vm3", "vm399"):
            core.event("vm.landed", vm, host=before[vm], flavor="f")
    whole.observe(*cloud(after))

    state, pauses_midway = stepwise.state, 0
    first = dict(state.hosts)
    for _ in steps(stepwise, cloud(after)):
        for name, host in state.hosts.items():
            assert state.root_of(name).usages.get("DISK_GB", 0) == 10 * len(host.instances)
        assert all(state.vms[vm].host for vm in ("vm1", "vm2", "vm3"))
        pauses_midway += state.hosts not in (first, whole.state.hosts)

    assert (state.by_kind, state.sources) == (whole.state.by_kind, whole.state.sources)
    assert state.digests == whole.state.digests
    assert pauses_midway > 3


def test_a_changed_host_never_offers_room_that_a_slot_is_about_to_block():
    before, after = scattered(1), scattered(2, vms=300)
    slots = [
        build.slot(f"s-{vm}", before[vm], 2, 32, confirmed={vm: (1, 16)})
        for vm in ("vm5", "vm10", "vm350", "vm351")
    ]
    whole, stepwise = observing(before, *slots), observing(before, *slots)
    whole.observe(*cloud(after))
    first, last = dict(stepwise.state.hosts), whole.free_gib()

    for _ in steps(stepwise, cloud(after)):
        for name, gib in stepwise.free_gib().items():
            is_changed = first[name] != stepwise.state.hosts[name]
            assert gib <= last[name] or not is_changed, name
    assert stepwise.state.by_kind == whole.state.by_kind


def test_no_plan_is_much_longer_than_a_host():
    core = observing(scattered(1))
    sizes = [
        sum(len(getattr(message.body, "applied", ())) for message in plan.messages)
        for plan in steps(core, cloud(scattered(2)))
    ]
    assert sum(sizes) > 250
    assert max(sizes) < 60


def test_a_vm_that_has_arrived_is_never_counted_beside_its_hold():
    core = observing(scattered(1))
    host = core.send(build.request("new", 1, 16, force_hosts=[HOSTS[0]]))["host"]
    after = scattered(2) | {"new": host}
    seen = {
        (bool(core.held("new")), core.state.is_listed("new", host))
        for _ in steps(core, cloud(after))
    }
    assert seen == {(True, False), (False, True)}


def test_a_host_that_was_read_again_meanwhile_is_not_set_back():
    core, reread, last = observing(scattered(1)), set(), HOSTS[-1]
    running = steps(core, cloud(scattered(2)), reread)
    next(plan for plan in running if plan.messages)
    core.now += 5
    newer = observed_objects(build.described(last, used=(60, 250)))
    core._carry_out(plan_reread(core.state, LIVE, Observation(core.now, newer)))
    reread.update(newer)
    assert len(list(running)) > 1

    assert core.state.hosts[last].allocation.memory == 250 * GIB
    assert core.state.sources[LIVE.name].observed_at == core.now


@pytest.mark.parametrize("new", [build.slot("s", HOSTS[-1], 1, 1), build.topology(HOSTS[-1])])
def test_what_other_hosts_depend_on_makes_it_one_plan(new):
    core = observing(scattered(1))
    assert len([one for one in steps(core, [*cloud(scattered(2)), new]) if one.messages]) == 1
