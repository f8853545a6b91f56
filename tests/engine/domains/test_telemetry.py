"""Knowledge from a real Prometheus, through the shipped queries."""

import json
import time

import httpx
import pytest

from moorage.clients.openstack.replies import Server
from moorage.model.domain import DOMAINS
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.settings.prometheus import PrometheusSettings as Settings
from moorage.sources.prometheus import prometheus_sources
from moorage.sources.prometheus.directory import Directory
from tests.servers import Prometheus, free_port
from tests.servers.polling import until
from tests.support import build
from tests.support.core import Core
from tests.support.processes import TIMEOUT, Daemon, moorage

CONTENTION = "vrops_hostsystem_cpu_contention_percentage"
CPU_TIME = "libvirt_domain_info_cpu_time_seconds_total"
VMWARE = {"capabilities:hypervisor_type": "VMware vCenter Server"}
SHORT = "vmware-short-term-contended-hosts"
ATTRIBUTE = "OS-EXT-SRV-ATTR:"
RUNS_ON = {"vm1": "bb1", "vm2": "bb1", "vm3": "bb2"}


def demand(instance, project, hostsystem):
    labels = f'instance_uuid="{instance}",project="{project}",hostsystem="{hostsystem}"'
    return f"vrops_virtualmachine_cpu_demand_ratio{{{labels}}}"


def waiting(domain, cpu, share):
    labels = f'domain="{domain}",vcpu="{cpu}"'
    return {
        f"kvm_domain_libvirt_vcpu_delay_nanoseconds_total{{{labels}}}": lambda: (
            time.time() * 1e9 * share
        )
    }


SERIES = {
    **{f'{CONTENTION}{{hostsystem="esx{n}"}}': value for n, value in enumerate([2, 6, 0, 50], 1)},
    f'{CONTENTION}{{hostsystem="esx5",compute_host="bb3"}}': 1,
    f'{CONTENTION}{{hostsystem="esx6",compute_host="bb4"}}': "NaN",
    demand("vm1", "loud", "esx1"): 80,
    demand("vm2", "calm", "esx2"): 4,
    demand("vm3", "loud", "esx3"): 60,
    demand("unknown", "calm", "esx4"): 2,
    'netapp_aggr_labels{aggr="aggr1",node="n1",state="online"}': 1,
    'netapp_aggr_labels{aggr="aggr2",node="n2"}': 1,
    'netapp_node_cpu_busy{node="n1"}': 35,
    **waiting("instance-1", 0, 5),
    **waiting("instance-1", 1, 100),
    **waiting("instance-2", 0, 0),
    **waiting("twice", 0, 100),
    f'{CPU_TIME}{{domain="instance-1"}}': lambda: time.time() * 3_600,
    f'{CPU_TIME}{{domain="instance-2"}}': 7,
}


@pytest.fixture(scope="module")
def prometheus():
    with Prometheus() as server:
        server.series.update(SERIES)
        waits = "rate(kvm_domain_libvirt_vcpu_delay_nanoseconds_total[5m]) > 1e8"
        query = {"query": f"{waits} and on (domain) rate({CPU_TIME}[1h]) > 0.1"}
        until(
            lambda: httpx.get(f"{server.url}/api/v1/query", params=query).json()["data"]["result"]
        )
        yield server


def sources(url, **settings):
    names = {"k1": "instance-1", "k2": "instance-2", "k3": "twice", "k4": "twice"}
    servers = {
        one: Server(id=one, **{f"{ATTRIBUTE}host": "kvm1", f"{ATTRIBUTE}instance_name": name})
        for one, name in names.items()
    }
    directory = Directory(lambda: servers, lambda vm: [RUNS_ON[vm]] if vm in RUNS_ON else [])
    made = prometheus_sources(
        Settings.load({"prometheus_url": url, **settings}, {}), DOMAINS, directory
    )
    return {source.identity.name.removeprefix("prometheus:"): source for source in made}


async def read(source):
    ((knowledge, _),) = (await source.poll(1_000)).objects.values()
    return knowledge


async def test_the_shipped_queries_fill_every_record(prometheus):
    found = {name: (await read(one)).features for name, one in sources(prometheus.url).items()}
    (steal,) = found.pop("kvm-libvirt-domain-cpu-steal-pct")
    assert (steal["InstanceUUID"], steal["Host"]) == ("k1", "kvm1")
    assert 1 < steal["MaxStealTimePct"] <= 10_100
    (busy,) = found.pop("kvm-libvirt-domain-cpu-usage")
    assert (busy["InstanceUUID"], busy["Host"]) == ("k1", "kvm1")
    assert 0.1 < busy["AvgCores"] <= 3_700
    contended = [
        {"ComputeHost": host, "AvgCPUContention": mean, "MaxCPUContention": peak}
        for host, mean, peak in (("bb1", 4, 6), ("bb2", 0, 0), ("bb3", 1, 1))
    ]
    assert found == {
        "vmware-long-term-contended-hosts": contended,
        SHORT: contended,
        "vmware-resolved-hostsystems": [
            {"VROpsHostsystem": system, "NovaComputeHost": host}
            for system, host in (("esx1", "bb1"), ("esx2", "bb1"), ("esx3", "bb2"))
        ],
        "vmware-project-noisiness": [
            {"Project": project, "ComputeHost": host, "AvgCPUOfProject": mean}
            for project, host, mean in (
                ("calm", "bb1", 3),
                ("loud", "bb1", 70),
                ("loud", "bb2", 70),
            )
        ],
        "netapp-storage-pool-cpu-usage-manila": [
            {"StoragePoolName": "#aggr1", "AvgCPUUsagePct": 35, "MaxCPUUsagePct": 35}
        ],
    }


async def test_a_query_can_be_replaced_and_a_bad_one_costs_only_its_own_records(prometheus):
    own = 'label_replace(vector(7), "pool", "a@b#c", "", "")'
    queries = {
        "netapp_avg": own,
        "netapp_max": own,
        "kvm_steal": "",
        "vmware_short_term_avg": "avg(",
    }
    queries["vmware_project_demand"] = "up[1m]"
    made = sources(prometheus.url, prometheus_queries=json.dumps(queries))
    pools = await read(made["netapp-storage-pool-cpu-usage-manila"])
    assert pools.features == [
        {"StoragePoolName": "a@b#c", "AvgCPUUsagePct": 7, "MaxCPUUsagePct": 7}
    ]
    assert (pools.observed_at, pools.max_age) == (1_000, 5 * 3_600)
    assert not (await made["kvm-libvirt-domain-cpu-steal-pct"].poll(1_000)).objects
    with pytest.raises(
        InvalidInputError, match=r"refuses query vmware_short_term_avg: .*parse error"
    ):
        await read(made[SHORT])
    with pytest.raises(InvalidInputError, match="vmware_project_demand gives a matrix"):
        await read(made["vmware-project-noisiness"])


async def test_faults_name_their_cause_and_never_the_password(prometheus):
    down = sources(f"http://me:{build.SECRET}@127.0.0.1:{free_port()}")[SHORT]
    with pytest.raises(
        UnavailableError, match=r"cannot reach Prometheus at 127\.0\.0\.1"
    ) as raised:
        await read(down)
    assert build.SECRET not in str(raised.value)
    with pytest.raises(UnavailableError, match="answered 404"):
        await read(sources(f"{prometheus.url}/wrong")[SHORT])
    with pytest.raises(InvalidInputError, match="did you mean 'kvm_steal'"):
        sources(prometheus.url, prometheus_queries="kvm_steel=up")
    with pytest.raises(InvalidInputError, match="prometheus_url: must be an http"):
        sources(f"me:{build.SECRET}@prometheus:9090")


def utilisation(*hosts):
    figures = {"ramUsedMB": 0, "totalRAMAllocatableMB": 2**20, "totalVCPUsAllocatable": 100}
    return build.knowledge("host-utilization", [{"computeHost": one} | figures for one in hosts])


def test_a_burst_spreads_over_vmware_hosts_since_holds_count():
    core = Core(utilisation("bb1", "bb2", "bb3"))
    bodies = (
        build.nova_request(f"vm{n}", hosts=["bb1", "bb2", "bb3"], specs=VMWARE) for n in range(6)
    )
    assert [core.send(body)["host"] for body in bodies] == ["bb1", "bb2", "bb3"] * 2


def test_a_contended_host_drops_and_stale_records_stop_counting(tmp_path):
    hosts = {"bb1": 0.2, "bb2": 0.1, "bb3": 0.0}
    fleet = [
        utilisation(*hosts),
        build.flavor("f", 1, 1),
        *(build.vm(f"on-{one}", one, "f") for one in hosts),
    ]
    path = build.write_fleet(tmp_path / "fleet.json", fleet)
    with (
        Prometheus() as server,
        Daemon(
            tmp_path,
            "up",
            fleet=path,
            prometheus_url=server.url,
            prometheus_short_seconds=1,
            prometheus_long_seconds=1,
        ) as up,
    ):
        for host in hosts:
            server.series[f'{CONTENTION}{{hostsystem="esx-{host}"}}'] = 0
            server.series[demand(f"on-{host}", "p9", f"esx-{host}")] = 1

        def ask(lane="queries"):
            body = build.nova_request(
                "vm", hosts=hosts, specs=VMWARE, body={"options": {"skip_inflight": True}}
            )
            return httpx.post(f"{up.url}/api/v1/{lane}", json=body, timeout=TIMEOUT).json()

        up.ready()
        until(lambda: not ask()["warnings"][:-1], "the first records")
        assert ask()["hosts"] == ["bb1", "bb2", "bb3"]

        server.series[f'{CONTENTION}{{hostsystem="esx-bb1"}}'] = 37
        until(lambda: "short-term CPU contention, peaking at 37%" in ask()["explanation"])
        decision = until(lambda: (one := ask("requests"))["hosts"][-1] == "bb1" and one)
        assert "bb1 has" in decision["explanation"]
        assert "peaking at 37%" in moorage("why", "vm", "--host", "bb1", url=up.url).stdout

        server.kill()
        stale = until(lambda: (one := ask())["hosts"][0] == "bb1" and one)
        assert sum("is stale" in warning for warning in stale["warnings"]) == 2
        assert f"Source prometheus:{SHORT} has been failing" in moorage("status", url=up.url).stdout
