"""A failover reservation keeps all that its VMs need."""

from tests.reservations.ledger import Ledger
from tests.support.build import described, flavor, gpu, host, request, resources, vm

VGPU = {"resources:VGPU": "1"}
FLAVORS = [flavor("gpu", 4, 16, VGPU), flavor("plain", 4, 16)]


def running(name, on, flavor_name):
    return vm(name, on, flavor_name, resources=resources(4, 16))


def test_the_gpu_is_kept_for_the_vm_that_it_protects():
    fleet = [*described("a"), gpu("a"), *described("b"), *described("c"), gpu("c")]
    ledger = Ledger(*FLAVORS, *fleet, running("vm", "a", "gpu"))

    ledger.cover()

    assert "kept for failover" in ledger.send(request("other", specs=VGPU))["explanation"]
    evacuation = request("vm", specs=VGPU, intent="evacuate", ignore_hosts=["a"])
    assert ledger.send(evacuation)["held"] == ["c"]


def test_a_vm_does_not_share_a_reservation_that_lacks_its_gpu():
    fleet = [*described("a"), *described("b", used=(0, 240)), gpu("b"), *described("c"), gpu("c")]
    ledger = Ledger(*FLAVORS, *fleet, running("first", "a", "plain"))
    ledger.cover()
    ledger.apply(running("second", "b", "gpu"))

    ledger.cover()

    reservations = ledger.state.reservations.values()
    assert sorted((one.host, *one.protected) for one in reservations) == [
        ("c", "first"),
        ("c", "second"),
    ]


def test_a_reservation_says_what_was_not_checked_and_gets_its_claim_once_it_can():
    ledger = Ledger(*FLAVORS, host("a"), host("b"), running("vm", "a", "gpu"))
    ledger.cover()
    [reservation] = ledger.state.reservations.values()
    assert "Not checked: resources:VGPU" in reservation.condition.message
    for obj in (*described("b"), gpu("b")):
        ledger.apply(obj)

    ledger.cover()

    assert ledger.ask(request("other", specs=VGPU, ignore_hosts=["a"]))["outcome"] == "no_host"
    assert ledger.state.reservations[reservation.name].condition.message == ""
