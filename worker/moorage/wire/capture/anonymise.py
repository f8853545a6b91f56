"""Removes everything that names a customer, a VM or a host from a capture's lines.

Every string is replaced unless its field is known to be harmless, so a field that is added later
cannot leak. Sizes, times, zones, traits, flavors and pipelines are kept, because a bug may depend
on them.
"""

import re
from collections.abc import Callable
from typing import Any

from moorage.model.demand.keys import AGGREGATE, Use, use_of
from moorage.model.domain import DOMAINS
from moorage.model.inventory.cluster import CORDON, pod_hold_name, qualified
from moorage.model.inventory.host import SCOPE_LABEL, ZONE_LABEL
from moorage.model.inventory.host_names import HostNames
from moorage.model.ledger.commitment import quota_name
from moorage.reservations.lifecycle.holds import hold_name
from moorage.wire.capture.aliases import Aliases
from moorage.wire.capture.lines import is_opening
from moorage.wire.fields import Json

# Field names, in lower case and without underscores.
_HARMLESS = re.compile(
    r"state|type|kind|apiversion|release|scope|outcome|cause|intent|policy|status|reason"
    r"|.*pipeline|eventtype|schedulingdomain|ignoredreservationtypes|resourcetype"
    r"|cpu|cores|memory|amount|.*bytes|.*zone|.*traits|cpuarch|.*hypervisortype|supported.*"
    r"|.*flavor(name)?|flavorgroup.*|resourcegroup|resourcename|limitedby"
    r"|stage|step|ending|operator|effect|unsupported|phase|seen|code|reftype|.*hosttype"
    r"|resource|diskformat|grouppolicy|unchecked|vendorid|productid|devicetype"
    r"|goal|method|owner|nevermoveflavors"
)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")
_HOST = re.compile(r".*hosts?|origins|forced|nodename|provider|parent")
_FIGURES = (
    "requests",
    "capacity",
    "allocatable",
    "allocation",
    "inventories",
    "usages",
    "tags",
    "cpuinfo",
)
# The metadata of aggregates that Nova itself defines, and whose values name nobody.
_NOVA_METADATA = re.compile(
    r"availability_zone|instance_type|trait:.*|max_\w+_per_host|\w+_multiplier|(os|hw|img)_\w+"
)
_PROSE = frozenset({"explanation", "description", "message", "notes", "error"})
_PUBLIC_NAMES = frozenset({"Flavor", "Pipeline", "Policy", "Knowledge", "FlavorGroupCapacity"})
_PUBLIC_KEYS = frozenset({"", ZONE_LABEL, SCOPE_LABEL, CORDON.key, "metadata.name"})
_SMALL_NUMBER = re.compile(r"\d{1,6}")  # Kept, because selectors compare them as numbers.
_TENANT_KEY = "filter_tenant_id"
# The core derives these names from an id. In a replay it derives them from the id's alias, so the
# anonymised names must be derived in the same way.
_HOLD_NAME = re.compile(r"hold-(.+)-\w+")
_COMMITMENT_NAME = re.compile(r"(commitment-)(.+?)(-\d{1,6})?")


class Anonymiser:
    def __init__(self) -> None:
        self._aliases = Aliases()
        self._domain_prefixes: set[str] = set()
        self._inventory: set[str] = set()
        self._quotas: dict[str, str] = {}
        self._special: dict[str, Callable[[Any], Any]] = {
            "novacell": lambda cell: f"{cell.partition(':')[0]}:{self._aliases.id(cell)}",
            "labels": self._labels,
            "hostselector": self._labels,
            "extraspecs": _public_specs,
            "properties": lambda properties: properties,  # An image's. They are cut down already.
            "schedulerhints": lambda hints: {k: list(map(self._name, v)) for k, v in hints.items()},
            "allocations": self._allocations,
            "features": self._features,
            "domainname": self._domain,
            "domain": lambda name: name if name in DOMAINS else self._name(name),
            "weights": self._by_host,
            "nova": lambda facts: (
                self._each(facts) | {"free": self._by_host(facts.get("free", {}))}
            ),
            "storagepoolname": self._host,
            "nodeselector": self._labels,
            "key": self._key,
            "topologykey": self._key,
            "matchexpressions": lambda items: [self._expression(one) for one in items],
            "matchfields": lambda items: [self._match_field(one) for one in items],
            **dict.fromkeys(_FIGURES, lambda figures: figures),
        }

    def line(self, line: Json) -> Json:
        anonymous: Json = self._value("", line)
        if is_opening(line["body"]):
            anonymous["body"]["anonymised"] = True
        return anonymous

    def _value(self, field: str, value: Any) -> Any:
        if value and field in self._special:
            return self._special[field](value)
        if field in _PROSE:
            return "removed" if value and isinstance(value, str) else type(value)()
        if isinstance(value, list):
            return [self._value(field, item) for item in value]
        if isinstance(value, dict):
            return self._mapping(field, value)
        if not isinstance(value, str) or _HARMLESS.fullmatch(field) or _TIME.fullmatch(value):
            return value
        if _HOST.fullmatch(field):
            return self._host(value)
        return self._ids(value) if field == "aggregates" else self._name(value)

    def _mapping(self, field: str, fields: Json) -> Json:
        if "kind" in fields and "metadata" in fields:
            return self._object(fields)
        if field == "metadata":  # An aggregate's metadata.
            keys = (key for key in fields if key.startswith(_TENANT_KEY))
            public = {key: text for key, text in fields.items() if _NOVA_METADATA.fullmatch(key)}
            return public | {_TENANT_KEY: self._ids(",".join(map(fields.__getitem__, keys)))}
        anonymous = self._each(fields)
        if field in {"flavor", "flavors", "source"} and "name" in fields:
            anonymous["name"] = fields["name"]
        return anonymous

    def _each(self, fields: Json) -> Json:
        return {k: self._value(k.lower().replace("_", ""), v) for k, v in fields.items()}

    def _object(self, obj: Json) -> Json:
        kind, spec = obj["kind"], obj.get("spec", {})
        anonymous = self._each({k: v for k, v in obj.items() if k != "metadata"})
        if kind == "Pipeline" and spec:
            anonymous["spec"] = self._pipeline(spec)
        elif kind == "Policy" and spec:
            anonymous["spec"] = self._policy(spec)
        elif kind == "Descheduling" and spec:
            anonymous["spec"]["reason"] = "removed"
        anonymous["metadata"] = {"name": self._object_name(obj, anonymous.get("spec", {}))}
        if uid := obj["metadata"].get("uid"):
            anonymous["metadata"]["uid"] = self._name(uid)
        if labels := obj["metadata"].get("labels"):
            anonymous["metadata"]["labels"] = self._labels(labels)
        return anonymous

    def _policy(self, spec: Json) -> Json:
        anonymous = spec | {"host_selector": self._labels(spec["host_selector"])}
        for key in spec.keys() & {"never_move_vms", "never_move_projects"}:
            anonymous[key] = list(map(self._name, spec[key]))
        if label := spec.get("failover_spread_label"):
            anonymous["failover_spread_label"] = self._key(label)
        return anonymous

    def _object_name(self, obj: Json, spec: Json) -> str:
        kind, name = obj["kind"], str(obj["metadata"]["name"])
        if kind in _PUBLIC_NAMES:
            return name
        if kind == "Hypervisor":
            self._inventory.add(name)
        if kind in {"Hypervisor", "ResourceProvider", "HostTopology", "Node", "MachinePool"}:
            return self._host(name)
        if kind == "Pod":
            return "/".join(map(self._name, name.split("/")))
        if held := spec.get("podReservation"):
            return pod_hold_name(qualified(held.get("namespace", ""), held.get("pod", "")))
        if kind == "ProjectQuota" and name.startswith("quota-") and "projectID" in spec:
            self._quotas[name] = quota_name(spec["projectID"], spec.get("availabilityZone", ""))
        if named := _HOLD_NAME.fullmatch(name):
            # A deletion may give only the name, which has a digest of the host. Try each host.
            target = obj.get("spec", {}).get("targetHost")
            for host in [target] if target else self._aliases.hosts:
                if name == hold_name(named[1], host):
                    return hold_name(self._name(named[1]), self._host(host))
        return self._quotas.get(name) or self._name(name)

    def _features(self, features: Any) -> Any:
        """Keep only the flat fields of records, because a nested map might have ids as keys."""
        return [
            self._each({k: v for k, v in record.items() if not isinstance(v, dict | list)})
            for record in (features if isinstance(features, list) else ())
            if isinstance(record, dict)
        ]

    def _pipeline(self, spec: Json) -> Json:
        def step(fields: Json) -> Json:
            params = list(map(self._param, fields.get("params") or ()))
            return fields | {"description": "", "params": params}

        sections = {key: list(map(step, v)) for key, v in spec.items() if isinstance(v, list)}
        return spec | sections | {"description": ""}

    def _param(self, param: Json) -> Json:
        values = param.get("stringListValue") or ()
        if param["key"] == "domainNamePrefixes":
            self._domain_prefixes.update(values)
        hosts = HostNames(self._inventory)  # A name that was typed short must get its host's alias.
        rename: dict[str, Callable[[str], str]] = {
            "excludedHosts": lambda name: self._host(hosts.spelling(name)),
            "hosts": self._host,
            "ignoredDomainNames": self._domain,
            "images": self._name,
        }
        if param["key"] not in rename:
            return param
        return param | {"stringListValue": list(map(rename[param["key"]], values))}

    def _name(self, text: str) -> str:
        if made := _COMMITMENT_NAME.fullmatch(text):
            return f"{made[1]}{self._aliases.id(made[2])}{made[3] or ''}"
        return self._aliases.id(text)

    def _ids(self, listed: str) -> str:
        return ",".join(self._name(one.strip()) for one in listed.split(","))

    def _domain(self, name: str) -> str:
        """Alias a domain name, but keep the prefix that marks an external customer."""
        prefixes = [prefix for prefix in self._domain_prefixes if name.startswith(prefix)]
        return max(prefixes, key=len, default="") + self._aliases.id(name)

    def _host(self, name: str) -> str:
        """Alias a host. A storage pool after the # gets its own alias, as telemetry names it."""
        if "#" not in name:
            return self._aliases.host(name)
        backend, _, pool = name.rpartition("#")
        return f"{self._aliases.host(name) if backend else ''}#{self._aliases.id(pool)}"

    def _by_host(self, figures: Json) -> Json:
        return {self._host(host): figure for host, figure in figures.items()}

    def _key(self, key: str) -> str:
        return key if key in _PUBLIC_KEYS else self._aliases.id(key)

    def _label_value(self, key: str, value: str) -> str:
        is_public = key in _PUBLIC_KEYS or _SMALL_NUMBER.fullmatch(value)
        return value if is_public else self._aliases.id(value)

    def _labels(self, labels: Json) -> Json:
        return {self._key(key): self._label_value(key, value) for key, value in labels.items()}

    def _expression(self, fields: Json) -> Json:
        values = [
            self._label_value(fields.get("key", "?"), one) for one in fields.get("values", ())
        ]
        return self._each(fields) | {"values": values}

    def _match_field(self, fields: Json) -> Json:
        return self._each(fields) | {"values": list(map(self._host, fields.get("values", ())))}

    def _allocations(self, allocations: Json | list[Json]) -> Json | list[Json]:
        if isinstance(allocations, list):  # A claim's.
            return list(map(self._each, allocations))
        return {self._name(vm): self._value("host", value) for vm, value in allocations.items()}


def _public_specs(specs: Json) -> Json:
    """An operator's own keys for aggregates may name a customer."""
    return {
        key: value
        for key, value in specs.items()
        if use_of(key) in {Use.PLACES, Use.SELLS} and not key.startswith(AGGREGATE)
    }
