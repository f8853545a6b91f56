"""The installed chart's own commands, settings and rights, as real processes."""

import json
import re
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.settings.http import AccessSettings
from moorage.web.guard import check_exposure
from moorage.wire.kubernetes.resources import CAPACITIES, DECISIONS, HYPERVISORS, RESERVATIONS
from scripts.stack import Image
from tests.kubernetes.cluster import GROUP_V1, NAMESPACE, checked, ready_condition
from tests.kubernetes.pods import CORE, Pod
from tests.servers.polling import until
from tests.support.build import flavor, host, nova_request, request

_PROMQL_WORDS = re.compile(r"\b(?:sum|max) by \([^)]*\)|\{[^}]*\}|\[[^]]*\]|\b\w+\(|\bor\b")


@pytest.fixture
def pods(cluster, tmp_path, broker_url, database_url):
    """All at once on an empty database, so the workers race to migrate it."""
    secret = {"broker-url": broker_url, "database-url": database_url, "web-credentials": "me:pw"}
    checked(
        cluster.admin.post(
            f"{CORE}/secrets", json={"metadata": {"name": "moorage"}, "stringData": secret}
        )
    )
    cluster.put(HYPERVISORS, host("a"))
    deployments = checked(cluster.admin.get(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"))
    image = Image(tmp_path)
    with ExitStack() as stack:
        running = {}
        for deployment in deployments["items"]:
            part = deployment["metadata"]["name"].removeprefix("moorage-")
            for number in range(deployment["spec"]["replicas"] if part == "worker" else 1):
                pod = Pod(cluster, deployment, tmp_path / f"{part}-{number}", image)
                running[f"{part}-{number}"] = stack.enter_context(pod)
        for pod in running.values():
            pod.wait_until_ready()
        yield running
        for name, pod in running.items():
            print(f"--- {name}\n{pod.log.read_text()[-3_000:]}")


def post(web, path, body):
    url = f"http://127.0.0.1:{web.port}{path}"
    return checked(httpx.post(url, json=body, auth=("me", "pw"), timeout=60, trust_env=False))


def hosts_for_one_more(web):
    return post(web, "/api/v1/queries", request("probe"))["hosts"]


def exported(pod):
    families = list(text_string_to_metric_families(pod.get("/metrics").text))
    names = {sample.name for family in families for sample in family.samples}
    # A labelled metric has no samples until it first counts something.
    return names | {one.name + "_total" * (one.type == "counter") for one in families}


def metrics_named(cluster):
    rules = f"/apis/monitoring.coreos.com/v1/namespaces/{NAMESPACE}/prometheusrules/moorage-alerts"
    (group,) = checked(cluster.admin.get(rules))["spec"]["groups"]
    (text,) = checked(cluster.admin.get(f"{CORE}/configmaps/moorage-dashboard"))["data"].values()
    targets = [target for panel in json.loads(text)["panels"] for target in panel["targets"]]
    queries = " ".join(one["expr"] for one in (*group["rules"], *targets))
    return set(re.findall(r"\b[a-z_]\w+", _PROMQL_WORDS.sub(" ", queries)))


def test_the_release_decides_mirrors_and_outlives_its_api_server(cluster, pods):
    web, mirror = pods["web-0"], pods["mirror-0"]
    workers = [pods["worker-0"], pods["worker-1"]]
    access = AccessSettings(web_credentials=web.shipped["MOORAGE_WEB_CREDENTIALS"])
    check_exposure(web.shipped["MOORAGE_BIND"], access)
    assert web.get("/api/v1/status").status_code == 401

    until(lambda: hosts_for_one_more(web) == ["a"])
    grouped = flavor("f", 8, 32, GROUP_V1)
    post(web, "/api/v1/events", {"type": "object.applied", "object": grouped})
    decision = post(web, "/api/v1/requests", request("first", pipeline="from-values"))
    assert (decision["outcome"], decision["held"]) == ("placed", ["a"])
    until(lambda: ready_condition(cluster.get(DECISIONS, "nova-first")))
    (hold,) = until(lambda: cluster.all(RESERVATIONS))
    (capacity,) = until(lambda: [row for row in cluster.table(CAPACITIES) if row["Ready"]])
    assert (capacity["Group"], capacity["Zone"], capacity["Total memory"]) == (
        "v1",
        "az-a",
        "256Gi",
    )

    hooked = post(web, "/scheduler/nova/external", nova_request("hooked", hosts=["a"]))
    assert hooked == {"hosts": ["a"]}

    named = metrics_named(cluster)
    assert {"up", "moorage_lock_held", "moorage_answer_seconds_bucket"} <= named
    assert named - set().union(*map(exported, pods.values())) == {"up"}  # Prometheus' own.

    cluster.kill()
    failing = 'moorage_source_failing{source="kubernetes"} 1.0'
    until(lambda: failing in web.get("/metrics").text)
    assert post(web, "/api/v1/requests", request("during"))["outcome"] == "placed"
    until(lambda: not mirror.passes("readinessProbe"))
    (holder,) = (one for one in workers if "moorage_lock_held 1.0" in one.get("/metrics").text)
    assert holder.stop() == 0
    assert post(web, "/api/v1/requests", request("successor"))["outcome"] == "placed"

    cluster.start()
    cluster.wait_until_served(HYPERVISORS, DECISIONS, RESERVATIONS)
    cluster.put(HYPERVISORS, host("a", used=(4, 16), listed=["first"]))
    cluster.put(HYPERVISORS, host("b"))
    until(lambda: sorted(hosts_for_one_more(web)) == ["a", "b"])
    until(lambda: not cluster.get(RESERVATIONS, hold), "the confirmed hold to go")
    vms = ("during", "first", "hooked", "successor")
    until(lambda: sorted(cluster.all(DECISIONS)) == [f"nova-{vm}" for vm in vms])
    assert failing not in web.get("/metrics").text
    assert "moorage_follower_results_total{" in mirror.get("/metrics").text
    mirror.wait_until_ready()
