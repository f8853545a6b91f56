"""The mirror, round by round, with a token that has the chart's rules alone."""

import shutil
from contextlib import AsyncExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.clients.kubernetes.api import connected
from moorage.engine.pipeline import Registry
from moorage.services.mirror.mirror import Mirror
from moorage.services.process import Process
from moorage.settings.kubernetes import ClusterSettings, MirrorSettings
from moorage.store import history
from moorage.wire.kubernetes.resources import DECISIONS, RESERVATIONS, label_value, object_name
from tests.kubernetes.cluster import NAMESPACE, checked, ready_condition
from tests.support.build import failover, host, slot

FLEET = (host("a", 1024, 4096), host("b", 1024, 4096, zone="az-b"))


class Rounds:
    def __init__(self, process, mirror, api):
        self.process, self._mirror, self._api = process, mirror, api

    def total(self, name):
        families = self.process.metrics.registry.collect()
        return sum(one.value for family in families for one in family.samples if one.name == name)

    async def catch_up(self):
        """How many writes it took."""
        before = self.total("moorage_mirror_writes_total")
        while await self._mirror.round(self._api):
            pass
        return self.total("moorage_mirror_writes_total") - before


@pytest.fixture
async def mirror_settings(cluster):
    async with AsyncExitStack() as stack:

        async def started(worker, **settings):
            process = Process(worker.servers, worker.process.scope, Registry())
            stack.push_async_callback(process.store.close)
            named = ClusterSettings(kubeconfig=cluster.kubeconfig_of("mirror"))
            mirror = Mirror(
                process, named, MirrorSettings(mirror_writes_per_second=10_000, **settings)
            )
            return Rounds(process, mirror, await stack.enter_async_context(connected(named)))

        yield started


async def apply(worker, document):
    receipt = await worker.client.send({"type": "object.applied", "object": document})
    assert receipt.outcome == "applied", receipt.explanation


async def test_a_decision_says_why_and_where_the_vm_has_been(cluster, start, mirror_settings):
    worker = await start(fleet=FLEET)
    for zone in ("az-a", "az-b", "az-a"):
        await worker.place("vm", zone=zone, project="shop")
        await worker.client.send({"type": "hold.released", "instance": "vm"})
    refusal = await worker.place("vm", 4, 9_000, project="shop")
    await worker.place("other", zone="az-b")
    await (await mirror_settings(worker)).catch_up()

    decision = cluster.get(DECISIONS, "nova-vm")
    status = decision["status"]
    assert decision["spec"]["memoryMB"] == 9_000 * 1024
    assert (status["id"], status["explanation"]) == (refusal.id, refusal.explanation)
    assert status["funnel"] == [{"step": "filter_has_enough_capacity", "removed": 2}]
    assert [earlier["host"] for earlier in status["history"]] == ["a", "b", "a"]
    assert (status["hostChain"], status["loops"]) == ("a -> b -> a", ["a"])
    ready = ready_condition(decision)
    assert (ready["status"], ready["reason"]) == ("False", "NoHostFound")

    (row,) = cluster.table(DECISIONS, fieldSelector="status.outcome=no_host")
    assert (row["Name"], row["Project"], row["Cause"]) == ("nova-vm", "shop", refusal.cause)
    (row,) = cluster.table(RESERVATIONS)
    assert (row["Host"], row["VM"], row["CPU"], row["Memory"]) == ("b", "other", "4", "16Gi")


async def test_a_burst_costs_only_what_is_left_of_it(cluster, start, mirror_settings):
    worker = await start(fleet=FLEET)
    mirror = await mirror_settings(worker)
    await mirror.catch_up()
    for number in range(15):
        last = await worker.place("again", 4, 9_000)
        await worker.place(f"brief-{number}")
        await worker.client.send({"type": "vm.deleted", "instance": f"brief-{number}"})

    assert await mirror.catch_up() == 2  # One object's spec and status.
    status = cluster.get(DECISIONS, "nova-again")["status"]
    assert (status["id"], len(status["history"])) == (last.id, 10)
    assert await mirror.catch_up() == 0


async def test_a_new_mirror_writes_only_what_changed_meanwhile(cluster, start, mirror_settings):
    worker = await start(fleet=FLEET)
    await apply(worker, slot("slot", "a", 8, 32))
    await apply(worker, failover("cover", "b", 8, 32))
    await worker.place("stays")
    await worker.place("goes")
    await (await mirror_settings(worker)).catch_up()
    assert await (await mirror_settings(worker)).catch_up() == 0

    await worker.client.send({"type": "vm.deleted", "instance": "goes"})
    assert await (await mirror_settings(worker)).catch_up() == 2  # Its decision and its hold.
    assert list(cluster.all(DECISIONS)) == ["nova-stays"]
    assert len(cluster.all(RESERVATIONS)) == 3


async def test_fields_that_empty_are_emptied(cluster, start, mirror_settings):
    worker = await start(fleet=FLEET)
    mirror = await mirror_settings(worker, mirror_resync_seconds=0.001)
    await apply(worker, slot("slot", "a", 8, 32, confirmed={"vm": (2, 8)}))
    await apply(worker, failover("cover", "b", 8, 32, protects=["vm"]))
    await mirror.catch_up()
    await apply(worker, slot("slot", "a", 8, 32, ready=False))
    await apply(worker, failover("cover", "b", 8, 32))
    await mirror.catch_up()

    copies = cluster.all(RESERVATIONS).values()
    assert "vm" not in str([(copy["spec"], copy["status"]) for copy in copies])
    assert not ready_condition(cluster.get(RESERVATIONS, "slot"))
    assert mirror.total("moorage_mirror_refused") == 0
    assert await mirror.catch_up() == 0


async def test_edits_are_undone_but_others_conditions_and_objects_stay(
    cluster, start, mirror_settings
):
    worker = await start(fleet=FLEET)
    mirror = await mirror_settings(worker, mirror_resync_seconds=0.001)
    await worker.place("edited", zone="az-a")
    await worker.place("deleted")
    await mirror.catch_up()
    audit = {"type": "Audited", "status": "True"}
    head = {"apiVersion": DECISIONS.api_version, "kind": "Decision"}
    checked(
        cluster.admin.patch(
            f"{DECISIONS.path(NAMESPACE)}/nova-edited/status?fieldManager=someone&force=true",
            json=head | {"status": {"host": "nowhere", "conditions": [audit]}},
            headers={"content-type": "application/apply-patch+yaml"},
        )
    )
    cluster.delete(DECISIONS, "nova-deleted")
    cluster.put(DECISIONS, {"metadata": {"name": "by-hand"}, "spec": {"instance": "x"}})

    await mirror.catch_up()
    status = cluster.get(DECISIONS, "nova-edited")["status"]
    assert status["host"] == "a"
    assert sorted(one["type"] for one in status["conditions"]) == ["Audited", "Ready"]
    assert cluster.get(DECISIONS, "nova-deleted")["status"]["outcome"] == "placed"
    assert cluster.get(DECISIONS, "by-hand")
    assert await mirror.catch_up() == 0


async def test_only_the_newest_decisions_are_kept(cluster, start, mirror_settings, monkeypatch):
    monkeypatch.setattr(history, "_ROWS_AT_ONCE", 2)
    worker = await start(fleet=FLEET)
    mirror = await mirror_settings(worker, mirror_decisions=3)
    for instances, kept in (("abcde", "cde"), ("cf", "cef"), ("ghij", "hij")):
        for instance in instances:
            await worker.place(instance, 4, 9_000)
        await mirror.catch_up()
        assert list(cluster.all(DECISIONS)) == [f"nova-{instance}" for instance in kept]

    await (await mirror_settings(worker, mirror_decision_days=1e-9)).catch_up()
    assert not cluster.all(DECISIONS)


async def test_any_name_and_text_gets_through_and_scopes_keep_apart(
    cluster, start, mirror_settings
):
    names = ["VM_1", "vm-1", "../a b?c", "x" * 255, "größe \U0001f6a2 \x85\u2028\uffff"]
    for scope in ("default", "_East"):
        worker = await start(fleet=FLEET, scope=scope)
        for name in names:
            await worker.place(name)
        await (await mirror_settings(worker)).catch_up()

    mirrored = [one["spec"]["instance"] for one in cluster.all(DECISIONS).values()]
    assert sorted(mirrored) == sorted(names * 2)
    assert len(cluster.all(RESERVATIONS)) == len(mirrored)


async def test_an_object_that_kubernetes_refuses_holds_up_no_other(cluster, start, mirror_settings):
    worker = await start(fleet=FLEET)
    mirror = await mirror_settings(worker)
    huge = slot("huge", "a", 8, 32)
    huge["spec"]["committedResourceReservation"]["creator"] = "x" * 4 * 2**20
    await apply(worker, slot("small", "a", 8, 32))
    await apply(worker, huge)

    await mirror.catch_up()
    assert list(cluster.all(RESERVATIONS)) == ["small"]
    assert mirror.total("moorage_mirror_refused") == 1

    await apply(worker, slot("huge", "a", 8, 32))
    await mirror.catch_up()
    assert ready_condition(cluster.get(RESERVATIONS, "huge"))["status"] == "True"
    assert mirror.total("moorage_mirror_refused") == 0


async def test_it_follows_a_database_that_was_restored(cluster, start, mirror_settings, tmp_path):
    worker = await start(fleet=FLEET)
    await worker.place("before")
    await worker.stop()
    shutil.copy(tmp_path / "default.db", tmp_path / "backup")
    worker = await start(fleet=FLEET)
    await worker.place("after")
    await worker.stop()
    mirror = await mirror_settings(worker)
    await mirror.catch_up()
    assert len(cluster.all(DECISIONS)) == 2

    await mirror.process.store.close()
    shutil.copy(tmp_path / "backup", tmp_path / "default.db")
    await mirror.catch_up()
    assert list(cluster.all(DECISIONS)) == ["nova-before"]
    assert len(cluster.all(RESERVATIONS)) == 1


@given(st.sets(st.text("aB.-_ é", min_size=1, max_size=4), min_size=2))
def test_different_names_stay_different(names):
    assert len({object_name(name, "default") for name in names}) == len(names)
    assert len(set(map(label_value, names))) == len(names)
