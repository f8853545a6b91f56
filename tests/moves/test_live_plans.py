"""Plans for a running scope, where the journal knows more than the hosts list."""

import pytest

from moorage.engine.pipeline import Registry
from moorage.model.analysis.moves import Goal, Question
from moorage.services.admin.planning import live_drain, live_rebalance, with_freshness
from moorage.services.deletions import deleted_among
from moorage.services.process import Process
from moorage.settings.connection import ServerSettings
from tests.services.explain.ledger import Ledger
from tests.support.build import host, request
from tests.support.core import Core

SIZE = {"vcpus": 4, "memory_mb": 16 * 1024}
LISTED = [{"id": "stays"}, {"id": "goes", "name": "db-1"}]


@pytest.fixture
async def ledger(tmp_path):
    core = Core(host("a", used=(8, 32), instances=LISTED), host("b"), host("c"))
    async with Ledger(f"sqlite:///{tmp_path}/moorage.db", core) as written:
        yield written


@pytest.fixture
async def process(ledger, tmp_path):
    servers = ServerSettings(database_url=f"sqlite:///{tmp_path}/moorage.db")
    reader = Process(servers, "default", Registry())
    ledger.core.now = int((await reader.read_lease()).now)
    yield reader
    await reader.store.close()


async def drain(ledger, process):
    await ledger.commit()
    plan = await with_freshness(process, await live_drain(process, Question(("a",))))
    return {move.name: move.size.cpu for move in plan.vms}, plan.warnings


@pytest.mark.parametrize("recorded", [(), ("goes",), ("stays",), ("goes", "stays")])
async def test_a_deleted_vm_is_not_moved_and_nor_is_its_load(ledger, process, recorded):
    for instance in recorded:
        ledger.core.event("vm.running", instance, host="a", **SIZE)
    assert await drain(ledger, process) == ({"goes": 4, "stays": 4}, [])

    ledger.core.event("vm.deleted", "goes")
    warning = "db-1 (goes): Deleted, though still listed, and so not moved."
    assert await drain(ledger, process) == ({"stays": 4}, [warning])


@pytest.mark.parametrize("size", [SIZE, {}])
async def test_a_vm_that_has_moved_is_not_moved_again(ledger, process, size):
    ledger.core.event("vm.running", "goes", host="b", **size)
    assert await drain(ledger, process) == ({"stays": 4}, [])


async def test_a_deleted_vm_that_holds_room_again_is_back(ledger, process):
    core = ledger.core
    core.event("vm.deleted", "goes")
    await ledger.commit()
    assert await deleted_among(process, ["goes", "stays", "unknown"]) == {"goes": core.now}

    assert core.send(request("goes"))["held"]
    await ledger.commit()
    assert await deleted_among(process, ["goes"]) == {}


async def test_a_plans_warnings_start_with_the_failing_source(ledger, process):
    ledger.core.event("vm.deleted", "goes")
    ledger.core.fail("it is down")
    _, (stale, deleted) = await drain(ledger, process)
    even = await live_rebalance(process, Question(goal=Goal.EVEN))
    (again, *_) = (await with_freshness(process, even)).warnings
    for text in (stale, again):
        assert text.startswith("Source fleet has been failing for ")
        assert text.endswith("may be out of date: it is down")
    assert "Deleted" in deleted
