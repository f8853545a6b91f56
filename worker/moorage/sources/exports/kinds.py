"""Telling what a table lists, by its columns."""

from collections.abc import Collection, Mapping
from enum import Enum
from typing import Any

from moorage.sources.tables.table import column_name

HOST_COLUMNS = ("name", "vcpus", "memory_mb")
ONLY_OF_HOSTS = {"used_vcpus", "used_memory_mb", "traits", "aggregates", "cpu_arch", "host_ip"}
_OF_FLAVORS = {"is_public", "rxtx_factor", "ephemeral", "ephemeral_gb", "root_gb", "flavorid"}
_OF_FLAVORS |= {"extra_specs", "flavor_id", "os_flv_ext_data_ephemeral"}
_OF_VMS = {"flavor", "flavor_name", "instance_type", "image", "image_name", "image_id"}
_OF_VMS |= {"task_state", "vm_state", "vm", "vm_name", "vm_id", "vmid", "guest_os", "template"}


class Kind(Enum):
    """The value is the command that prints such a table."""

    HOSTS = ""
    OTHER_VMS = "another tool's list of VMs"
    HYPERVISORS = "openstack --os-compute-api-version 2.87 hypervisor list --long"
    FLAVORS = "openstack flavor list --long --all"
    SERVERS = "openstack server list --long --all-projects"
    AGGREGATES = "openstack aggregate list --long"
    SERVICES = "openstack compute service list"
    GROUPS = "openstack server group list --long --all-projects"
    PROJECTS = "openstack project list"


def kind_of_record(record: Mapping[Any, Any]) -> Kind | None:
    return kind_of_table([column_name(str(key)) for key in record])


def kind_of_table(columns: Collection[str]) -> Kind | None:
    """The headings are those of python-openstackclient, from its oldest microversion on."""
    has = set(columns) - {""}
    if {"binary", "host"} <= has:
        return Kind.SERVICES
    if "name" not in has:
        return Kind.HYPERVISORS if "hypervisor_hostname" in has and len(has) > 1 else None
    if {"id", "status"} <= has and has & {"flavor", "flavor_name"}:
        return Kind.SERVERS
    if "vcpus" in has:
        return _kind_with_sizes(has)
    if "id" in has and has & {"policy", "policies"}:
        return Kind.GROUPS
    if {"id", "zone"} <= has <= {"id", "uuid", "name", "zone", "properties", "hosts"}:
        return Kind.AGGREGATES
    if has in ({"id", "name"}, {"id", "name", "domain_id", "description", "enabled"}):
        return Kind.PROJECTS
    return None


def _kind_with_sizes(has: set[str]) -> Kind | None:
    """Hosts, flavors and VMs all have a name, vCPUs and memory."""
    if has.isdisjoint(ONLY_OF_HOSTS):
        is_flavor = has & _OF_FLAVORS or {"id", "ram", "disk"} <= has
        if is_flavor and has & {"ram", "memory_mb"} and "host" not in has:
            return Kind.FLAVORS
        if has & _OF_VMS or (is_flavor and "host" in has):
            return Kind.OTHER_VMS
    return Kind.HOSTS if "memory_mb" in has else None
