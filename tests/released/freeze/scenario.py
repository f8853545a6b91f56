"""A small cloud, and messages that leave every kind and variety of object in its ledger."""

from tests.support import build, cluster

V2 = {"quota:hw_version": "v2", "capabilities:hypervisor_type": "QEMU"}
SETTINGS = {
    "fleet": "fleet.yaml",
    "pipelines": "pipelines",
    "domains": ["nova", "cinder", "manila", "pods", "machines"],
    "flavor_failover_requirements": {"db.*": 1},
    "failover_min_interval": 0.2,
    "capacity_min_reconcile_interval": 1,
    # Holds and journal entries must still be there when a test opens the ledger, years later.
    "hold_seconds": 10**9,
    "retention_days": 36_500,
}


def fleet():
    listed = {"h01": "grown", "h02": "resizing", "h03": "migrated", "h04": "db-1", "h05": "db-2"}
    steal = [{"InstanceUUID": "db-1", "Host": "h04", "MaxStealTimePct": 31.5}]
    apart = cluster.pod_affinity("podAntiAffinity", "kubernetes.io/hostname", {"app": "db"})
    pod = cluster.pod("bound", "500m", uid="uid-1", nodeName="node-1", affinity=apart)
    del pod["spec"]["containers"][0]["env"]  # It has the tests' made-up password.
    objects = [
        build.flavor("small", 4, 16),
        build.flavor("large", 8, 32),
        build.flavor("db.small", 4, 16),
        build.flavor("v2.small", 4, 16, V2),
        build.flavor("v2.large", 16, 64, V2),
        *(build.host(host, used=(4, 16), listed=[vm]) for host, vm in listed.items()),
        *(build.host(f"h{number:02}", used=(number, 2 * number)) for number in range(6, 13)),
        build.host(
            "kai-ø",
            zone="az-b",
            labels={"rack": "010"},
            spec={"customTraits": ["CUSTOM_FAST"], "allowedProjects": ["acme"]},
            effectiveCapacity=build.resources(128, 256),
            traits=["HW_CPU_X86_AVX2"],
            aggregates=[{"uuid": "agg-1", "metadata": {"filter_tenant_id": "acme"}}],
            conditions=build.READY,
            domainCapabilities={
                "hypervisorType": "kvm",
                "supportedCpuModes": ["mode/custom"],
                "supportedFeatures": ["sev"],
                "supportedDevices": ["video"],
            },
        ),
        build.host("retired", zone="az-b"),
        *(
            build.vm(vm, host, "db.small" if vm.startswith("db") else "small", project="shop")
            for host, vm in listed.items()
        ),
        build.knowledge("kvm-libvirt-domain-cpu-steal-pct", steal, conditions=build.READY),
        build.obj(
            "Reservation",
            "maintenance",
            {"type": "Maintenance", "targetHost": "h12", "resources": build.resources(2, 8)},
            {"host": "h12", "conditions": build.READY},
        ),
        cluster.node("node-1", labels={"disk": "ssd", "kubernetes.io/hostname": "node-1"}),
        cluster.node("node-2", taints=["gpu=yes:NoSchedule"], more={"example.com/gpu": "2"}),
        pod,
        cluster.pool("pool-1", labels={"site": "a"}, classes=["small"]),
        cluster.pool("pool-2", taints=["spare=yes:NoSchedule"]),
    ]
    return {"kind": "List", "items": objects}


def pipelines():
    filters = ["filter_correct_az", build.step("filter_has_enough_capacity", lockReserved=True)]
    packing = build.step("kvm_binpack", 2.0, resourceWeights={"cpu": 1.0})
    return build.pipeline("pack-by-cpu", filters, [packing])


def _boot(instance, flavor="small", cpu=4, gib=16, *, project="shop", **fields):
    specs = V2 if flavor.startswith("v2") else None
    request = build.request(instance, cpu, gib, specs=specs, project=project, **fields)
    request["flavor"]["name"] = flavor
    return request


def _event(name, instance, **fields):
    return {"type": name, "instance": instance, **fields}


def _commitment(uuid, resource, amount, state="confirmed"):
    return {
        "commitmentUUID": uuid,
        "projectID": "acme",
        "domainID": "domain-1",
        "flavorGroupName": "v2",
        "availabilityZone": "az-a",
        "resourceType": resource,
        "amount": amount,
        "state": state,
        "endTime": "2099-01-01T00:00:00Z",
        "allowRejection": True,
    }


def _descheduling(instance, seen, phase, host, code=""):
    fields = {"seen": seen, "phase": phase, "host": host, "code": code, "message": "It is slow."}
    return _event("descheduling.changed", instance, **fields)


def before_checkpoint():
    """Messages by id. `WINNER` stands for the host of the last decision."""
    limits = {"hw_version_v2_ram": 512, "hw_version_v2_cores": 128}
    quota = {"projectID": "acme", "availabilityZone": "az-a", "quota": limits}
    web = {"id": "web", "policy": "anti-affinity"}
    offered = {f"h{number:02}": number / 10 for number in range(12, 0, -1)}
    pools = {"a@lvm#1": 0.2, "b@lvm#1": 0.9}
    commitments = [
        _commitment("memory-1", "memory", "80Gi"),
        _commitment("planned-1", "memory", "16Gi", "planned"),
    ]
    return {
        "commit": {"type": "commitments.changed", "applied": commitments},
        "commit-too-much": {
            "type": "commitments.changed",
            "applied": [_commitment("memory-2", "memory", "8Ti")],
        },
        "quota": {
            "type": "quota.replaced",
            "project": "acme",
            "items": [build.obj("ProjectQuota", "quota-acme-az-a", quota)],
        },
        "boot-confirmed": _boot("confirmed", "v2.small", project="acme", zone="az-a"),
        "land-confirmed": _event("vm.landed", "confirmed", host="WINNER"),
        "boot-pending": _boot("pending", "v2.small", project="acme", zone="az-a"),
        "boot-held": _boot("held", group=web, request_id="req-held"),
        "boot-from-nova": build.nova_request("from-nova", hosts=offered),
        "boot-packed": _boot("packed", pipeline="pack-by-cpu", options={"detail": True}),
        "land-packed": _event("vm.landed", "packed", host="WINNER", at="2025-01-01T00:00:00Z"),
        "resize-grown": _boot("grown", "large", 8, 32, intent="resize", hosts=["h01"]),
        "land-grown": _event("vm.resized", "grown", host="h01"),
        "resize-resizing": _boot("resizing", "large", 8, 32, intent="resize", hosts=["h06"]),
        "land-resizing": _event("vm.resized", "resizing", host="h06"),
        "move-migrated": _boot("migrated", intent="live_migration", source_host="h03"),
        "land-migrated": _event("vm.running", "migrated", host="h07"),
        "land-shelved": _event("vm.landed", "shelved", host="h08", flavor="small", group="web"),
        "shelve": _event("vm.left", "shelved"),
        "boot-deleted": _boot("deleted"),
        "delete": _event("vm.deleted", "deleted"),
        "disable": {"type": "service.changed", "host": "retired", "disabled": True},
        "deschedule-db-1": _descheduling("db-1", None, "Pending", "h04"),
        "deschedule-migrated": _descheduling("migrated", None, "Pending", "h03"),
        "migrating": _descheduling("migrated", "Pending", "Migrating", "h03", "Migrating"),
        "migrated": _descheduling("migrated", "Migrating", "Succeeded", "h07", "Done"),
        "pod": cluster.for_pod("web", uid="uid-2", nodeSelector={"disk": "ssd"}),
        "machine": cluster.for_machine(),
        "volume": build.storage_request(pools, {"volume_id": "volume-1"}, domain="cinder"),
        "share": {"domain": "manila", "instance": "share-1", "hosts": ["a@netapp#aggr1"]},
        "no-host": _boot("too-large", "huge", 32, 512),
        "passed": _boot("bare-metal", hosts=["ironic-1"]),
        "rejected": {"instance": "no-size", "flavor": {"vcpus": 1}},
        "failed": _boot("lost", intent="live_migration", source_host="unknown"),
        "expired": _boot("late"),
        "shadow": build.nova_request("shadow", hosts=offered) | {"options": {"shadow": True}},
        "bad-event": _event("vm.landed", "no-host-given"),
    }


def after_checkpoint():
    return {
        "boot-newer": _boot("größer-λ", project="acme", zone="az-b"),
        "boot-released": _boot("released"),
        "release": _event("hold.released", "released"),
        "boot-landed": _boot("landed"),
        "land-landed": _event("vm.landed", "landed", host="WINNER"),
        "no-host-again": _boot("too-large", "huge", 32, 512),
        "land-gone": _event("vm.landed", "gone", host="h09", flavor="small"),
        "delete-gone": _event("vm.deleted", "gone"),
        "add-flavor": {"type": "object.applied", "object": build.flavor("tiny", 1, 1)},
    }


def after_upgrade():
    """Each depends on something that the ledger already holds."""
    return {
        "land-pending": _event("vm.landed", "pending", host="h06"),
        "confirm-grown": _event("vm.resize_confirmed", "grown"),
        "revert-resizing": _event("vm.resize_reverted", "resizing"),
        "release-from-nova": _event("hold.released", "from-nova"),
        "boot-held-again": _boot("held", group={"id": "web", "policy": "anti-affinity"}),
        "boot-apart": _boot("apart", group={"id": "web", "policy": "anti-affinity"}),
        "boot-in-slot": _boot("in-slot", "v2.small", project="acme", zone="az-a"),
        "evacuate": _boot("db-1", "db.small", intent="evacuate", ignore_hosts=["h04"]),
        "unshelve": _event("vm.landed", "shelved", host="h09", flavor="small"),
        "delete-confirmed": _event("vm.deleted", "confirmed"),
        "another-pod": cluster.for_pod("api", "3", uid="uid-3", nodeSelector={"disk": "ssd"}),
    }


def probes():
    """Queries whose answers depend on how each object's room is counted."""
    sizes = range(152, 257, 8)
    detailed = {"options": {"detail": True}}
    return [
        *(_boot("probe", "probe", 1, gib, zone="az-a") for gib in sizes),
        _boot("probe", "v2.small", project="acme", **detailed),
        _boot("probe", group={"id": "web", "policy": "anti-affinity"}, **detailed),
        _boot("db-1", "db.small", intent="evacuate", **detailed),
        cluster.for_pod("probe", "2500m"),
        cluster.for_pod("probe", "2501m"),
        cluster.for_pod("probe", labels={"app": "db"}),
    ]
