"""A small cloud in the forms that the `openstack` command prints.

`tests/cloud/test_exports.py` has the real client's output. This one can be varied.
"""

import csv
import io
import json
import textwrap
from itertools import zip_longest

import yaml

WEB_1, WEB_2, DB, GROUP = (f"{n * 8}-1111-4222-8333-{n * 12}" for n in "abcd")


def hypervisor(number, vcpus_used=0, memory_used=0, state="up", kind="QEMU"):
    return {
        "ID": number,
        "Hypervisor Hostname": f"cmp-{number}.example.test",
        "Hypervisor Type": kind,
        "Host IP": f"192.0.2.{number}",
        "State": state,
        "vCPUs Used": vcpus_used,
        "vCPUs": 8,
        "Memory MB Used": 512 + memory_used,
        "Memory MB": 512 + 32_768,
    }


def service(host, status="enabled", state="up", binary="nova-compute"):
    known = {"Zone": "az-a", "Status": status, "State": state, "Updated At": "2030-01-01T00:00:00"}
    return {"ID": host, "Binary": binary, "Host": host, **known}


def flavor(name, vcpus, ram, properties):
    sizes = {"RAM": ram, "Disk": 10, "Ephemeral": 0, "VCPUs": vcpus, "Is Public": True, "Swap": 0}
    return {"ID": name, "Name": name, **sizes, "RXTX Factor": 1.0, "Properties": properties}


def server(uuid, name, host, flavor_name, status="ACTIVE"):
    return {
        "ID": uuid,
        "Name": name,
        "Status": status,
        "Task State": None,
        "Image ID": "N/A (booted from volume)",
        "Flavor": flavor_name,
        "Availability Zone": "az-a",
        "Host": host and f"{host}.example.test",
        "Properties": {"password": "CANARY-0f3a"},
        "Project ID": "p1",
    }


def lists():
    return {
        "hypervisors": [
            hypervisor(1, 6, 20_480),
            hypervisor(2, 2, 4_096),
            hypervisor(3),
            hypervisor(4, state="down"),
            hypervisor(5),
        ],
        "services": [
            service("control", binary="nova-scheduler"),
            *(service(f"cmp-{number}") for number in (1, 2, 3)),
            service("cmp-4", state="down"),
            service("cmp-5", status="disabled"),
        ],
        "flavors": [
            flavor("small", 2, 4_096, {}),
            flavor("large", 4, 16_384, {"hw:cpu_policy": "shared", "quota:hw_version": "v2"}),
        ],
        "servers": [
            server(WEB_1, "web-1", "cmp-1", "small"),
            server(WEB_2, "web | zürich, 2", "cmp-2", "small"),
            server(DB, "db", "cmp-1", "large"),
            server(GROUP, "refused", None, "large", "ERROR"),
        ],
        "aggregates": [
            {
                "ID": 1,
                "Name": "rack one",
                "Availability Zone": None,
                "Properties": {"note": "cold, dry", "rack": "r1"},
                "Hosts": ["cmp-1", "cmp-2"],
            }
        ],
        "groups": [
            {"ID": GROUP, "Name": "web", "Policy": "anti-affinity", "Members": [WEB_1, WEB_2]}
        ],
        "projects": [{"ID": "p1", "Name": "Shop"}],
    }


def as_csv(records, separator=",", heading=str):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([map(heading, records[0]), *(one.values() for one in records)])
    return text.getvalue()


def as_table(records, heading=str, widest=1_000):
    """A cell that is longer than `widest` goes on in the next line."""

    def text(value):
        if isinstance(value, dict):
            return ", ".join(f"{key}='{one}'" for key, one in value.items())
        return ", ".join(value) if isinstance(value, list) else str(value)

    rows = [[*map(heading, records[0])], *([*map(text, one.values())] for one in records)]
    widths = [
        max(len(column[0]), min(widest, max(map(len, column))))
        for column in zip(*rows, strict=True)
    ]
    border = "".join(f"+{'-' * (width + 2)}" for width in widths) + "+\n"

    def lines(row):
        for pieces in zip_longest(*map(textwrap.wrap, row, widths), fillvalue=""):
            yield "".join(f"| {one:{n}} " for one, n in zip(pieces, widths, strict=True)) + "|\n"

    header, *body = ("".join(lines(row)) for row in rows)
    return "".join([border, header, border, *body, border])


FORMATS = {"csv": as_csv, "json": json.dumps, "yaml": yaml.safe_dump, "txt": as_table}


def save(folder, tables=None, suffix="csv", write=None):
    folder.mkdir(exist_ok=True)
    for name, records in (tables or lists()).items():
        text = (write or FORMATS[suffix])(records)
        (folder / f"{name}.{suffix}").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
    return folder
