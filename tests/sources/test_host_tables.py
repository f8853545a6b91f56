"""Tables of hosts from any tool: their columns of state and usage, and tables of other things."""

import re

import pytest

from moorage.model.errors import InvalidInputError
from moorage.sources.fleet_file import read_fleet


@pytest.fixture
def read(tmp_path):
    def read(text, name="fleet.csv"):
        (tmp_path / name).write_text(text)
        warnings = []
        fleet = read_fleet(tmp_path / name, warn=warnings.append, is_whole=True)
        return [one.obj for one in fleet.values()], "\n".join(warnings)

    return read


def two_hosts(column, first, second):
    return f"Name,vCPUs,Memory MB,{column}\na,8,1024,{first}\nb,8,1024,{second}\n"


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("State", "up", "down"),
        ("STATUS", "Enabled", "DISABLED"),
        ("status", "online", "offline"),
        ("Status", "Up", "NonResponsive"),
        ("Status", "Ready", '"Ready,SchedulingDisabled"'),
        ("Resource State", "Enabled", "PrepareForMaintenance"),
        ("ConnectionState", "Connected", "NotResponding"),
        ("Power State", "poweredOn", "standBy"),
        ("Health", "green", "red"),
        ("in Maintenance Mode", "False", "True"),
        ("maintenance", "Not in maintenance", "until Friday"),
        ("resourcestate", "Enabled", "Maintenance"),
        ("is_degraded", "false", "true"),
        ("Maintenance", "FALSCH", "WAHR"),
        ("Maintenance Mode", "Disabled", "Enabled"),
        ("enabled", "1", "0"),
        ("forced_down", "no", "yes"),
        ("Is Online", "Y", "N"),
    ],
)
def test_a_host_that_is_down_or_in_maintenance_takes_no_vms(read, column, good, bad):
    hosts, warnings = read(two_hosts(column, good, bad))
    assert ([bool(host.faults) for host in hosts], warnings) == ([False, True], "")


def test_a_state_that_we_do_not_know_takes_no_vms_and_is_named(read):
    hosts, warnings = read(two_hosts("State", "up", "kaputt"))
    assert [bool(host.faults) for host in hosts] == [False, True]
    assert "a host whose 'State' is 'kaputt' takes no VMs" in warnings


@pytest.mark.parametrize(
    ("column", "first", "second", "faulty"),
    [
        ("Status", "Not Responding (since 3d)", "In Repair", [True, True]),
        ("Status", "disabled", "disabled", [True, True]),
        ("Mode", "Normal", "Maintenance", [False, True]),
        ("Agent Status", "fine", "offline", [False, True]),
        ("kdump_status", "disabled", "disabled", [False, False]),
    ],
)
def test_a_doubtful_column_is_named_whatever_it_does(read, column, first, second, faulty):
    hosts, warnings = read(two_hosts(column, first, second))
    assert ([bool(host.faults) for host in hosts], f"'{column}'" in warnings) == (faulty, True)


def test_any_one_column_can_take_a_host_out(read):
    hosts, _ = read(two_hosts("State,Status", "down,enabled", "up,disabled"))
    assert all(host.faults for host in hosts)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("State", "Bavaria"),
        ("Downtime planned", "May"),
        ("CPU usage %", "80"),
        ("Memory Usage", "900"),
        ("Running VMs", "12"),
        ("Load", "0.7"),
        ("Virtual Machines", "14"),
        ("Memory", "92%"),
        ("Disk Utilization", "12"),
    ],
)
def test_a_column_that_is_not_read_is_named(read, column, value):
    hosts, warnings = read(two_hosts(column, value, value))
    assert f"not read: '{column}'" in warnings
    assert hosts == read(two_hosts("Rack", 1, 2))[0]


@pytest.mark.parametrize(
    "columns",
    [
        "used_vcpus,used_memory_mb",
        "vCPUs Used,Memory MB Used",
        "Allocated vCPUs,Allocated RAM MB",
        "vcpus_in_use,MemoryUsedMB",
    ],
)
def test_usage_is_read_under_its_usual_names(read, columns):
    (host, _), warnings = read(two_hosts(columns, "3,512", "0,0"))
    assert (host.capacity, host.allocation, warnings) == ((8, 2**30), (3, 2**29), "")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("name,vCPUs Used,Memory MB Used\na,3,512\n", "missing: vcpus, memory_mb"),
        ("name,vcpus,free_memory_mb\na,3,512\n", "missing: memory_mb"),
        (two_hosts("Free RAM MB", 1, 2), "free_ram_mb: is not read, so the host would look empty"),
        ("Name,# Cores,# vCPUs,Memory MB\na,32,80,1024\n", "'# vCPUs' may be what the VMs use"),
    ],
)
def test_what_is_used_or_free_never_becomes_a_size(read, text, error):
    with pytest.raises(InvalidInputError, match=re.escape(error)) as refusal:
        read(text)
    assert "should be" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("x.csv", two_hosts("Is Public", True, True), "lists flavors, but no hosts"),
        ("x.csv", two_hosts("root_gb", 10, 20), "lists flavors, but no hosts"),
        ("Flavours.csv", two_hosts("Disk", 10, 20), "lists flavors, but no hosts"),
        ("x.csv", two_hosts("Guest OS", "Linux", "BSD"), "it lists VMs"),
        ("x.csv", two_hosts("Flavor", "small", "large"), "it lists VMs"),
        ("x.csv", "name,vcpus,memory_mb\nm1.large,4,8192\n", "m1.large looks like a flavor"),
        ("x.csv", two_hosts("Hypervisor", "cmp-1", "cmp-2"), "a is on cmp-1"),
        ("x.csv", two_hosts("Host", "cmp-1", "cmp-2"), "a is on cmp-1, so this looks like a list"),
    ],
)
def test_a_table_of_flavors_or_vms_is_no_fleet(read, name, text, error):
    with pytest.raises(InvalidInputError, match=error):
        read(text, name)


def test_a_column_of_usage_settles_that_a_table_lists_hosts(read):
    hosts, _ = read(two_hosts("Image,used_vcpus", "rocky-9,0", "rocky-9,0"))
    assert [host.kind for host in hosts] == ["Hypervisor"] * 2


def test_a_table_that_may_list_either_is_read_with_a_warning(read):
    hosts, warnings = read(two_hosts("Hypervisor,Tenant", "KVM,shop", "QEMU 8.2,shop"))
    assert (len(hosts), "although 'Tenant' suggests VMs" in warnings) == (2, True)


def test_a_rows_other_size_can_prove_a_decimal_point(read):
    [host], _ = read("name,vcpus,memory_mb,used_memory_mb\na,8,65536.000,512.000\n")
    assert host.allocation.memory == 512 * 2**20
