"""Each filter alone, on the rule that it states."""

import pytest

from moorage.engine.filters import FILTERS
from moorage.engine.weighers import WEIGHERS
from moorage.model.inventory.capability import meets
from tests.support.build import host, nova_request, pipeline, request, step, wrapped
from tests.support.core import Core

UNLIMITED = {"limit_to_request": False}


def kept(one, body, *objects, **params):
    """Which hosts stay. "ghost" is a candidate that the inventory does not know."""
    names = [each["metadata"]["name"] for each in objects if each["kind"] == "Hypervisor"]
    core = Core(pipeline("only", [step(one, **params)], gather=False), *objects)
    hosts = [*names, "ghost"]
    offered = {"hosts": [{"host": name} for name in hosts]} if "spec" in body else {"hosts": hosts}
    options = UNLIMITED | {"honour_forced": False}
    decision = core.ask(
        body
        | offered
        | {"weights": dict.fromkeys(hosts, 0), "pipeline": "only", "options": options}
    )
    assert decision["outcome"] in {"placed", "no_host"}, decision["explanation"]
    return decision["hosts"]


def condition(kind, status):
    return {"type": kind, "status": status}


def test_there_are_cortexs_17_filters_and_at_least_11_weighers():
    assert len({one.name for one in FILTERS if one.name.startswith("filter_")}) == 17
    assert len({one.name for one in WEIGHERS}) >= 11


def test_status_conditions():
    hosts = [
        host("silent"),
        host("ready", conditions=[condition("Ready", "True"), condition("Ready", "False")]),
        host("unsure", conditions=[condition("Ready", "Unknown")]),
        host("disabled", conditions=[condition("HypervisorDisabled", "True")]),
        host("going", conditions=[condition("Terminating", "Unknown")]),
        host("staying", conditions=[condition("Terminating", "False")]),
    ]
    assert kept("filter_status_conditions", request(), *hosts) == ["ready", "silent", "staying"]


def test_zone():
    hosts = [host("a", zone="az-a"), host("b", zone="AZ-A"), host("c", zone="")]
    assert kept("filter_correct_az", request(zone="az-a"), *hosts) == ["a"]
    assert kept("filter_correct_az", request(), *hosts) == ["a", "b", "c", "ghost"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"ignore_hosts": ["a"]}, ["b", "ghost"]),
        ({"force_hosts": ["a", "ghost"], "ignore_hosts": ["a"]}, ["ghost"]),
        ({"force_hosts": []}, ["a", "b", "ghost"]),
    ],
)
def test_host_instructions(fields, expected):
    assert kept("filter_host_instructions", request(**fields), host("a"), host("b")) == expected


def test_exclude_hosts():
    hosts = [host("a"), host("b")]
    assert kept("filter_exclude_hosts", request(), *hosts, excludedHosts=["a", "ghost"]) == ["b"]


@pytest.mark.parametrize(
    ("properties", "hint", "expected"),
    [
        ({"img_hv_type": "VMware"}, None, ["ghost"]),
        ({"hypervisor_type": "baremetal"}, None, ["ghost"]),
        ({"img_hv_type": None, "hypervisor_type": "vmware"}, None, ["a", "ghost"]),
        ({"img_hv_type": 7}, None, ["a", "ghost"]),
        ({"img_hv_type": "kvm"}, None, ["a", "ghost"]),
        ({"img_hv_type": "vmware"}, "capacity_probe", ["a", "ghost"]),
    ],
)
def test_image_properties(properties, hint, expected):
    image = wrapped({"properties": wrapped(properties)})
    body = nova_request(image=image, hints={"_nova_check_type": [hint]})
    assert kept("filter_image_properties", body, host("a")) == expected


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        ({"capabilities:hypervisor_type": "qemu"}, ["qemu"]),
        ({"capabilities:hypervisor_type": "<or> QEMU <or> CH"}, ["arm", "qemu"]),
        ({"capabilities:cpu_arch": "s!= x86_64"}, ["arm"]),
        ({"capabilities:cpu_arch": "x86_64"}, ["qemu"]),
        ({"capabilities:vcpus_total": "s!= 0"}, []),
        ({}, ["arm", "ghost", "qemu", "xen"]),
    ],
)
def test_capabilities(specs, expected):
    hosts = [
        host("qemu"),
        host(
            "arm", capabilities={"cpuArch": "aarch64"}, domainCapabilities={"hypervisorType": "ch"}
        ),
        host("xen", domainCapabilities={"hypervisorType": "xen"}),
    ]
    assert kept("filter_capabilities", request(specs=specs), *hosts) == expected


@pytest.mark.parametrize(
    ("value", "met", "unmet"),
    [
        ("8", ["= 8", "= 7", "== 8.0", "!= 9", ">= 8", "<= 8 x"], ["= 9", "!= x", "> 7", ">=", ""]),
        (
            "b",
            ["s== b", "s!= a", "s< c", "s<= b", "s> a", "s>= b", "b"],
            ["s< b", "!= 1", "B", "s!="],
        ),
        (
            "aes avx",
            ["<in> es", "<all-in> avx aes", "aes avx"],
            ["<all-in> aes sse", "s== aes avx"],
        ),
        ("b", ["<or> a <or> b", "<or> b"], ["<or> a b", "<or>"]),
    ],
)
def test_capability_operators(value, met, unmet):
    assert [demand for demand in met + unmet if meets(value, demand)] == met


def test_traits_come_from_status_and_spec():
    hosts = [host("a", traits=["X"]), host("b", spec={"customTraits": ["X", "Y"]}), host("c")]

    def with_traits(**traits):
        specs = {f"trait:{name}": value for name, value in traits.items()}
        return kept("filter_has_requested_traits", request(specs=specs), *hosts)

    assert with_traits(X="required") == ["a", "b"]
    assert with_traits(X="required", Y="forbidden") == ["a"]
    assert with_traits(Y="forbidden") == ["a", "c"]
    assert with_traits(X="Required") == ["a", "b", "c", "ghost"]


def test_accelerators():
    hosts = [host("a", traits=["COMPUTE_ACCELERATORS"]), host("b")]
    body = request(specs={"accel:device_profile": ""})
    assert kept("filter_has_accelerators", body, *hosts) == ["a"]


@pytest.mark.parametrize(
    ("fields", "restricted"),
    [
        ({"domain_name": "iaas-x"}, True),
        ({"domain_name": "iaas-x", "intent": "reserve_for_committed_resource"}, True),
        ({"domain_name": "iaas-x", "intent": "capacity_probe"}, False),
        ({"domain_name": "iaas-own"}, False),
        ({"domain_name": "other"}, False),
    ],
)
def test_external_customer(fields, restricted):
    hosts = [host("a", traits=["CUSTOM_EXTERNAL_CUSTOMER_EXCLUSIVE"]), host("b")]
    params = {"domainNamePrefixes": ["iaas-"], "ignoredDomainNames": ["iaas-own"]}
    expected = ["a"] if restricted else ["a", "b", "ghost"]
    assert kept("filter_external_customer", request(**fields), *hosts, **params) == expected


def test_allowed_projects():
    hosts = [host("mine", spec={"allowedProjects": ["p1"]}), host("open")]
    assert kept("filter_allowed_projects", request(project="p2"), *hosts) == ["ghost", "open"]
    for body in (request(project="p1"), request(), request(project="p2", intent="capacity_probe")):
        assert kept("filter_allowed_projects", body, *hosts) == ["ghost", "mine", "open"]


def test_aggregate_metadata():
    tenants = [
        {"metadata": {"filter_tenant_id": "p1, p2,"}},
        {"metadata": {"filter_tenant_id9": "p3"}},
    ]
    blank = [{"metadata": {"filter_tenant_id": " , "}}]
    hosts = [host("kept", aggregates=tenants), host("open", aggregates=blank)]
    for project, allowed in (("p2", True), ("p3", True), ("p4", False), ("", False)):
        expected = ["ghost", *["kept"] * allowed, "open"]
        assert kept("filter_aggregate_metadata", request(project=project), *hosts) == expected


def test_affinity():
    hosts = [host("a", listed=["m1"]), host("b")]

    def with_group(**group):
        body = request(group={"policy": "affinity", "members": ["m1"], **group})
        return kept("filter_instance_group_affinity", body, *hosts)

    assert with_group(hosts=["b", "ghost"]) == ["b", "ghost"]
    assert with_group(hosts=[]) == ["a", "b", "ghost"]
    assert with_group() == ["a"]


def test_anti_affinity():
    hosts = [
        host("one", listed=["m1"]),
        host("own", listed=["vm", "m2"]),
        host("two", listed=["m3", "m4"]),
    ]
    members = ["vm", "m1", "m2", "m3", "m4"]
    for rule, expected in (
        ("0", ["own"]),
        ("2", ["one", "own"]),
        (2, ["one", "own"]),
        (True, ["own"]),
    ):
        group = {
            "policy": "anti-affinity",
            "members": members,
            "_rules": {"max_server_per_host": rule},
        }
        body = nova_request(instance_group=group)
        assert kept("filter_instance_group_anti_affinity", body, *hosts) == expected


def test_live_migratable():
    def able(*features, **more):
        return {"domainCapabilities": {"supportedFeatures": list(features)}, **more}

    hosts = [
        host("source", **able("sev")),
        host("more", **able("sev", "sgx")),
        host("less", **able()),
        host("arm", **able("sev", capabilities={"cpuArch": "aarch64"})),
    ]
    body = request(intent="live_migration", source_host="source")
    assert kept("filter_live_migratable", body, *hosts) == ["more", "source"]


@pytest.mark.parametrize(
    ("destination", "expected"),
    [
        ({"aggregates": ["A, B", "C"]}, ["ac", "bc"]),
        ({"forbidden_aggregates": ["A"]}, ["bc", "ghost"]),
        ({"host": "ghost"}, ["ghost"]),
        ({"host": "", "aggregates": []}, ["a", "ac", "bc", "ghost"]),
    ],
)
def test_requested_destination(destination, expected):
    hosts = [
        host(name, aggregates=[{"uuid": one} for one in name.upper()]) for name in ("a", "ac", "bc")
    ]
    body = nova_request(requested_destination=destination)
    assert kept("filter_requested_destination", body, *hosts) == expected
