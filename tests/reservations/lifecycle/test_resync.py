"""Sources and the resync: what they may delete, and what they must not."""

from moorage.core.sync import plan_retirement
from moorage.model.objects import SourceStatus
from tests.support.build import host, knowledge, nova_request, request, slot
from tests.support.core import LIVE, START, Core

VMWARE = {"capabilities:hypervisor_type": "VMware vCenter Server"}


def observed(*objects, **options):
    core = Core(**options)
    core.observe(*objects)
    return core


def test_a_stale_observation_cannot_undo_the_listing_that_ended_a_hold():
    core = observed(host("a", gib=16))
    core.send(request())
    core.wait(5)
    core.observe(host("a", gib=16, used=(4, 16), listed=["vm"]))
    assert "Ignoring" in core.observe(host("a", gib=16), at=START)
    assert core.ask(request("next"))["outcome"] == "no_host"


def test_a_hold_whose_news_never_comes_goes_although_the_vm_is_never_mentioned_again():
    core = observed(host("a"), source=LIVE)
    core.send(request())
    core.wait(899)
    core.resync()
    assert core.held("vm") == ["a"]
    core.now += 2
    core.resync()
    assert core.held("vm") == []
    assert core.resync() == []
    core.wait(86_401)
    core.resync()
    assert core.state.vms == {}


def test_only_a_healthy_live_source_frees_a_landed_vm_by_omitting_it():
    def free_after(seconds, then=lambda core: core.observe(host("a")), **options):
        core = observed(host("a"), **options)
        core.event("vm.landed", "vm", host="a", vcpus=4, memory_mb=16_384)
        core.wait(seconds)
        then(core)
        core.resync()
        return core.free_gib()["a"]

    def read_live_telemetry(core):
        core.source = SourceStatus("telemetry", inventory=False, live=True)
        core.observe(knowledge("k", []))

    assert free_after(901, source=LIVE) == 256
    assert free_after(899, source=LIVE) == 240
    assert free_after(901, Core.fail, source=LIVE) == 240
    assert free_after(901, lambda _: "nobody has read it since", source=LIVE) == 240
    assert free_after(10**6) == 240
    assert free_after(901, read_live_telemetry) == 240


def test_an_older_observation_does_not_undo_novas_news_of_a_service():
    core = observed(host("a"), source=LIVE)
    core.wait(5)
    core.send({"type": "service.changed", "host": "a", "forced_down": True})
    core.observe(host("a"), at=START)
    assert core.ask(request())["outcome"] == "no_host"


def test_a_source_that_fails_or_suddenly_lists_nothing_deletes_nothing():
    core = observed(host("a", listed=["old"]), source=LIVE)
    core.send(request())
    before = list(core.state)
    assert "no hosts" in core.observe()
    core.resync()
    core.fail()
    core.resync()
    assert list(core.state) == before


def test_holds_go_with_their_host_unless_it_never_was_in_the_inventory():
    core = observed(host("a"), host("b"))
    core.send(request())
    core.send(nova_request("on-vmware", hosts=["bb1"], specs=VMWARE))
    core.observe(host("b"))
    core.wait(301)
    assert (core.held("vm"), core.held("on-vmware")) == ([], ["bb1"])


def test_reading_the_same_source_again_writes_nothing_and_undoes_no_event():
    fleet = [host("a"), host("b"), slot("s", "a", 4, 16)]
    core = observed(*fleet)
    core.send({"type": "object.deleted", "object": fleet[2]})
    core.send({"type": "object.applied", "object": host("a", gib=8)})
    seq = core.state.seq
    core.wait(5)
    core.observe(*fleet)
    assert (core.state.seq, core.free_gib()) == (seq, {"a": 8, "b": 256})


def test_a_live_source_overrules_an_event_about_its_hosts():
    core = observed(host("a"), source=LIVE)
    core.send({"type": "object.applied", "object": host("a", gib=8)})
    core.observe(host("a"))
    assert core.free_gib() == {"a": 256}


def test_reservations_enter_the_ledger_once():
    core = observed(host("a"), slot("s", "a", 4, 16))
    assert "enter the ledger once" in core.observe(host("a"), slot("s", "a", 4, 99))
    core.observe(host("a"))
    assert core.free_gib() == {"a": 240}


def test_a_scope_takes_only_its_own_hosts_and_what_lies_on_them():
    core = observed(
        host("ours"),
        host("other-zone", zone="az-b"),
        host("other-scope", labels={"moorage.dev/scope": "west"}),
        slot("s", "other-zone", 4, 16),
        host_selector={"topology.kubernetes.io/zone": "az-a"},
    )
    assert (list(core.state.hosts), core.state.reservations) == (["ours"], {})
    receipt = core.send({"type": "object.applied", "object": host("late", zone="az-b")})
    assert receipt["outcome"] == "rejected"


def test_a_retired_source_takes_along_only_what_no_other_has():
    core = observed(host("both"), host("old"), slot("s", "both", 4, 16))
    core.source = LIVE
    core.observe(host("both"), host("new"))
    for message in plan_retirement(core.state, "fleet").messages:
        core.run(message)
    assert core.free_gib() == {"both": 240, "new": 256}
