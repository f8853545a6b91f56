"""Decision objects: a VM's latest decision, with those before it."""

from collections.abc import Sequence
from itertools import takewhile

from pydantic import Field

from moorage.model.analysis.history import history_of
from moorage.wire.fields import Json, Time, parse_time, without_empty
from moorage.wire.objects.common import Part, Status

EARLIER_DECISIONS = 10
_TOP_HOSTS = 3
_REASONS = {
    "placed": "SchedulingSucceeded",
    "passed": "LeftToNova",
    "no_host": "NoHostFound",
    "rejected": "RequestInvalid",
    "failed": "PipelineRunFailed",
    "expired": "DeadlinePassed",
}


class DecisionSpec(Part):
    instance: str = Field(description="The id of the VM, volume, share, pod or machine.")
    project: str = ""
    zone: str = ""
    flavor: str = ""
    vcpus: int = 0
    memory_mb: int = 0
    group: str = Field("", description="The id of its server group.")


class Summary(Part):
    id: str = Field("", description="The decision's id in the journal.")
    at: Time | None = None
    outcome: str = Field("", description=f"One of {', '.join(_REASONS)}.")
    intent: str = ""
    pipeline: str = ""
    host: str = Field("", description="The host that was chosen.")


class Removal(Part):
    step: str
    removed: int


class DecisionStatus(Summary, Status):
    explanation: str = Field("", description="Why, in words.")
    warnings: tuple[str, ...] = ()
    cause: str = Field("", description="For a refusal or an error: a step's name or one word.")
    request_id: str = Field("", description="Nova's id of the request.")
    shadow: bool = Field(default=False, description="Nova chose for itself; nothing was held.")
    top_hosts: tuple[str, ...] = Field((), description="The three best hosts, best first.")
    candidates: int = 0
    funnel: tuple[Removal, ...] = Field((), description="The steps that removed hosts, in order.")
    history: tuple[Summary, ...] = Field((), description="Ten earlier decisions, newest first.")
    host_chain: str = Field("", description="The hosts that these decisions chose, oldest first.")
    loops: tuple[str, ...] = Field((), description="Hosts that the VM left and came back to.")


class Decision(Part):
    spec: DecisionSpec
    status: DecisionStatus = DecisionStatus()


def dump_decision(decisions: Sequence[Json]) -> tuple[Json, Json]:
    """The spec and status, from one VM's decisions as they were published, newest first."""
    latest, request = decisions[0], decisions[0]["request"]
    history = history_of((parse_time(one["at"]), one["host"]) for one in reversed(decisions))
    spec = without_empty(
        instance=request["instance"],
        project=request["project"],
        zone=request["zone"],
        flavor=request["flavor"],
        vcpus=request["vcpus"],
        memoryMB=request["memory_mb"],
        group=request["group"],
    )
    status = _summary(latest) | without_empty(
        explanation=latest["explanation"],
        warnings=latest["warnings"],
        cause=latest["cause"],
        requestID=request["request_id"],
        shadow=latest["shadow"],
        topHosts=latest["hosts"][:_TOP_HOSTS],
        candidates=latest["candidates"],
        funnel=[step for step in latest["funnel"] if step["removed"]],
        history=[_summary(one) for one in decisions[1:]],
        hostChain=history.chain,
        loops=history.loops,
        conditions=[_ready(decisions)],
    )
    return spec, status


def _summary(decision: Json) -> Json:
    return without_empty(
        id=decision["id"],
        at=_whole_seconds(decision["at"]),
        outcome=decision["outcome"],
        intent=decision["request"]["intent"],
        pipeline=decision["pipeline"],
        host=decision["host"],
    )


def _ready(decisions: Sequence[Json]) -> Json:
    latest = decisions[0]
    *_, first_alike = takewhile(lambda one: bool(one["host"]) == bool(latest["host"]), decisions)
    return {
        "type": "Ready",
        "status": str(bool(latest["host"])),
        "reason": _REASONS.get(latest["outcome"], "Unknown"),
        "message": latest["explanation"].partition(". ")[0].rstrip(".") + ".",
        "lastTransitionTime": _whole_seconds(first_alike["at"]),
    }


def _whole_seconds(moment: str) -> str:
    return moment.removesuffix("Z").partition(".")[0] + "Z"
