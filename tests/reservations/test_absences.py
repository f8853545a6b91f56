"""A source omits a host for a while."""

import pytest

from moorage.services.controllers.commitments import CommitmentController
from tests.reservations.ledger import FLAVORS, Ledger, terms
from tests.support.build import host, request, vm


def busy_cloud(members):
    """Host `a` has a hold, a slot with a VM, and that VM's cover is on `b`."""
    ledger = Ledger()
    ledger.observe(*FLAVORS, host("a"))
    ledger.commit(terms(128))
    ledger.boot("owned")
    ledger.send(request("held"))
    fleet = {
        "a": [host("a", listed=["owned", *members]), *(vm(one, "a", "s") for one in members)],
        "b": [host("b")],
        "c": [host("c", gib=200)],
    }
    ledger.observe(*FLAVORS, *fleet["a"], *fleet["b"])
    ledger.cover()
    ledger.observe(*FLAVORS, *fleet["a"], *fleet["b"], *fleet["c"])
    everything_runs(ledger)
    assert {one.host for one in ledger.failovers()} == {"b"}
    return ledger, fleet


def everything_runs(ledger):
    ledger.resync()
    ledger.control(CommitmentController())
    ledger.cover()


def without(fleet, missing):
    return [*FLAVORS, *(one for name, some in fleet.items() if name != missing for one in some)]


@pytest.mark.parametrize("missing", ["a", "b"])
@pytest.mark.parametrize("members", [[], ["from-file"]])
def test_holds_slots_and_cover_outlast_a_short_absence(missing, members):
    ledger, fleet = busy_cloud(members)
    before, free = ledger.objects(), ledger.free_gib()
    ledger.observe(*without(fleet, missing))
    ledger.wait(200)
    everything_runs(ledger)
    assert missing not in ledger.ask(request("other"))["hosts"]
    ledger.observe(*without(fleet, None))
    assert (ledger.objects(), ledger.free_gib()) == (before, free)


@pytest.mark.parametrize("ending", ["time", "event"])
def test_they_end_when_the_host_is_no_longer_expected(ending):
    ledger, fleet = busy_cloud(["from-file"])
    ledger.observe(*without(fleet, "a"))
    if ending == "time":
        ledger.wait(301)
    else:
        ledger.send({"type": "object.deleted", "object": host("a")})
    ledger.observe(*without(fleet, "a"))
    everything_runs(ledger)
    assert (ledger.held("held"), "from-file" in ledger.state.vms) == ([], False)
    assert [slot.host in "bc" for slot in ledger.slots()] == [True]
    assert ledger.state.knowledge == {}


def test_a_landing_on_the_missing_host_counts_when_it_is_back():
    ledger = Ledger()
    ledger.observe(host("a", gib=32), host("b", gib=1))
    ledger.send(request("first"))
    ledger.observe(host("b", gib=1))
    ledger.event("vm.landed", "unasked", host="a", vcpus=4, memory_mb=16_384)
    ledger.observe(host("a", gib=32), host("b", gib=1))
    assert ledger.send(request("third"))["outcome"] == "no_host"
