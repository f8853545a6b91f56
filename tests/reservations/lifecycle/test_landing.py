"""From a hold to a VM's record, with news that is late, repeated, out of order or missing."""

import itertools

import pytest

from tests.support.build import flavor, host, nova_request, request, vm
from tests.support.build import notification as note
from tests.support.core import Core


@pytest.fixture
def core():
    return Core(host("a", gib=100), host("b", gib=100))


def used(core):
    return {name: 100 - free for name, free in core.free_gib().items() if free != 100}


def boot(core):
    core.send(nova_request(hosts=["a"], instance_group={"uuid": "g", "policy": "soft-affinity"}))
    core.send(note("instance.create.end", "vm", on="a"))


def move(core, kind, gib=16, to="b"):
    hints = {"_nova_check_type": [kind], "source_host": ["a"]}
    ignored = [] if to == "a" else ["a"]
    body = nova_request(gib=gib, hosts=[to], hints=hints, ignore_hosts=ignored)
    assert core.send(body | {"context": {"request_id": "req-2"}})["host"] == to


def test_a_landed_vm_counts_until_the_inventory_lists_it_and_never_twice(core):
    boot(core)
    assert (core.held("vm"), used(core)) == ([], {"a": 16})
    core.observe(host("a", gib=100, used=(4, 16), listed=["vm"]), host("b", gib=100))
    assert used(core) == {"a": 16}
    core.observe(host("a", gib=100), host("b", gib=100))
    assert used(core) == {}


def test_the_record_has_host_size_flavor_project_and_group(core):
    boot(core)
    record = core.state.vms["vm"]
    assert (record.host, record.size, record.flavor) == ("a", (4, 16 * 2**30), "f")
    assert (record.project, record.group) == ("p1", "g")


def test_being_listed_on_the_held_host_confirms_and_elsewhere_does_not(core):
    core.send(request())
    core.observe(host("a", gib=100), host("b", gib=100, used=(4, 16), listed=["vm"]))
    assert core.held("vm") == ["a"]
    core.observe(host("a", gib=100, used=(4, 16), listed=["vm"]), host("b", gib=100))
    assert (core.held("vm"), used(core)) == ([], {"a": 16})


def test_a_vm_may_land_on_another_host_than_the_held_one(core):
    core.send(request())
    core.event("vm.landed", "vm", host="b")
    assert used(core) == {"b": 16}


def test_a_landing_after_the_hold_expired_still_has_its_size(core):
    core.send(request())
    core.wait(1_000)
    assert used(core) == {}
    core.event("vm.landed", "vm", host="a")
    assert used(core) == {"a": 16}


def test_a_listed_vm_frees_its_room_only_when_the_inventory_says_so():
    core = Core(host("a", gib=100, used=(4, 16), listed=["vm"]))
    core.event("vm.deleted", "vm")
    assert used(core) == {"a": 16}


def test_a_deletion_beats_later_landings_for_a_day(core):
    core.send(request())
    core.send(note("instance.delete.end", "vm", by="api", second=9))
    assert "deleted" in core.send(note("instance.create.end", "vm", on="a"))["explanation"]
    assert used(core) == {}
    core.wait(86_401)
    core.send(note("instance.create.end", "vm", on="a"))
    assert used(core) == {"a": 16}


def test_a_request_that_a_deletion_overtook_loses_its_hold_at_the_resync(core):
    core.event("vm.deleted", "vm")
    assert "was deleted" in core.send(request())["warnings"][0]
    core.resync()
    assert used(core) == {}


def test_a_failure_releases_only_that_requests_hold_on_that_host():
    core = Core(host("a"), host("b"), hold_candidates=2)
    core.send(
        nova_request(hosts=["a", "b"], instance_group={"uuid": "g", "policy": "anti-affinity"})
    )
    core.send(note("instance.create.error", "vm", by="a", request_id="req-old"))
    assert core.held("vm") == ["a", "b"]
    core.send(note("instance.create.error", "vm", by="a"))
    assert core.held("vm") == ["b"]
    core.send(note("compute_task.build_instances.error", "vm", by="conductor"))
    assert core.held("vm") == []
    core.send(note("instance.create.end", "vm", on="b"))
    assert core.state.vms["vm"].group == "g"


MIGRATION = [
    note("instance.create.end", "vm", on="a"),
    note("instance.live_migration_post_dest.end", "vm", on="b", second=10),
    note("instance.live_migration_post.end", "vm", on="a", second=11),
]


@pytest.mark.parametrize(
    "news", [*itertools.permutations(MIGRATION), *itertools.permutations(MIGRATION, 2)]
)
def test_a_live_migration_ends_on_the_destination_in_any_order_or_with_one_lost(core, news):
    boot(core)
    move(core, "live_migrate")
    for one in (*news, *news):
        core.send(one)
    assert (core.held("vm"), used(core)) == ([], {"b": 16})


def test_old_news_from_the_source_does_not_free_the_destination(core):
    boot(core)
    move(core, "live_migrate")
    core.send(MIGRATION[0])
    core.event("vm.landed", "vm", host="a")
    assert used(core) == {"a": 16, "b": 16}


def test_a_rolled_back_migration_frees_the_destination(core):
    boot(core)
    move(core, "live_migrate")
    core.send(
        note("instance.live_migration_rollback_dest.end", "vm", on="a", by="b", request_id="req-2")
    )
    assert used(core) == {"a": 16}


@pytest.mark.parametrize("hint", ["evacuate", "resize"])
def test_an_evacuation_lands_on_the_publisher_even_under_a_stale_hint(core, hint):
    boot(core)
    move(core, hint)
    core.send(note("instance.rebuild.end", "vm", on="a", by="b", second=5))
    assert used(core) == {"b": 16}


FINISHED = note("instance.resize_finish.end", "vm", on="b", gib=32, second=10)
CONFIRMED = note("instance.resize_confirm.end", "vm", on="b", by="a", gib=32, second=20)
REVERTED = note("instance.resize_revert.end", "vm", on="a", second=20)


@pytest.mark.parametrize(
    ("news", "expected"),
    [
        ([], {"a": 16, "b": 32}),
        ([FINISHED, FINISHED], {"a": 16, "b": 32}),
        ([FINISHED, CONFIRMED], {"b": 32}),
        ([CONFIRMED, FINISHED], {"b": 32}),
        ([FINISHED, REVERTED], {"a": 16}),
        ([REVERTED, FINISHED], {"a": 16}),
    ],
)
def test_a_resize_holds_both_ends_until_it_is_confirmed_or_reverted(core, news, expected):
    boot(core)
    move(core, "resize", gib=32)
    for one in news:
        core.send(one)
    assert used(core) == expected


def test_our_own_events_confirm_and_revert_a_resize():
    for ending, expected in (("confirmed", {"b": 32}), ("reverted", {"a": 16})):
        core = Core(host("a", gib=100), host("b", gib=100))
        boot(core)
        move(core, "resize", gib=32)
        core.event("vm.landed", "vm", host="b")
        assert used(core) == {"a": 16, "b": 32}
        core.event(f"vm.resize_{ending}", "vm")
        assert used(core) == expected


def test_a_resize_in_place_needs_evidence_of_the_new_size(core):
    boot(core)
    core.observe(host("a", gib=100, used=(4, 16), listed=["vm"]))
    move(core, "resize", gib=32, to="a")
    core.resync()
    core.event("vm.landed", "vm", host="a")
    assert core.held("vm") == ["a"]
    core.send(note("instance.resize_finish.end", "vm", on="a", gib=32, second=10))
    assert (core.held("vm"), used(core)) == ([], {"a": 48})
    core.send(note("instance.resize_confirm.end", "vm", on="a", gib=32, second=20))
    assert used(core) == {"a": 32}
    core.observe(host("a", gib=100, used=(4, 32), listed=["vm"]))
    assert used(core) == {"a": 32}


def test_a_resizes_source_is_freed_when_the_inventory_drops_it(core):
    boot(core)
    core.observe(host("a", gib=100, used=(4, 16), listed=["vm"]), host("b", gib=100))
    move(core, "resize", gib=32)
    core.send(FINISHED)
    core.observe(host("a", gib=100), host("b", gib=100))
    assert used(core) == {"b": 32}


def test_a_lagging_inventory_does_not_move_a_vm_back(core):
    boot(core)
    move(core, "live_migrate")
    core.send(MIGRATION[1])
    core.observe(host("a", gib=100, used=(4, 16), listed=["vm"]), host("b", gib=100))
    assert used(core) == {"a": 16, "b": 16}


def test_a_vm_that_moved_without_news_follows_the_inventory(core):
    boot(core)
    core.observe(host("a", gib=100), host("b", gib=100, used=(4, 16), listed=["vm"]))
    assert (core.state.vms["vm"].host, used(core)) == ("b", {"b": 16})


def test_shelving_frees_the_room_and_unshelving_takes_it_again(core):
    boot(core)
    for ignored in ("instance.shelve.end", "instance.power_off.end", "instance.soft_delete.end"):
        core.send(note(ignored, "vm", on="a", second=1))
    assert used(core) == {"a": 16}
    core.send(note("instance.shelve_offload.end", "vm", by="a", second=2))
    core.send(MIGRATION[0])
    assert used(core) == {}
    core.send(note("instance.unshelve.end", "vm", on="b", second=3))
    assert used(core) == {"b": 16}


def test_a_vm_object_confirms_a_hold_and_takes_its_flavors_room():
    core = Core(host("a", gib=100), flavor("big", 4, 40))
    core.send(request())
    core.observe(host("a", gib=100), flavor("big", 4, 40), vm("vm", "a", "big"))
    assert (core.held("vm"), used(core)) == ([], {"a": 40})
    receipt = core.send({"type": "object.applied", "object": vm("other", "a", "bigg")})
    assert (receipt["outcome"], receipt["field"]) == ("rejected", "object.spec.flavor")


def test_news_of_another_scopes_vms_is_not_kept(core):
    core.send(note("instance.create.end", "vm", on="elsewhere"))
    assert core.state.vms == {}


def test_a_disabled_service_takes_no_vms_until_newer_news(core):
    def report(second, **flags):
        core.send(
            note("service.update", None, on="a", second=second, binary="nova-compute", **flags)
        )
        return core.ask(request())["hosts"]

    assert report(2, disabled=True) == ["b"]
    assert report(1, disabled=False) == ["b"]
    assert report(3, disabled=False) == ["a", "b"]
    assert report(4, forced_down=True) == ["b"]


def test_the_end_of_an_earlier_migration_says_nothing_of_the_next():
    core = Core(host("a", gib=100, listed=["vm"]), host("b", gib=100), host("c", gib=100))
    move(core, "live_migrate")
    core.send(MIGRATION[1])
    core.send(request(intent="live_migration", hosts=["c"]))
    core.send(MIGRATION[2])
    assert (core.held("vm"), used(core)) == (["c"], {"b": 16, "c": 16})


def test_a_landing_may_name_the_flavor_that_only_its_request_had(core):
    core.send(nova_request(hosts=["a"]))
    core.event("vm.landed", "vm", host="a", flavor="f")
    assert (core.held("vm"), used(core)) == ([], {"a": 16})


def test_a_late_landing_has_the_size_and_group_of_the_last_hold(core):
    for body in (request(gib=1), request(gib=64, group={"id": "g", "policy": "affinity"})):
        core.send(body)
        core.wait(1_000)
    core.event("vm.landed", "vm", host="a")
    assert (used(core), core.state.vms["vm"].group) == ({"a": 64}, "g")


@pytest.mark.parametrize("landing_heard", [True, False])
@pytest.mark.parametrize(("ending", "on_b"), [("confirmed", {"b": 32}), ("reverted", {})])
def test_the_resize_of_a_vm_that_only_the_inventory_knew(landing_heard, ending, on_b):
    core = Core(host("a", gib=100, used=(4, 16), listed=["vm"]), host("b", gib=100))
    move(core, "resize", gib=32)
    if landing_heard:
        core.event("vm.landed", "vm", host="b")
    assert core.event(f"vm.resize_{ending}", "vm")["outcome"] == "applied"
    assert (core.held("vm"), used(core)) == ([], {"a": 16} | on_b)
