"""Seeded fleets and requests that come close to the hosts' limits."""

import json

from tests.support import build

ALIASES = [
    {"name": "gpu", "vendor_id": "10de", "product_id": "20b0", "device_type": "type-PCI"},
    {"name": "gpu", "vendor_id": "10de", "product_id": "20b5", "device_type": "type-PCI"},
    {"name": "card", "vendor_id": "10de", "product_id": "2236", "device_type": "type-PF"}
    | {"numa_policy": "required"},
    {"name": "any-card", "vendor_id": "10de", "product_id": "2236"},
    {"name": "function", "vendor_id": "10de", "product_id": "101e", "numa_policy": "socket"},
]
PCI_SECTION = "[pci]\n" + "".join(f"alias = {json.dumps(alias)}\n" for alias in ALIASES)
TRAITS = ("CUSTOM_RED", "CUSTOM_BLUE")
METADATA = (
    {"tier": "gold, silver"},
    {"tier": "bronze", "speed": "40"},
    {"os_type": "windows"},
    {"instance_type": "small,tiny"},
    {"filter_tenant_id": "p1"},
    {"max_instances_per_host": "3"},
    {"ram_weight_multiplier": "-3"},
    {"ram_weight_multiplier": "2.5", "cpu_weight_multiplier": "0"},
    {"disk_weight_multiplier": "not a number"},
    {"soft_anti_affinity_weight_multiplier": "7", "num_instances_weight_multiplier": "-2"},
)


def fleet(draw, hosts):
    return [one for number in range(hosts) for one in _host(draw, f"h{number:04}")]


def _host(draw, name):
    threads, cells = draw.choice((1, 2)), []
    for number in range(draw.choice((1, 2, 2, 4))):
        dedicated, huge = draw.choice((0, 4, 8, 8)), draw.choice((0, 8, 16))
        pinned, huge_used = draw.randint(0, dedicated * 3 // 4), draw.randint(0, huge)
        sizes = {"dedicated": dedicated, "pinned": pinned, "huge": huge, "huge_used": huge_used}
        cells.append(build.cell(number, shared=draw.choice((4, 8)), threads=threads, **sizes))
        cells[-1]["usage"]["cpus"] = draw.randint(0, 7)

    def total(key):
        return sum(len(cell[key]) for cell in cells)

    shared, ratio, gib = total("sharedCpus"), draw.choice((2.0, 4.0)), 32 * len(cells)
    used = sum(cell["usage"]["cpus"] for cell in cells), draw.randint(0, gib - 12)
    stock = {
        "VCPU": {"total": shared, "allocationRatio": ratio, "used": used[0]},
        "MEMORY_MB": {"total": gib * 1024, "reserved": 1024, "used": used[1] * 1024},
        "DISK_GB": {
            "total": draw.choice((500, 2000)),
            "reserved": 20,
            "used": draw.randint(0, 400),
        },
    } | ({"PCPU": (total("dedicatedCpus"), total("pinnedCpus"))} if total("dedicatedCpus") else {})
    arch, features = draw.choice(
        (("x86_64", ["aes", "avx2"]), ("x86_64", ["aes"]), ("aarch64", []))
    )
    status = {
        "traits": ["HW_CPU_HYPERTHREADING"] * (threads - 1) + ["COMPUTE_SOCKET_PCI_NUMA_AFFINITY"],
        "aggregates": [
            {"uuid": f"00000000-0000-4000-8000-{n:012}", "metadata": metadata}
            for n, metadata in enumerate(METADATA)
            if draw.random() < 0.2
        ],
        "capabilities": {"cpuArch": arch},
        "cpuInfo": {"vendor": draw.choice(("Intel", "AMD")), "features": features},
        "hypervisorVersion": draw.choice((6_002_000, 8_002_001, 10_000_000)),
    }
    listed = [f"{name}-vm{n}" for n in range(draw.randint(1, 5))]
    yield from build.described(
        name, int(shared * ratio), gib - 1, used=used, stock=stock, listed=listed, **status
    )
    for number in range(draw.choice((0, 1, 2, 3))):
        vgpus = {"total": 4, "used": draw.randint(0, 4), "maxUnit": draw.choice((2, 4))}
        yield build.gpu(name, number, vgpus, [draw.choice(TRAITS)])
    kinds = [("20b0", "type-PCI"), ("20b5", "type-PCI"), ("2236", "type-PF"), ("101e", "type-VF")]
    pools = {
        (product, draw.choice([None, *range(len(cells)), *range(len(cells))]), kind)
        for product, kind in draw.choices(kinds, k=draw.randint(0, 6))
    }
    ordered = sorted(pools, key=str)
    yield build.topology(
        name, cells, [build.pool(p, draw.randint(1, 2), c, k) for p, c, k in ordered]
    )


def _request(specs, cpu=2, gib=4, properties=None, name="small", **fields):
    flavor = {"name": name, "vcpus": cpu, "memory_mb": gib * 1024, "root_gb": 20}
    flavor["extra_specs"] = {key: str(value) for key, value in specs.items()}
    image = {"properties": properties or {}}
    return {"instance": "new", "project": "p2", "flavor": flavor, "image": image} | fields


def plain(draw):
    return _request({}, draw.choice((1, 2)), draw.choice((1, 4)))


def numa(draw):
    nodes, specs = draw.choice((1, 1, 2)), {}
    if draw.random() < 0.6:
        specs["hw:cpu_policy"] = "dedicated"
        specs["hw:cpu_thread_policy"] = draw.choice(("prefer", "prefer", "require", "isolate"))
        specs["hw:emulator_threads_policy"] = draw.choice(("share", "isolate"))
    if draw.random() < 0.5:
        specs["hw:mem_page_size"] = draw.choice(("1GB", "small"))
    size = nodes * draw.randint(1, 5), nodes * draw.choice((1, 4, 5))
    return _request(specs | {"hw:numa_nodes": nodes}, *size)


def pci(draw):
    alias = f"{draw.choice(ALIASES)['name']}:{draw.randint(1, 3)}"
    specs = {"pci_passthrough:alias": alias} | draw.choice(
        ({}, {"hw:numa_nodes": 1}, {"hw:numa_nodes": 2})
    )
    if policy := draw.choice(("", "required", "preferred", "legacy", "socket")):
        specs["hw:pci_numa_affinity_policy"] = policy
    return _request(specs)


def vgpu(draw):
    trait, how = draw.choice(TRAITS), draw.choice(("required", "forbidden"))
    first, second = draw.randint(1, 3), draw.randint(1, 2)
    groups = {"resources1:VGPU": first, "resources2:VGPU": second, f"trait1:{trait}": how}
    return _request(
        draw.choice(
            (
                {"resources:VGPU": first, f"trait:{trait}": how},
                {"resources:VGPU": first, "resources:DISK_GB": draw.randint(50, 600)},
                groups | {"group_policy": "isolate"},
                groups | {"group_policy": "none"},
            )
        )
    )


def by_filters(draw):
    vms = [f"h{draw.randrange(20):04}-vm0" for _ in range(3)]
    return draw.choice(
        [
            _request({"aggregate_instance_extra_specs:tier": "<or> silver <or> bronze"}),
            _request({"tier": draw.choice(("gold", "bronze"))}),
            _request({"aggregate_instance_extra_specs:speed": ">= 25"}),
            _request({"capabilities:cpu_info:features": "<in> avx"}),
            _request({"capabilities:cpu_info:vendor": "s!= AMD"}),
            _request({"capabilities:free_ram_mb": f">= {draw.randint(10, 60) * 1024}"}),
            _request({"capabilities:vcpus_total": f"<= {draw.randint(8, 40)}"}),
            _request({"capabilities:hypervisor_version": "= 8000000"}),
            _request({}, name="large"),
            _request({}, project="p1"),
            _request({}, properties={"os_type": "linux"}),
            _request({}, properties={"architecture": draw.choice(("amd64", "aarch64"))}),
            _request({}, properties={"img_hv_type": "kvm", "img_hv_requested_version": ">6.2,<10"}),
            _request({}, scheduler_hints={draw.choice(("same_host", "different_host")): vms}),
        ]
    )
