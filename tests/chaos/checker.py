"""Looks for breaches of the four promises. It imports nothing from the product.

Who uses which room is worked out from the messages that were sent and the order in which they
were answered, not from the product's own bookkeeping.
"""

from collections import Counter, defaultdict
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
    thrown_away: list = field(default_factory=list)  # Committed, and then lost to a restore.


def breaches(evidence):
    return [
        *(f"promise 1: {text}" for text in _overbooking(evidence)),
        *(f"promise 2: {text}" for text in _lost_or_differing(evidence)),
        *(f"promise 3: {text}" for text in uncommitted(evidence)),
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


def _wants_gpu(request):
    return "resources:VGPU" in request["flavor"]["extra_specs"]


def _identity(result):
    return result["seq"], result["epoch"], result["at"], result.get("message_id")


class _Cloud:
    def __init__(self, evidence):
        self.hold_seconds = evidence.hold_seconds
        self.room = {}
        self.gpus = Counter()
        self.reserved = {}
        # Not from the journal: a VM may land on an answer that was never committed.
        self.asked = {
            body["instance"]: body
            for body in evidence.sent.values()
            if "type" not in body and "intent" not in body
        }
        self.held = {}  # Instance to (host, until).
        self.running = {}
        self.landed_unheld = set()  # Nobody knows which GPU these got.
        self.deleted = set()

    def learn(self, entry, now):
        obj = entry["object"]
        name, spec, status = obj["metadata"]["name"], obj.get("spec", {}), obj.get("status", {})
        if obj["kind"] == "Hypervisor":
            total, used = _size(status["capacity"]), _size(status["allocation"])
            self.room[name] = (total[0] - used[0], total[1] - used[1])
        elif obj["kind"] == "ResourceProvider" and "VGPU" in spec["inventories"]:
            self.gpus[spec["host"]] = spec["inventories"]["VGPU"]["total"]
        elif obj["kind"] == "Reservation" and "inFlightReservation" not in spec:
            self.reserved.pop(name, None)
            if entry["type"].endswith(".applied") and spec.get("targetHost"):
                if entry["reason"] == "placed":
                    self._expire(now)
                    yield from self._check_room(name, _size(spec["resources"]), spec["targetHost"])
                self.reserved[name] = spec

    def happen(self, event):
        kind, instance = event["type"], event.get("instance")
        if kind == "vm.deleted":
            self.deleted.add(instance)
            self.running.pop(instance, None)
        elif kind == "vm.landed" and instance not in self.deleted:
            self.running[instance] = event["host"]
            if self.held.get(instance, (None,))[0] != event["host"]:
                self.landed_unheld.add(instance)
        if kind in {"vm.deleted", "vm.landed", "hold.released"} or event.get("phase") == "Skipped":
            self.held.pop(instance, None)

    def place(self, instance, host, now):
        request = self.asked[instance]
        self._expire(now)
        self.held.pop(instance, None)
        yield from self._check_room(instance, _demand(request), host, _owner(request))
        if _wants_gpu(request):
            others = self._on(host) - self.landed_unheld - {instance}
            if sum(_wants_gpu(self.asked[vm]) for vm in others) >= self.gpus[host]:
                yield f"{instance} gets a GPU that {host} does not have"
        if group := request.get("group"):
            others = [*self.running.items(), *((vm, on) for vm, (on, _) in self.held.items())]
            mates = {
                on for vm, on in others if vm != instance and self.asked[vm].get("group") == group
            }
            if group["policy"] == "anti-affinity" and host in mates:
                yield f"{instance} joins a member of {group['id']} on {host}"
            if group["policy"] == "affinity" and mates and host not in mates:
                yield f"{instance} is on {host}, away from {group['id']} on {sorted(mates)}"
        if instance not in self.deleted:
            self.held[instance] = (host, round(now + self.hold_seconds, 3))

    def _expire(self, now):
        self.held = {vm: hold for vm, hold in self.held.items() if hold[1] >= now}

    def _on(self, host):
        """A VM on the move counts on both of its hosts."""
        running = {vm for vm, on in self.running.items() if on == host}
        return running | {vm for vm, (on, _) in self.held.items() if on == host}

    def _check_room(self, newcomer, demand, host, its_owner=None):
        neighbours = self._on(host) - {newcomer}
        taken = [demand, *(_demand(self.asked[vm]) for vm in neighbours)]
        for spec in self.reserved.values():
            slot = spec.get("committedResourceReservation", {})
            owner = (slot.get("projectID"), slot.get("resourceGroup"))
            if spec["targetHost"] != host or its_owner == owner:
                continue
            # The owner's VMs in a slot use its room, and are not on top of it.
            inside = [self.asked[vm] for vm in slot.get("allocations", ()) if vm in neighbours]
            used = [_demand(one) for one in inside if _owner(one) == owner]
            size = enumerate(_size(spec["resources"]))
            taken.append([max(total - sum(one[n] for one in used), 0) for n, total in size])
        for resource, name in enumerate(("vCPUs", "bytes")):
            if (over := sum(size[resource] for size in taken) - self.room[host][resource]) > 0:
                yield f"{newcomer} overbooks {host} by {over} {name}"


def _started_move(entry, evidence):
    """The VM and the host, if this entry is the hold of a plan's move."""
    cause = evidence.sent.get(entry.get("caused_by"), {})
    if cause.get("phase") != "Starting" or entry["type"] != "reservation.applied":
        return None
    spec = entry["object"]["spec"]
    return (cause["instance"], spec["targetHost"]) if "inFlightReservation" in spec else None


def placements(evidence):
    """How often room was given, by kind. It shows what a run has put to the test."""
    kinds = Counter()
    for entry in evidence.journal:
        if entry.get("outcome") == "placed":
            sent = evidence.sent[entry["message_id"]]
            kinds["move" if "intent" in sent else "GPU" if _wants_gpu(sent) else "boot"] += 1
        elif _started_move(entry, evidence):
            kinds["move of a plan"] += 1
        elif (
            entry.get("reason") == "placed"
            and "committedResourceReservation" in entry["object"]["spec"]
        ):
            kinds["slot"] += 1
    return kinds


def _overbooking(evidence):
    cloud = _Cloud(evidence)
    for entry in evidence.journal:
        sent = evidence.sent.get(entry.get("message_id"))
        now = datetime.fromisoformat(entry["at"]).timestamp()
        if move := _started_move(entry, evidence):
            yield from cloud.place(*move, now)
        elif "object" in entry:
            yield from cloud.learn(entry, now)
        elif entry.get("outcome") == "applied":
            cloud.happen(sent)
        elif entry.get("outcome") == "placed":
            yield from cloud.place(sent["instance"], entry["host"], now)
        elif entry.get("outcome") == "no_host" and "intent" in sent:
            cloud.held.pop(sent["instance"], None)  # A move's answer replaces the earlier holds.


def _lost_or_differing(evidence):
    thrown_away, answers = set(map(_identity, evidence.thrown_away)), defaultdict(set)
    for result in (*evidence.published, *evidence.replies):
        if "outcome" in result and _identity(result) not in thrown_away:
            facts = (*(result.get(name) for name in _AGREED), *result.get("hosts", ())[:10])
            answers[result["message_id"]].add(facts)
    announced = {result.get("message_id") for result in evidence.published}
    for message_id in evidence.confirmed:
        if message_id not in announced:
            yield f"{message_id} was confirmed and has no result"
        if len(answers[message_id]) > 1:
            yield f"{message_id} has {len(answers[message_id])} different answers"
    for entry in (*evidence.journal, *evidence.thrown_away):
        if entry.get("outcome") == "failed" or "Could not apply" in entry.get("explanation", ""):
            yield f"{entry['message_id']} was given up: {entry['explanation']}"


def uncommitted(evidence):
    journal = evidence.journal
    for number, entry in enumerate(journal, start=1):
        if entry["seq"] != number:
            yield f"the journal has entry {entry['seq']} in place {number}"
            break
        if number > 1 and entry["epoch"] < journal[number - 2]["epoch"]:
            yield f"entry {number} was written under epoch {entry['epoch']}, which was over"
    committed = {_identity(entry): entry for entry in (*journal, *evidence.thrown_away)}
    for result in evidence.published:
        if committed.get(_identity(result)) != result:
            yield f"result {result['seq']} of epoch {result['epoch']} is not in the journal"
    for reply in evidence.replies:
        if _identity(reply) not in committed:
            yield f"the reply to {reply['message_id']} is not in the journal"
    for seq, *_ in set(map(_identity, journal)).difference(map(_identity, evidence.published)):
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
