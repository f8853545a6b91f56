"""Objects and requests as users write them. Memory is in GiB throughout."""

import json
from pathlib import Path

READY = [{"type": "Ready", "status": "True"}]


def resources(cpu, gib):
    return {"cpu": str(cpu), "memory": f"{gib}Gi"}


def host(
    name, cpu=64, gib=256, *, zone="az-a", used=(0, 0), listed=(), labels=(), spec=None, **status
):
    return {
        "apiVersion": "kvm.cloud.sap/v1",
        "kind": "Hypervisor",
        "metadata": {"name": name, "labels": {"topology.kubernetes.io/zone": zone, **dict(labels)}},
        "spec": spec or {},
        "status": {
            "capacity": resources(cpu, gib),
            "allocation": resources(*used),
            "instances": [{"id": instance} for instance in listed],
            "capabilities": {"cpuArch": "x86_64"},
            "domainCapabilities": {"hypervisorType": "kvm"},
            **status,
        },
    }


def obj(kind, name, spec=None, status=None):
    return {"kind": kind, "metadata": {"name": name}, "spec": spec or {}, "status": status or {}}


def _reservation(name, kind, on, cpu, gib, spec, status, *, ready):
    spec = {"type": kind, "targetHost": on, "resources": resources(cpu, gib), **spec}
    return obj("Reservation", name, spec, {"host": on, "conditions": READY * ready, **status})


def hold(name, on, cpu, gib, instance, *, intent="create", **spec):
    spec["inFlightReservation"] = {"vmID": instance, "intent": intent}
    return _reservation(name, "InFlightReservation", on, cpu, gib, spec, {}, ready=False)


def slot(
    name, on, cpu, gib, *, project="p1", group="v1", confirmed=(), pending=(), ready=True, **spec
):
    """`confirmed` and `pending` map instances to (cpu, gib)."""
    assigned = {**dict(confirmed), **dict(pending)}
    spec.setdefault("availabilityZone", "az-a")
    spec["committedResourceReservation"] = {
        "projectID": project,
        "resourceGroup": group,
        "allocations": {vm: {"resources": resources(*size)} for vm, size in assigned.items()},
    }
    status = {"committedResourceReservation": {"allocations": dict.fromkeys(confirmed, on)}}
    return _reservation(
        name, "CommittedResourceReservation", on, cpu, gib, spec, status, ready=ready
    )


def failover(name, on, cpu, gib, *, protects=(), group="g", ready=True):
    spec = {"failoverReservation": {"resourceGroup": group}}
    hosts = protects if isinstance(protects, dict) else dict.fromkeys(protects, "elsewhere")
    status = {"failoverReservation": {"allocations": hosts}}
    return _reservation(name, "FailoverReservation", on, cpu, gib, spec, status, ready=ready)


def flavor(name, cpu, gib, specs=None):
    return obj("Flavor", name, {"vcpus": cpu, "memoryMB": gib * 1024, "extraSpecs": specs or {}})


def vm(name, on, flavor_name, **spec):
    return obj("VirtualMachine", name, {"host": on, "flavor": flavor_name, **spec})


def knowledge(name, features, **status):
    status = {"raw": {"features": features}, "rawLength": len(features), **status}
    return obj("Knowledge", name, status=status)


_VALUE_FIELDS = {
    bool: "boolValue",
    int: "intValue",
    float: "floatValue",
    str: "stringValue",
    list: "stringListValue",
    dict: "floatMapValue",
}


def step(name, multiplier=None, **params):
    listed = [{"key": key, _VALUE_FIELDS[type(value)]: value} for key, value in params.items()]
    return {"name": name, "params": listed, "multiplier": multiplier}


def pipeline(name, filters=(), weighers=(), *, gather=True):
    def steps(given):
        return [step(one) if isinstance(one, str) else one for one in given]

    spec = {"ignorePreselection": gather, "filters": steps(filters), "weighers": steps(weighers)}
    return obj("Pipeline", name, spec)


def request(instance="vm", cpu=4, gib=16, *, specs=None, **fields):
    size = {"vcpus": cpu, "memory_mb": gib * 1024, "extra_specs": specs or {}}
    return {"instance": instance, "flavor": size, **fields}


def wrapped(data):
    return {"nova_object.name": "Object", "nova_object.data": data}


SECRET = "CANARY-0f3a"


def nova_request(
    instance="vm", cpu=4, gib=16, *, hosts=(), specs=None, hints=None, body=None, **spec
):
    """A body as the hook sends it, with a secret wherever Nova has one."""
    cell = {"transport_url": f"rabbit://nova:{SECRET}@mq/", "database_connection": f"x://{SECRET}"}
    destination = {"cell": wrapped(cell), **spec.pop("requested_destination", {})}
    size = {"name": "f", "vcpus": cpu, "memory_mb": gib * 1024, "extra_specs": specs or {}}
    if "instance_group" in spec:
        spec["instance_group"] = wrapped(spec["instance_group"])
    spec = {
        "instance_uuid": instance,
        "project_id": "p1",
        "num_instances": 3,
        "flavor": wrapped(size),
        "scheduler_hints": hints,
        "requested_destination": wrapped(destination),
        **spec,
    }
    return {
        "spec": wrapped(spec),
        "hosts": [{"host": name, "hypervisor_hostname": f"{name}.node"} for name in hosts],
        "weights": dict(hosts) if isinstance(hosts, dict) else dict.fromkeys(hosts, 0.0),
        "context": {"request_id": "req-1", "auth_token": SECRET, "user_name": SECRET},
        **(body or {}),
    }


def notification(
    event_type,
    instance,
    *,
    on=None,
    by=None,
    second=0,
    cpu=4,
    gib=16,
    request_id="req-1",
    **payload,
):
    """As oslo.messaging sends it. `on` is the payload's host, and `by` the publisher."""
    key = "instance_uuid" if event_type.startswith("compute_task") else "uuid"
    size = wrapped({"name": "f", "vcpus": cpu, "memory_mb": gib * 1024})
    payload = {key: instance, "host": on, "tenant_id": "p1", "flavor": size, **payload}
    message = {
        "message_id": f"{event_type}/{instance}/{second}",
        "event_type": event_type,
        "publisher_id": f"nova-compute:{by or on}",
        "timestamp": f"2030-01-01 00:{second // 60:02}:{second % 60:02}.000000",
        "payload": wrapped({"key_name": SECRET, **payload}),
        "_context_request_id": request_id,
        "_context_auth_token": SECRET,
    }
    return {"oslo.version": "2.0", "oslo.message": json.dumps(message)}


def write_fleet(path: Path, objects) -> Path:
    """Replaces the file in one step, as a careful operator would."""
    draft = path.with_name(f".{path.name}")
    draft.write_text(json.dumps({"kind": "List", "items": list(objects)}))
    return draft.replace(path)


def write_stream(path: Path, messages) -> Path:
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def storage_request(weights, spec=None, **fields):
    """A body as Cinder's and Manila's hooks send it."""
    return {
        "spec": spec,
        "context": {
            "request_id": "req-1",
            "project_id": "p1",
            "auth_token": SECRET,
            "user": SECRET,
        },
        "hosts": [{"host": name} for name in weights],
        "weights": weights,
        **fields,
    }


def provider(name, stock, *, on=None, traits=(), aggregates=()):
    """`stock` maps classes to a total, to (total, used), or to an inventory with `used`."""
    fields = {
        key: one if isinstance(one, dict) else dict(zip(("total", "used"), one, strict=True))
        for key, given in stock.items()
        for one in [(given, 0) if isinstance(given, int) else given]
    }
    spec = {
        "traits": list(traits),
        "aggregates": list(aggregates),
        "inventories": {
            k: {f: v for f, v in one.items() if f != "used"} for k, one in fields.items()
        },
        "usages": {key: one.get("used", 0) for key, one in fields.items()},
    }
    return obj("ResourceProvider", name, spec | ({"host": on, "parent": on} if on else {}))


def described(name, cpu=64, gib=256, *, used=(0, 0), stock=None, **fields):
    """A host and its root provider. `stock` adds classes to that, and PCPU adds to its CPUs."""
    root = provider(
        name, {"VCPU": (cpu, used[0]), "MEMORY_MB": (gib * 1024, used[1] * 1024)} | (stock or {})
    )
    pinned = root["spec"]["inventories"].get("PCPU", {}).get("total", 0)
    used = used[0] + root["spec"]["usages"].get("PCPU", 0), used[1]
    return [host(name, cpu + pinned, gib, used=used, **fields), root]


def gpu(on, number=0, vgpus=1, traits=()):
    return provider(f"{on}_gpu{number}", {"VGPU": vgpus}, on=on, traits=traits)


def cell(number, *, shared=4, dedicated=4, pinned=0, threads=1, gib=32, huge=0, huge_used=0):
    """`huge` counts pages of 1 GiB."""
    cpus = list(range(100 * number, 100 * number + shared + dedicated))
    pages = {4: ((gib - huge) * 2**18, 0), 2**20: (huge, huge_used)}
    return {
        "id": number,
        "socket": number // 2,
        "sharedCpus": cpus[:shared],
        "dedicatedCpus": cpus[shared:],
        "pinnedCpus": cpus[shared : shared + pinned],
        "siblings": [cpus[at : at + threads] for at in range(0, len(cpus), threads)],
        "memoryMb": gib * 1024,
        "usage": {"memoryMb": huge_used * 1024},
        "pages": [{"sizeKb": kb, "total": n, "used": used} for kb, (n, used) in pages.items()],
    }


def pool(product, free, on_cell=None, kind="type-PCI", **tags):
    ids = {"vendorId": "10de", "productId": product, "deviceType": kind}
    return ids | {"numaCell": on_cell, "free": free, "tags": tags}


def topology(name, cells=(), pools=(), **status):
    return obj("HostTopology", name, {"cells": list(cells), "pciPools": list(pools)}, status)
