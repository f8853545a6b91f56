"""Kubernetes as a source, with a token that has the chart's rules alone."""

import asyncio
import os
import signal
import time

import pytest
import yaml

from moorage.clients.kubernetes import api
from moorage.engine.pipeline import Registry
from moorage.model.errors import InvalidInputError
from moorage.settings.kubernetes import KubernetesSettings
from moorage.sources.kubernetes import kubernetes_sources, reflector
from moorage.sources.kubernetes import source as source_module
from moorage.wire.kubernetes.resources import CORTEX_PIPELINES, HYPERVISORS, KNOWLEDGE, PIPELINES
from tests.kubernetes.cluster import DEFINITIONS, NAMESPACE, checked, ready_condition
from tests.kubernetes.embedded import eventually
from tests.support.build import SECRET, host, knowledge, pipeline, step

SHIPPED = "kvm-general-purpose-load-balancing"


@pytest.fixture
def watching(cluster, start):
    async def started(*hosts, **settings):
        for one in hosts:
            cluster.put(HYPERVISORS, one)
        return await (await start(kubeconfig=cluster.kubeconfig_of("worker"), **settings)).loaded()

    return started


def steps_of(worker, name):
    spec = worker.state.pipelines.get(name)
    return spec and [one.name for one in spec.filters]


def unreadable(worker, source):
    registry = worker.process.metrics.registry
    return registry.get_sample_value("moorage_unreadable_objects", {"source": source})


async def test_a_changed_hypervisor_changes_the_next_decision(cluster, watching):
    worker = await watching(host("a"), host("b", used=(64, 256)))
    assert (await worker.place("first")).hosts == ["a"]

    cluster.put(HYPERVISORS, host("b"))
    cluster.put(HYPERVISORS, host("a", conditions=[{"type": "Ready", "status": "False"}]))
    await eventually(lambda: worker.state.hosts["a"].faults)
    assert (await worker.place("second")).hosts == ["b"]

    cluster.delete(HYPERVISORS, "b")
    await eventually(lambda: "b" not in worker.state.hosts)
    assert (await worker.place("third")).outcome == "no_host"


async def test_a_vm_that_appears_confirms_its_hold_and_counts_once(cluster, watching):
    worker = await watching(host("a", 8, 32))
    assert (await worker.place("vm", 4, 16)).held == ["a"]

    written = cluster.put(HYPERVISORS, host("a", 8, 32, used=(4, 16), listed=["vm"]))
    await eventually(lambda: not worker.state.reservations)

    assert (await worker.place("fits", 4, 16)).outcome == "placed"
    assert (await worker.place("does-not", 1, 1)).outcome == "no_host"
    assert cluster.get(HYPERVISORS, "a") == written


async def test_updates_that_we_do_not_read_write_nothing(cluster, watching):
    def beating(beat):
        ready = {"type": "Ready", "status": "True", "message": f"beat {beat}"}
        return host("a", conditions=[ready], cells=[{"cellID": beat}], uptime=beat)

    worker = await watching(beating(0))
    seq = worker.state.seq
    for beat in range(1, 20):
        cluster.put(HYPERVISORS, beating(beat))
    cluster.put(HYPERVISORS, host("last"))  # Events come in order, so this shows that all have.
    await eventually(lambda: "last" in worker.state.hosts)
    await worker.process.replica.catch_up()

    assert await worker.topics_after(seq) == ["hypervisor.applied", "source.observed"]


async def test_a_successor_reads_all_pages_and_writes_nothing(watching, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 2)
    first = await watching(*(host(f"h{number}") for number in range(7)))
    await first.stop()

    second = await watching()
    assert len((await second.place()).hosts) == 7
    after = await second.topics_after(first.state.seq)
    assert after == ["decision.nova.placed", "reservation.applied"]


async def test_a_malformed_object_is_reported_and_stops_nothing(cluster, watching):
    broken = host("a") | {"status": {"capacity": {"cpu": "plenty"}}}
    worker = await watching(host("a"), broken | {"metadata": {"name": "never-good"}})

    cluster.put(HYPERVISORS, broken)
    cluster.put(HYPERVISORS, host("b"))
    await eventually(lambda: "b" in worker.state.hosts)
    assert sorted((await worker.place()).hosts) == ["a", "b"]
    assert unreadable(worker, "kubernetes") == 2

    cluster.put(HYPERVISORS, host("a", 8, 32))
    await eventually(lambda: worker.state.hosts["a"].capacity.cpu == 8)
    assert unreadable(worker, "kubernetes") == 1


async def test_watches_go_on_from_bookmarks_and_410_means_a_new_list(
    cluster, watching, monkeypatch
):
    versions, bookmarks, lists, too_old = [], [], [], []
    watch, pages = api.KubernetesApi.watch, api.KubernetesApi.pages

    async def spying_watch(self, resource, version):
        versions.append(version)
        async for events in watch(self, resource, too_old.pop() if too_old else version):
            bookmarks.extend(one["object"] for one in events if one["type"] == "BOOKMARK")
            yield events

    monkeypatch.setattr(api, "WATCH_SECONDS", 3)  # The bookmark is due 2 s before the end.
    monkeypatch.setattr(api.KubernetesApi, "watch", spying_watch)
    monkeypatch.setattr(api.KubernetesApi, "pages", lambda *args: lists.append(1) or pages(*args))
    worker = await watching(host("a"), watch_kinds=["hypervisors"])
    seq = worker.state.seq

    cluster.put(HYPERVISORS, host("b"))
    await eventually(lambda: bookmarks)
    watches = len(versions)
    too_old.append("1")
    await eventually(lambda: len(versions) > watches)
    assert versions[watches] == bookmarks[-1]["metadata"]["resourceVersion"]

    await eventually(lambda: len(lists) == 2)
    cluster.put(HYPERVISORS, host("c"))
    await eventually(lambda: "c" in worker.state.hosts)
    await worker.process.replica.catch_up()
    assert await worker.topics_after(seq) == ["hypervisor.applied", "source.observed"] * 2


async def test_an_observation_is_as_old_as_the_servers_last_word(cluster):
    cluster.put(HYPERVISORS, host("a"))
    settings = KubernetesSettings(
        kubeconfig=cluster.kubeconfig_of("worker"), watch_kinds=["hypervisors"]
    )
    (source,) = kubernetes_sources(settings, Registry())
    try:
        await source.answered()
        listed = time.monotonic()
        await asyncio.sleep(0.3)
        observation = await source.poll(time.monotonic())
        assert observation.at < listed
        assert await source.poll(time.monotonic()) is None
    finally:
        await source.close()


async def test_a_quiet_watch_vouches_for_the_copy_and_a_silent_one_is_a_fault(
    cluster, watching, monkeypatch
):
    monkeypatch.setattr(api, "WATCH_SECONDS", 1)
    monkeypatch.setattr(api, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(source_module, "_REPEAT_SECONDS", 0.1)
    worker = await watching(host("a"), watch_kinds=["hypervisors"])
    poller = worker._worker._pollers[-1]
    first = poller._latest.at
    await eventually(lambda: poller._latest.at > first + 0.5)

    server = cluster.launch().pid
    os.kill(server, signal.SIGSTOP)
    try:
        await eventually(lambda: worker.state.sources["kubernetes"].error)
        assert (await worker.place()).outcome == "placed"
    finally:
        os.kill(server, signal.SIGCONT)
    await eventually(lambda: not worker.state.sources["kubernetes"].error)


async def test_reading_once_writes_nothing(cluster):
    written = cluster.put(PIPELINES, pipeline("mine"))
    settings = KubernetesSettings(
        kubeconfig=cluster.kubeconfig_of("worker"), watch_kinds=["pipelines"]
    )
    (source,) = kubernetes_sources(settings, Registry())
    assert list((await source.poll(0)).objects) == ["Pipeline/mine"]
    await asyncio.sleep(0.5)
    await source.close()
    assert cluster.get(PIPELINES, "mine") == written


async def test_knowledge_is_optional_and_picked_up_once_defined(cluster, watching, monkeypatch):
    monkeypatch.setattr(reflector, "_UNDEFINED_SECONDS", 0.1)
    checked(cluster.admin.delete(f"{DEFINITIONS}/{KNOWLEDGE.name}"))
    await eventually(lambda: cluster.admin.get(f"{DEFINITIONS}/{KNOWLEDGE.name}").is_error)
    try:
        worker = await watching(host("a"))
        assert not any(source.error for source in worker.state.sources.values())
    finally:
        cluster.define(KNOWLEDGE)
        cluster.wait_until_served(KNOWLEDGE)

    await asyncio.to_thread(cluster.put, KNOWLEDGE, knowledge("load", [{"host": "a", "cpu": 3}]))
    found = await eventually(lambda: worker.state.knowledge.get("load"))
    assert found.features == [{"host": "a", "cpu": 3}]


async def test_missing_rights_fail_requests_and_are_named(cluster, start):
    cluster.put(HYPERVISORS, host("a"))
    worker = await start(kubeconfig=cluster.kubeconfig_of("web"))
    await eventually(lambda: "403" in worker.state.sources["kubernetes"].error)

    decision = await worker.place()
    assert decision.outcome == "failed"
    assert "refused to list hypervisors.kvm.cloud.sap (403)" in decision.explanation


async def test_an_invalid_pipeline_keeps_its_last_good_version_and_says_why(cluster, watching):
    def verdict(generation):
        ready = ready_condition(cluster.get(PIPELINES, "mine"))
        return ready.get("observedGeneration") == generation and ready

    worker = await watching(host("a"))
    cluster.put(PIPELINES, pipeline("mine", ["filter_correct_az"]))
    assert (await eventually(lambda: verdict(1)))["status"] == "True"
    await eventually(lambda: steps_of(worker, "mine"))
    audit = {"type": "Audited", "status": "True"}
    checked(
        cluster.admin.patch(
            f"{PIPELINES.path(NAMESPACE)}/mine/status?fieldManager=auditor",
            json={"apiVersion": PIPELINES.api_version, "kind": "Pipeline"}
            | {"status": {"conditions": [audit]}},
            headers={"content-type": "application/apply-patch+yaml"},
        )
    )

    cluster.put(PIPELINES, pipeline("mine", ["filter_corect_az"]))
    ready = await eventually(lambda: verdict(2))
    assert (ready["status"], ready["reason"]) == ("False", "Invalid")
    assert "spec.filters[0].name" in ready["message"]
    assert "did you mean 'filter_correct_az'" in ready["message"]
    assert audit in cluster.get(PIPELINES, "mine")["status"]["conditions"]
    assert cluster.table(PIPELINES)[0]["Message"] == ready["message"]
    await eventually(lambda: unreadable(worker, "kubernetes-pipelines"))
    assert (await worker.place(pipeline="mine")).outcome == "placed"

    cluster.put(PIPELINES, pipeline("mine", weighers=[{"name": "kvm_binpack", "weight": 2}]))
    assert "did you mean 'multiplier'" in (await eventually(lambda: verdict(3)))["message"]

    cluster.put(PIPELINES, pipeline("mine", ["filter_status_conditions"]))
    await eventually(lambda: steps_of(worker, "mine") == ["filter_status_conditions"])
    assert (await eventually(lambda: verdict(4)))["status"] == "True"


async def test_cortex_pipelines_load_and_are_never_written(cluster, watching):
    binpack = step("kvm_binpack", -1.0, resourceWeights={"memory": 1.0})
    good = pipeline("theirs", ["filter_has_enough_capacity"], [binpack])
    good["spec"] |= {"schedulingDomain": "nova", "type": "filter-weigher", "createDecisions": True}
    detector = {"type": "detector", "detectors": [{"name": "avoid_high_steal_pct"}]}
    for document in (
        good,
        pipeline("invalid", ["no_such_filter"]),
        {"metadata": {"name": "descheduler"}, "spec": detector},
        {"metadata": {"name": "shares"}, "spec": {"schedulingDomain": "manila", "weighers": [{}]}},
    ):
        cluster.put(CORTEX_PIPELINES, document)
    before = cluster.all(CORTEX_PIPELINES)

    worker = await watching(host("a"), host("b", used=(8, 64)))
    assert (await worker.place(pipeline="theirs")).hosts == ["a", "b"]
    assert unreadable(worker, "kubernetes-pipelines") == 1
    assert cluster.all(CORTEX_PIPELINES) == before


async def test_ours_overrides_cortex_which_overrides_the_shipped_pipeline(cluster, watching):
    worker = await watching(host("a"))
    shipped = steps_of(worker, SHIPPED)

    cluster.put(CORTEX_PIPELINES, pipeline(SHIPPED, ["filter_correct_az"]))
    cluster.put(PIPELINES, pipeline(SHIPPED, ["filter_status_conditions"]))
    await eventually(lambda: steps_of(worker, SHIPPED) == ["filter_status_conditions"])
    cluster.delete(PIPELINES, SHIPPED)
    await eventually(lambda: steps_of(worker, SHIPPED) == ["filter_correct_az"])
    cluster.delete(CORTEX_PIPELINES, SHIPPED)
    await eventually(lambda: steps_of(worker, SHIPPED) == shipped)


async def test_what_is_no_longer_watched_is_dropped(cluster, watching):
    cluster.put(PIPELINES, pipeline("mine"))
    await (await watching(host("a"))).stop()

    worker = await watching(watch_kinds=["hypervisors"])
    await eventually(lambda: "mine" not in worker.state.pipelines)
    assert (await worker.place()).hosts == ["a"]


def test_no_cluster_is_used_unless_it_is_named(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig_of("worker")))
    assert kubernetes_sources(KubernetesSettings.load({}, {}), Registry()) == []


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ({"kubeconfig": "/no/such/file"}, "/no/such/file is no file"),
        ({"in_cluster": True}, "KUBERNETES_SERVICE_HOST is not set"),
        ({"in_cluster": True, "kubeconfig": __file__}, "not both"),
        ({"watch_kinds": "hypervisor"}, "did you mean 'hypervisors'"),
        ({"kube_namespace": "../other"}, "kube_namespace"),
    ],
)
def test_wrong_settings_are_refused_at_the_start(flags, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        kubernetes_sources(KubernetesSettings.load(flags, {}), Registry())


@pytest.mark.parametrize("fault", ["syntax", "context", "cluster"])
async def test_a_broken_kubeconfig_is_named_and_never_quoted(cluster, fault):
    path = cluster.kubeconfig(SECRET)
    config = yaml.safe_load(path.read_text())
    broken = {
        "syntax": f"token: {SECRET}: [",
        "context": yaml.safe_dump(config | {"current-context": "other"}),
        "cluster": yaml.safe_dump(config | {"clusters": [{"name": "test", "cluster": {}}]}),
    }
    path.write_text(broken[fault])
    with pytest.raises(InvalidInputError, match=path.name) as raised:
        async with api.connected(KubernetesSettings(kubeconfig=path)):
            pass
    assert SECRET not in str(raised.value)
