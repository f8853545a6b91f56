"""A copy of a state has all that the state has, and the two then go their own ways."""

import random

from moorage.engine.objects.copying import Containers
from moorage.engine.state import State
from moorage.model.objects import Change
from tests.stock_nova import clouds
from tests.support import build
from tests.support.core import Core

NODE = build.obj("Node", "n", status={"allocatable": {"cpu": "4"}})
SHY = {"topologyKey": "k", "labelSelector": {}}
AFFINITY = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [SHY]}}
POD = build.obj("Pod", "p", {"nodeName": "n", "affinity": AFFINITY})


def contents(value):
    """Every attribute, so that one which is added later and not copied fails the test."""
    if isinstance(value, dict):
        return {key: contents(one) for key, one in value.items()}
    if isinstance(value, set | list):
        return sorted(value)
    is_ours = isinstance(value, Containers) or ".columns." in type(value).__module__
    if not (is_ours or isinstance(value, State)):
        return value
    skipped = {"_objects", "registry", "revision", "digests", "_tags_of", "_running", "_derived"}
    return contents({key: one for key, one in vars(value).items() if key not in skipped})


def built_again(state):
    again = State(state.scope, state.registry)
    for obj in state:
        again.apply(Change(None, obj))
    again.seq, again.sources = state.seq, dict(state.sources)
    return again


def laid_out(state):
    for table in (state.fleet, state.nodes, state.pools):
        table.layout()
    return repr(sorted_deeply(contents(state)))


def sorted_deeply(value):
    if isinstance(value, dict):
        return sorted((repr(key), repr(sorted_deeply(one))) for key, one in value.items())
    return value


def test_a_copy_is_like_a_state_built_from_the_objects_whatever_happens_to_the_original():
    ledger = (build.slot("s", "a", 4, 16), build.failover("f", "a", 1, 1, protects=["vm0"]))
    core = Core(*clouds.fleet(random.Random(1), 4), *build.described("a"), *ledger, NODE, POD)
    member = {"project": "p1", "group": {"id": "g"}, "specs": {"quota:hw_version": "v1"}}
    for number in range(6):
        host = core.send(build.request(f"vm{number}", 1, 1, **member))["host"]
        if number % 2:
            core.event("vm.landed", f"vm{number}", host=host)
    state = built_again(core.state)
    copy, expected = state.copy(), laid_out(built_again(state))

    for obj in list(state):
        state.apply(Change(obj, None))

    assert laid_out(copy) == expected != laid_out(state)
    assert core.state.copy().by_kind == core.state.by_kind
