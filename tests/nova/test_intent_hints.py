"""Which intents the hook believes, given that tenants can set any scheduler hint."""

import pytest

from moorage.wire.inbound import read_request
from moorage.wire.requests.hook import read_hook_call
from tests.support.build import nova_request

NEW_SERVER = {"cell": None, "aggregates": ["a"]}


def intent(hint, *, running_on=(), **spec):
    spec.setdefault("requested_destination", NEW_SERVER)
    body = nova_request(hosts=["kvm-1"], hints={"_nova_check_type": [hint]}, **spec)
    return read_request(read_hook_call(body, lambda _: running_on).body).intent


@pytest.mark.parametrize("hint", ["rebuild", "resize", "evacuate", "live_migrate"])
def test_a_new_server_is_a_create_whatever_it_claims(hint):
    assert intent(hint) == "create"


@pytest.mark.parametrize(
    "hint",
    [
        "capacity_probe",
        "reserve_for_failover",
        "reuse_failover_reservation",
        "reserve_for_committed_resource",
    ],
)
def test_internal_intents_never_come_from_nova(hint):
    assert intent(hint, running_on=["kvm-1"], ignore_hosts=["kvm-2"]) == "create"


@pytest.mark.parametrize(
    "sign",
    [
        {"requested_destination": {}},  # The builder adds the cell.
        {"requested_destination": {"cell": None, "host": "kvm-1"}},
        {"ignore_hosts": ["kvm-2"]},
        {"running_on": ["kvm-2"]},
    ],
)
def test_a_move_is_believed_for_a_server_that_exists(sign):
    assert intent("resize", **sign) == "resize"
    assert intent("evacuate", **sign) == "evacuate"
    assert intent("live_migrate", **sign) == "live_migration"


def test_a_rebuild_is_believed_only_in_place():
    assert intent("rebuild", force_hosts=["kvm-1"]) == "rebuild"
    assert intent("rebuild", running_on=["kvm-1"]) == "rebuild"
    assert intent("rebuild", running_on=["kvm-2"], ignore_hosts=["kvm-2"]) == "create"
