"""Pods and machines on a real API server, with the chart's rights, beside kube-scheduler."""

import json
from collections import Counter

import httpx
import pytest

from moorage.wire.kubernetes.resources import DECISIONS, MACHINE_POOLS, MACHINES, RESERVATIONS
from moorage.wire.quantity import parse_quantity
from tests.kubernetes.cluster import Cluster, checked, render
from tests.servers import Process, Program
from tests.servers.polling import until
from tests.support.build import SECRET
from tests.support.cluster import (
    affinity,
    container,
    machine,
    node,
    pod,
    pod_affinity,
    pool,
    requirement,
)
from tests.support.processes import TIMEOUT
from tests.support.stack import Stack

SCHEDULER = Program("kube-scheduler", conda="kubernetes-server")
SHOP = "/api/v1/namespaces/shop"
DOMAINS = ["pods", "machines"]


@pytest.fixture(scope="module")
def server():
    with Cluster() as running:
        running.define(MACHINES, scope="Namespaced")
        running.define(MACHINE_POOLS)
        running.install({"domains": DOMAINS, "kubernetes": {"watch": []}})
        running.wait_until_served(MACHINES, MACHINE_POOLS)
        for name in ("shop", "other"):
            checked(running.admin.post("/api/v1/namespaces", json={"metadata": {"name": name}}))
        yield running


class Site(Stack):
    """Two workers and two controllers, each with its own part's token."""

    def begin(self, server):
        self.server, self.api = server, server.admin
        worker = {"domains": ",".join(DOMAINS), "watch_kinds": "none"}
        self.workers = [
            self.start("worker", kubeconfig=server.kubeconfig_of("worker"), **worker) for _ in "ab"
        ]
        token = server.kubeconfig_of("controllers")
        self.controllers = [self.start("controllers", kubeconfig=token) for _ in "ab"]
        self.web = self.start("web")
        for process in (*self.workers, *self.controllers, self.web):
            process.ready()

    def add_nodes(self, *nodes):
        for one in nodes:
            checked(self.api.post("/api/v1/nodes", json=one))
            # The server taints a new node as not ready, and no controller here would lift that.
            self.patch(f"/api/v1/nodes/{one['metadata']['name']}", {"spec": one["spec"]})

    def patch(self, path, changes):
        headers = {"content-type": "application/merge-patch+json"}
        checked(self.api.patch(path, content=json.dumps(changes), headers=headers))

    def add_pod(self, one, scheduler="moorage"):
        one["spec"]["schedulerName"] = scheduler
        checked(self.api.post(f"/api/v1/namespaces/{one['metadata']['namespace']}/pods", json=one))

    def pods(self):
        return {
            one["metadata"]["name"]: one for one in checked(self.api.get(f"{SHOP}/pods"))["items"]
        }

    def node_of(self, name):
        return checked(self.api.get(f"{SHOP}/pods/{name}"))["spec"].get("nodeName")

    def events(self, name, reason="FailedScheduling"):
        query = {"fieldSelector": f"involvedObject.name={name},reason={reason}"}
        return [
            one["message"] for one in checked(self.api.get(f"{SHOP}/events", params=query))["items"]
        ]

    def remove(self, path):
        checked(self.api.delete(path, params={"gracePeriodSeconds": 0}))

    def kinds(self):
        return Counter(one["kind"] for one in self.web.get("/api/v1/snapshot").json()["items"])

    def clear(self):
        for path in (
            f"{SHOP}/pods",
            "/api/v1/namespaces/other/pods",
            f"{SHOP}/events",
            "/api/v1/nodes",
        ):
            self.remove(path)
        until(lambda: not self.kinds().keys() & {"Node", "Pod", "Reservation"}, "an empty ledger")


@pytest.fixture(scope="module")
def running(server, tmp_path_factory, vhosts, databases):
    with Site(tmp_path_factory.mktemp("site"), vhosts.create(), databases.create()) as site:
        site.begin(server)
        yield site


@pytest.fixture
def site(running):
    yield running
    for log in sorted(running.folder.glob("*.log")):
        print(f"--- {log.name}\n{log.read_text()[-3_000:]}")
    running.clear()


def test_200_pods_are_bound_and_no_node_is_overbooked_through_a_failover(site):
    nodes = [node(f"n{n}", 4 + n, 8 + 2 * n, more={"pods": "30"}) for n in range(9)]
    site.add_nodes(*nodes)
    site.add_pod(pod("theirs", "3", nodeName="n0"), "default-scheduler")
    until(lambda: site.kinds()["Pod"] == 1 and site.kinds()["Node"] == len(nodes))
    for number in range(240):  # More than fit, so that every node is pressed to its limit.
        site.add_pod(pod(f"p{number}", f"{150 + number % 5 * 50}m", f"{256 + number % 7 * 64}Mi"))
        if number == 100:
            holder = next(
                one for one in site.workers if "lock_held 1.0" in one.get("/metrics").text
            )
            holder.kill()
            site.workers.remove(holder)

    def settled():
        waiting = [name for name, one in site.pods().items() if not one["spec"].get("nodeName")]
        return (
            len(waiting) <= 40
            and not site.kinds()["Reservation"]
            and all(map(site.events, waiting))
        )

    until(settled, "every pod to be bound or refused")
    pods = [one["spec"] for one in site.pods().values()]
    assert 200 < sum("nodeName" in one for one in pods) < 241
    for one in nodes:
        here = [spec for spec in pods if spec.get("nodeName") == one["metadata"]["name"]]
        requests = [spec["containers"][0]["resources"]["requests"] | {"pods": 1} for spec in here]
        for resource, allocatable in one["status"]["allocatable"].items():
            assert sum(parse_quantity(r[resource]) for r in requests) <= parse_quantity(allocatable)
    assert SECRET not in str(site.sql("SELECT body FROM moorage_journal"))


def test_a_pod_that_does_not_fit_is_told_why_and_tried_again(site):
    site.add_nodes(node("a", 2))
    site.add_pod(pod("first", "2"), "pods")
    until(lambda: site.events("first", "Scheduled"))
    site.add_pod(pod("second", "1500m"))
    site.add_pod(pod("not-ours"), "default-scheduler")
    site.add_pod(pod("gated", schedulingGates=[{"name": "x.io/wait"}]))
    site.add_pod(pod("near", "0", affinity=pod_affinity("podAffinity", "zone", {"app": "db"})))
    refusal = "No node has room for 1500m CPU. Closest: a; it is 1500m CPU short."
    assert until(lambda: site.events("second"))[0] == refusal
    assert "asks for inter-pod affinity" in until(lambda: site.events("near"))[0]
    told = site.run("why", "shop--second", "--host", "a").stdout
    assert "a was removed by nodecapacity: it is 1500m CPU short." in told

    site.remove(f"{SHOP}/pods/first")
    assert until(lambda: site.node_of("second")) == "a"
    site.add_pod(pod("third", "3"))
    until(lambda: site.events("third"))
    site.add_nodes(node("b", 8))
    assert until(lambda: site.node_of("third")) == "b"
    # The slower of the two binders may have asked last, and been told that the pod is bound.
    history = json.loads(site.run("why", "shop--third", "--json").stdout)["history"]["decisions"]
    first = [one for one in history if one["outcome"] == "placed"][-1]
    assert "Placed pod shop--third (3 vCPUs and 1 GiB) on b" in site.run("why", first["id"]).stdout
    assert [site.node_of(name) for name in ("not-ours", "gated", "near")] == [None] * 3
    assert len(site.events("near")) <= len(site.controllers)

    with site.start("mirror", kubeconfig=site.server.kubeconfig_of("mirror")):
        mirrored = until(lambda: site.server.get(DECISIONS, "pods-shop--third"))
        assert mirrored["spec"]["instance"] == "shop--third"
        assert not site.server.all(RESERVATIONS)


def test_a_failed_binding_leaves_nothing_behind(site):
    policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods/binding"],
    }
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [
            {"expression": "!object.metadata.name.startsWith('barred')", "message": "not today"}
        ],
    }
    binding = {"policyName": "bar", "validationActions": ["Deny"]}
    for path, spec in ((f"{policies}ies", policy), (f"{policies}ybindings", binding)):
        checked(site.api.post(path, json={"metadata": {"name": "bar"}, "spec": spec}))
    probe = {"metadata": {"name": "barred"}, "target": {"name": "a"}}
    until(lambda: "not today" in site.api.post(f"{SHOP}/pods/barred/binding", json=probe).text)

    site.add_nodes(node("a", 2))
    site.add_pod(pod("barred", "2"))
    until(lambda: any("not today" in text for text in site.events("barred")))
    site.add_pod(pod("free", "2"))
    assert until(lambda: site.node_of("free")) == "a"
    until(lambda: not site.kinds()["Reservation"])
    assert site.node_of("barred") is None


def test_a_hold_is_released_once_its_pod_is_gone_and_not_before(site):
    site.add_nodes(node("a"))
    site.add_pod(pod("waiting"), "default-scheduler")
    until(lambda: site.kinds()["Node"])
    for one in (site.pods()["waiting"], pod("never-seen", uid="u1")):
        body = {"domain": "pods", "pod": one}
        placed = httpx.post(f"{site.web.url}/api/v1/requests", json=body, timeout=TIMEOUT).json()
        assert placed["held"] == ["a"]
    until(lambda: site.kinds()["Reservation"] < 2)
    assert "shop--waiting" in site.run("reservations").stdout
    site.remove(f"{SHOP}/pods/waiting")
    until(lambda: not site.kinds()["Reservation"])


def test_a_machine_gets_its_pool_once_there_is_one(site):
    path = MACHINES.path_in("shop")
    site.server.put(MACHINE_POOLS, pool("a", classes=["large"]))
    for one in (machine("m1"), machine("theirs", "large", scheduler="other")):
        checked(site.api.post(path, json=one))
    assert until(lambda: site.events("m1"))[0].startswith(
        "No suitable pool offers machine class small."
    )
    site.server.put(MACHINE_POOLS, pool("b", classes=["small"]))
    assert until(lambda: checked(site.api.get(f"{path}/m1"))["spec"].get("machinePoolRef")) == {
        "name": "b"
    }
    assert "machinePoolRef" not in checked(site.api.get(f"{path}/theirs"))["spec"]
    assert "its machine classes are large" in site.run("why", "m1", "--host", "a").stdout


NODES = [
    node("plain"),
    node("ssd", labels={"disk": "ssd", "zone": "z1", "cores": "16"}),
    node("hdd", labels={"disk": "hdd", "zone": "z1", "cores": "08"}),
    node(
        "odd",
        labels={"disk": "", "zone": "z2", "cores": "many"},
        taints=["soft=x:PreferNoSchedule"],
    ),
    node("gpu", labels={"zone": "z2"}, taints=["gpu=big:NoSchedule"], more={"x.io/gpu": "1"}),
    node("evicting", labels={"disk": "ssd"}, taints=["gpu=big:NoExecute"]),
    node("both", taints=["gpu=small:NoSchedule", "lab:NoSchedule"]),
    node("cordoned", unschedulable=True),
    node("full", 1),
]
ANY = [{"operator": "Exists"}]
CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


def on_name(operator, name):
    return [requirement("metadata.name", operator, name)]


CASES = [
    {},
    {"tolerations": ANY},
    {"tolerations": [{"key": "gpu", "operator": "Exists"}]},
    {"tolerations": [{"key": "gpu", "value": "big"}]},
    {"tolerations": [{"key": "gpu", "operator": "Equal", "value": "big", "effect": "NoExecute"}]},
    {"tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]},
    {"tolerations": [{"key": "gpu", "value": "small"}, {"key": "lab"}]},
    {"tolerations": [{"key": "gpu"}, CORDON]},
    {"nodeSelector": {"disk": "ssd"}, "tolerations": ANY},
    {"nodeSelector": {"disk": ""}},
    {"nodeSelector": {"disk": "ssd", "zone": "z2"}},
    {"affinity": affinity([requirement("disk", "In", "ssd", "hdd")])},
    {"affinity": affinity([requirement("disk", "NotIn", "ssd")])},
    {"affinity": affinity([requirement("disk", "Exists"), requirement("zone", "NotIn", "z2")])},
    {
        "affinity": affinity(
            [requirement("zone", "DoesNotExist")], [requirement("disk", "In", "hdd")]
        )
    },
    {"affinity": affinity([requirement("cores", "Gt", "8")])},
    {"affinity": affinity([requirement("cores", "Lt", "16")])},
    {"affinity": affinity([requirement("cores", "Gt", "few")], [requirement("zone", "In", "z2")])},
    {"affinity": affinity({})},
    {"affinity": affinity({}, [requirement("disk", "In", "ssd")])},
    {"affinity": affinity({"matchFields": on_name("In", "hdd")})},
    {
        "affinity": affinity(
            {
                "matchFields": on_name("NotIn", "ssd"),
                "matchExpressions": [requirement("zone", "In", "z1")],
            }
        )
    },
    {"nodeSelector": {"zone": "z1"}, "affinity": affinity([requirement("disk", "NotIn", "hdd")])},
    {"containers": [container(**{"x.io/gpu": "1"})], "tolerations": ANY},
    {"containers": [container(**{"x.io/gpu": "0", "cpu": "0"})]},
    {"initContainers": [container("side", {"restartPolicy": "Always"}, cpu="4")]},
    {"labels": {"app": "db"}},
    {"labels": {"app": "cache"}},
]


def test_our_feasible_nodes_are_those_of_kube_scheduler(site):
    """It names only its choice. So it is asked about each node, with a twin that is pinned there.

    A profile for each node does the pinning, which leaves the pod exactly as it is.
    """
    site.add_nodes(*NODES)
    names = [one["metadata"]["name"] for one in NODES]
    for name, namespace, app in (("db", "shop", "db"), ("foreign", "other", "cache")):
        repelling = pod_affinity("podAntiAffinity", "zone", {"app": app})
        site.add_pod(
            pod(name, "0", "0", namespace=namespace, nodeName="ssd", affinity=repelling), "none"
        )
    site.add_pod(pod("filler", "1", nodeName="full"), "none")
    until(lambda: (site.kinds()["Pod"], site.kinds()["Node"]) == (3, len(NODES)))

    def case_pod(name, case):
        return pod(name, "1m", "1Mi", **case)

    ours = []
    for case in CASES:
        body = {"domain": "pods", "pod": case_pod("asked", case)}
        ours.append(
            set(
                httpx.post(f"{site.web.url}/api/v1/queries", json=body, timeout=TIMEOUT).json()[
                    "hosts"
                ]
            )
        )

    profiles = [
        {
            "schedulerName": f"only-{name}",
            "pluginConfig": [
                {
                    "name": "NodeAffinity",
                    "args": {
                        "addedAffinity": affinity({"matchFields": on_name("In", name)})[
                            "nodeAffinity"
                        ]
                    },
                }
            ],
        }
        for name in names
    ]
    connection = {
        "kubeconfig": str(site.server.kubeconfig(site.server.admin_token)),
        "qps": 500,
        "burst": 500,
    }
    config = site.folder / "scheduler.json"
    config.write_text(
        json.dumps(
            {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "clientConnection": connection,
                "leaderElection": {"leaderElect": False},
                "profiles": profiles,
            }
        )
    )
    command = [SCHEDULER.find(), f"--config={config}", "--secure-port=0"]
    with Process(command, site.folder / "scheduler.txt", env={}) as scheduler:
        for number, case in enumerate(CASES):
            for name in names:
                site.add_pod(case_pod(f"c{number}-{name}", case), f"only-{name}")

        def twins():
            return [one for name, one in site.pods().items() if name not in {"db", "filler"}]

        scheduler.wait_until(lambda: all(one["status"].get("conditions") for one in twins()))
        theirs = [set() for _ in CASES]
        for one in twins():
            if on := one["spec"].get("nodeName"):
                theirs[int(one["metadata"]["name"][1:].partition("-")[0])].add(on)
    assert list(zip(CASES, ours, strict=True)) == list(zip(CASES, theirs, strict=True))
    assert len(set(map(frozenset, theirs))) > 15


@pytest.mark.parametrize(
    ("domains", "granted"),
    [
        (["nova", "cinder", "manila"], set()),
        (["nova", "pods"], {"nodes", "pods", "pods/binding", "events"}),
        (["machines"], {"machines", "machinepools", "events"}),
    ],
)
def test_the_chart_grants_a_domains_rights_only_when_it_is_named(tmp_path, domains, granted):
    documents = render(tmp_path, {"domains": domains})
    rules = [rule for one in documents if one["kind"] == "ClusterRole" for rule in one["rules"]]
    usual = {"knowledges", "pipelines"} | ({"hypervisors"} if "nova" in domains else set())
    assert {resource for rule in rules for resource in rule["resources"]} == usual | granted
    specs = {
        one["metadata"]["name"]: one["spec"]["template"]["spec"]
        for one in documents
        if one["kind"] == "Deployment"
    }
    assert specs["moorage-controllers"]["automountServiceAccountToken"] == bool(granted)
    variable = {"name": "MOORAGE_DOMAINS", "value": ",".join(domains)}
    assert variable in specs["moorage-worker"]["containers"][0]["env"]
