"""Moorage's books, read through its HTTP API, and how they differ from Placement's."""

from collections import Counter

from tests.cloud.openstack import ApiError, until


def objects(cloud, kind):
    return [one for one in cloud.api("snapshot")["items"] if one["kind"] == kind]


def holds(cloud):
    """The held hosts of each VM."""
    held = {}
    for one in objects(cloud, "Reservation"):
        if vm := one["spec"].get("inFlightReservation"):
            held.setdefault(vm["vmID"], []).append(one["spec"]["targetHost"])
    return held


def why(cloud, instance, **query):
    """The report on a VM's newest decision, once there is one."""

    def look():
        try:
            return cloud.api("why", instance=instance, **query)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    return until(look, f"a decision for {instance}")


def reservation(host, gib):
    spec = {"type": "Other", "targetHost": host, "resources": {"memory": f"{gib}Gi"}}
    return {"kind": "Reservation", "metadata": {"name": f"kept-on-{host}"}, "spec": spec}


def send(cloud, kind, obj):
    receipt = cloud.api("events", {"type": kind, "object": obj})
    assert receipt["outcome"] == "applied", receipt


def forget_failures(cloud):
    send(cloud, "object.deleted", {"kind": "Knowledge", "metadata": {"name": "host-failures"}})


def settle(cloud):
    until(lambda: not holds(cloud), "the holds to end")
    until(lambda: not differences(cloud), "the usage to equal Placement's")


def differences(cloud):
    """The hosts on which Moorage counts other vCPUs and MiB as running than Placement does."""
    found = {}
    for row in cloud.api("nova")["hosts"]:
        used = sum(map(Counter, cloud.openstack.allocations(row["host"]).values()), Counter())
        theirs = used["VCPU"] + used["PCPU"], used["MEMORY_MB"]
        if theirs != (ours := (row["used_vcpus"], row["used_memory_mb"])):
            found[row["host"]] = {"moorage": ours, "placement": theirs}
    return found
