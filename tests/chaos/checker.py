"""Looks for breaches of the four promises. It imports nothing from the product.

Who uses which room is worked out from the messages that were sent and the order in which they
were answered, not from the product's own bookkeeping.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

_UNITS = {"Gi": 2**30, "Mi": 2**20}
_AGREED = ("seq", "outcome", "host", "explanation")


@dataclass
class Evidence:
    hold_seconds: float
    sent: dict = field(default_factory=dict)  # Message id to body.
    confirmed: set = field(default_factory=set)  # The ids that the broker is known to have.
    published: list = field(default_factory=list)  # From the results exchange.
    replies: list = field(default_factory=list)
    journal: list = field(default_factory=list)  # Bodies, by seq.


def breaches(evidence):
    return [
        *(f"promise 1: {text}" for text in _overbooking(evidence)),
        *(f"promise 2: {text}" for text in _lost_or_differing(evidence)),
        *(f"promise 3: {text}" for text in _uncommitted(evidence)),
        *(f"promise 4: {text}" for text in _leftovers(evidence)),
    ]


def _amount(text):
    unit = _UNITS.get(text[-2:])
    return int(text[:-2]) * unit if unit else int(text)


def _size(resources):
    return _amount(resources.get("cpu", "0")), _amount(resources.get("memory", "0"))


def _demand(request):
    return request["flavor"]["vcpus"], request["flavor"]["memory_mb"] * 2**20


def _owner(request):
    return request["project"], request["flavor"]["extra_specs"]["quota:hw_version"]


class _Cloud:
    def __init__(self, evidence):
        self.hold_seconds = evidence.hold_seconds
        self.room = {}
        self.reserved = {}
        # Not from the journal: a VM may land on an answer that was never committed.
        self.asked = {body["instance"]: body for body in evidence.sent.values() if "flavor" in body}
        self.claims = {}  # Instance to (host, until); a VM that has landed stays for ever.
        self.deleted = set()

    def learn(self, entry):
        obj = entry["object"]
        name, spec, status = obj["metadata"]["name"], obj.get("spec", {}), obj.get("status", {})
        if obj["kind"] == "Hypervisor":
            total, used = _size(status["capacity"]), _size(status["allocation"])
            self.room[name] = (total[0] - used[0], total[1] - used[1])
        elif obj["kind"] == "Reservation" and "inFlightReservation" not in spec:
            self.reserved[name] = spec

    def happen(self, event):
        instance = event["instance"]
        if event["type"] == "vm.deleted":
            self.deleted.add(instance)
            self.claims.pop(instance, None)
        elif event["type"] == "hold.released":
            self.claims.pop(instance, None)
        elif instance not in self.deleted:
            self.claims[instance] = (event["host"], float("inf"))

    def place(self, request, host, now):
        self.claims = {vm: claim for vm, claim in self.claims.items() if claim[1] >= now}
        instance = request["instance"]
        others = {vm: on for vm, (on, _) in self.claims.items() if vm != instance}
        yield from self._check_room(request, host, [vm for vm in others if others[vm] == host])
        if group := request.get("group"):
            mates = {on for vm, on in others.items() if self.asked[vm].get("group") == group}
            if group["policy"] == "anti-affinity" and host in mates:
                yield f"{instance} joins a member of {group['id']} on {host}"
            if group["policy"] == "affinity" and mates and host not in mates:
                yield f"{instance} is on {host}, away from {group['id']} on {sorted(mates)}"
        self.claims[instance] = (host, round(now + self.hold_seconds, 3))

    def _check_room(self, request, host, neighbours):
        taken = [_demand(request), *(_demand(self.asked[vm]) for vm in neighbours)]
        for spec in self.reserved.values():
            slot = spec.get("committedResourceReservation", {})
            owner = (slot.get("projectID"), slot.get("resourceGroup"))
            if spec["targetHost"] != host or _owner(request) == owner:
                continue
            # The owner's VMs in a slot use its room, and are not on top of it.
            inside = [self.asked[vm] for vm in slot.get("allocations", ()) if vm in neighbours]
            used = [_demand(one) for one in inside if _owner(one) == owner]
            size = enumerate(_size(spec["resources"]))
            taken.append([max(total - sum(one[n] for one in used), 0) for n, total in size])
        for resource, name in enumerate(("vCPUs", "bytes")):
            if (over := sum(size[resource] for size in taken) - self.room[host][resource]) > 0:
                yield f"{request['instance']} overbooks {host} by {over} {name}"


def _overbooking(evidence):
    cloud = _Cloud(evidence)
    for entry in evidence.journal:
        sent = evidence.sent.get(entry.get("message_id"))
        if entry.get("type", "").endswith(".applied"):
            cloud.learn(entry)
        elif entry.get("outcome") == "applied":
            cloud.happen(sent)
        elif entry.get("outcome") == "placed":
            now = datetime.fromisoformat(entry["at"]).timestamp()
            yield from cloud.place(sent, entry["host"], now)


def _lost_or_differing(evidence):
    answers = defaultdict(set)
    for result in (*evidence.published, *evidence.replies):
        if "outcome" in result:
            facts = (*(result.get(name) for name in _AGREED), *result.get("hosts", ())[:10])
            answers[result["message_id"]].add(facts)
    announced = {result.get("message_id") for result in evidence.published}
    for message_id in evidence.confirmed:
        if message_id not in announced:
            yield f"{message_id} was confirmed and has no result"
        if len(answers[message_id]) > 1:
            yield f"{message_id} has {len(answers[message_id])} different answers"


def _uncommitted(evidence):
    journal = evidence.journal
    for number, entry in enumerate(journal, start=1):
        if entry["seq"] != number:
            yield f"the journal has entry {entry['seq']} in place {number}"
            break
        if number > 1 and entry["epoch"] < journal[number - 2]["epoch"]:
            yield f"entry {number} was written under epoch {entry['epoch']}, which was over"
    committed = {entry["seq"]: entry for entry in journal}
    for result in evidence.published:
        if committed.get(result["seq"]) != result:
            yield f"result {result['seq']} of epoch {result['epoch']} is not in the journal"
    for reply in evidence.replies:
        if committed.get(reply["seq"], {}).get("message_id") != reply["message_id"]:
            yield f"the reply to {reply['message_id']} is not in the journal"
    for seq in committed.keys() - {result["seq"] for result in evidence.published}:
        yield f"entry {seq} was committed and never published"


def _leftovers(evidence):
    """The run ends after the last hold's time, with a deletion sent for every VM that landed."""
    standing = {}
    for entry in evidence.journal:
        if obj := entry.get("object"):
            key = (obj["kind"], obj["metadata"]["name"])
            standing[key] = obj if entry["type"].endswith(".applied") else None
    for (kind, name), obj in standing.items():
        spec = obj["spec"] if obj else {}
        if "inFlightReservation" in spec or (kind == "VirtualMachine" and spec.get("host")):
            yield f"{kind} {name} still takes room"
