"""The configuration files of Nova, Placement and their clients."""

import json

from tests.cloud.layout import CPU_RATIO

FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,"
    "ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,NUMATopologyFilter,MoorageFilter"
)
# Only this project's servers may be resized into another cell.
ROAMING_PROJECT = "roaming"
POLICY = json.dumps({"compute:servers:resize:cross_cell": f"project_id:{ROAMING_PROJECT}"})


def ini(sections):
    """A list as a value repeats its key."""
    lines = []
    for section, options in sections.items():
        lines.append(f"[{section}]")
        for key, value in options.items():
            lines += (f"{key} = {one}" for one in (value if isinstance(value, list) else [value]))
    return "\n".join(lines) + "\n"


def login(identity_url, project="admin"):
    return {
        "auth_url": identity_url,
        "username": "operator",
        "password": "any",
        "user_domain_id": "default",
        "project_id": project,
    }


def clouds(identity_url):
    """clouds.yaml, with an entry for an admin and one for a mere member."""
    projects = {"local": "admin", "member": "member"}
    entries = {name: {"auth": login(identity_url, one)} for name, one in projects.items()}
    return json.dumps({"clouds": entries})


def placement(identity_url, database):
    return {
        "DEFAULT": {"log_options": False},
        "placement_database": {"connection": database, "sync_on_startup": True},
        "keystone_authtoken": _token_check(identity_url),
    }


def nova(endpoints, folder, notifications_url):
    """What all of Nova's services share. Without a URL, Nova sends no notifications."""
    account = _account(endpoints["identity"])
    return {
        "DEFAULT": {
            "host": "controller",
            "my_ip": "127.0.0.1",
            "state_path": folder,
            "log_options": False,
            "compute_driver": "fake_kvm.Driver",
            "cpu_allocation_ratio": CPU_RATIO,
            "reserved_host_memory_mb": 0,
            "allow_resize_to_same_host": True,
            # A busy machine must not make hosts look dead.
            "report_interval": 60,
            "service_down_time": 600,
        },
        "api": {"response_validation": "ignore"},  # It would double the time of each call.
        "conductor": {"workers": 1},
        "glance": {"endpoint_override": endpoints["image"]},
        "keystone_authtoken": _token_check(endpoints["identity"]),
        "neutron": account,
        "notifications": {"notification_format": "versioned"},
        "oslo_concurrency": {"lock_path": folder / "locks"},
        "oslo_messaging_notifications": {
            "driver": "messagingv2",
            "transport_url": notifications_url,
        }
        if notifications_url
        else {"driver": "noop"},
        "oslo_policy": {"policy_file": folder / "policy.yaml"},
        "placement": account,
        "quota": {"driver": "nova.quota.NoopQuotaDriver"},
        "scheduler": {"workers": 2},
        "vnc": {"enabled": False},
    }


def cell(transport_url, database, api_database):
    return {
        "DEFAULT": {"transport_url": transport_url},
        "api_database": {"connection": api_database},
        "database": {"connection": database, "max_retries": 1, "retry_interval": 1},
    }


def compute(host, state, transport_url):
    """No database: given the API's, nova-compute starts threads that race over its options."""
    return {"DEFAULT": {"host": host, "state_path": state, "transport_url": transport_url}}


def shim(broker_url, **options):
    return {
        "filter_scheduler": {
            "available_filters": [
                "nova.scheduler.filters.all_filters",
                "moorage_nova_shim.filter.MoorageFilter",
            ],
            "enabled_filters": FILTERS,
            "weight_classes": "nova.scheduler.weights.all_weighers,"
            "moorage_nova_shim.weigher.MoorageWeigher",
        },
        # Failing closed turns every fault of Moorage's into a failed boot, so none is hidden.
        "moorage": {
            "broker_urls": broker_url,
            "mode": "enforce",
            "on_error": "closed",
            "topology_interval": 1,
        }
        | options,
    }


def _account(identity_url):
    return {"auth_type": "password"} | login(identity_url)


def _token_check(identity_url):
    return {"www_authenticate_uri": identity_url} | _account(identity_url)
