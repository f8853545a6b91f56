"""Tells Moorage how a scheduling call ended: which hosts Nova claimed, or why it found none."""

import time
from functools import partial
from typing import Any

from nova import exception

from moorage_nova_shim.body import field_of, request_body
from moorage_nova_shim.client import Client
from moorage_nova_shim.diagnosis import Diagnosis
from moorage_nova_shim.progress import Progress, progress_of
from moorage_nova_shim.threads import Background

# Each server of a failed batch gets a record. Only the first few repeat what each host lacks.
_MAX_FULL_RECORDS = 10
_LOST_CLAIM = "another server, of this batch or of another request, took the room first"


class Outcomes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._diagnosis = Diagnosis()
        self._events = Background()
        self._refusals = Background()  # These ask Placement, and must not delay the events.

    def claimed(self, spec: Any, state: Any) -> None:
        instance, client = spec.instance_uuid, self._client
        held = progress_of(spec).held.get(instance)
        if held is None:
            if not (field_of(spec, "force_hosts") or field_of(spec, "force_nodes")):
                return
            # Nova skips every filter for a forced host, so Moorage hears of it only now.
            self._events.submit(f"the forced host of server {instance}", client.forced(spec, state))
        send = client.event(spec, "hold.claimed", instance, host=state.host, at=time.time())
        if held and held != state.host:
            send()  # The next server of the batch must find the hold where it now is.
        else:
            self._events.submit(f"the claim for server {instance}", send)

    def failed(self, spec: Any, error: Exception, placement_client: Any) -> None:
        """Nova builds none of the batch, and has given back what it had claimed."""
        progress = progress_of(spec)
        releases = [
            self._client.event(spec, "hold.released", instance, ending="no_host")
            for instance in progress.held
        ]
        if releases:
            description = f"the release of {len(releases)} hold(s)"
            self._events.submit(description, lambda: [send() for send in releases])
        if set(progress.instances) - {progress.refused}:
            send = partial(self._record, spec, _stage(spec, progress, error), placement_client)
            self._refusals.submit(f"the refusal of server {spec.instance_uuid}", send)

    def _record(self, spec: Any, refusal: dict[str, str], placement_client: Any) -> None:
        progress, last = progress_of(spec), spec.instance_uuid
        removals = []
        if refusal["stage"] in {"placement", "filters", "claim"}:
            # In a storm of refusals, do not add to Placement's load.
            client = None if self._refusals.is_busy else placement_client
            removals = self._diagnosis.removals(spec, progress, client)
        if refusal["stage"] == "claim":
            hosts = sorted({state.host for state in progress.filter_runs[-1].after})
            removals.append({"step": "claim", "message": _LOST_CLAIM, "hosts": hosts})
        body = request_body(spec, [])
        others = [one for one in progress.instances if one != last]
        for number, instance in enumerate(others if progress.refused else [last, *others]):
            detail = {"removals": removals} if number < _MAX_FULL_RECORDS else {}
            body["spec"]["nova_object.data"]["instance_uuid"] = instance
            body["nova"] = {"refusal": {**refusal, **detail}}
            self._client.record(spec, body)


def _stage(spec: Any, progress: Progress, error: Exception) -> dict[str, str]:
    last, placement = spec.instance_uuid, progress.placement
    cause = getattr(error, "exc_info", (None, error))[1]  # Nova wraps NoValidHost for RPC.
    if progress.refused:
        return {"stage": "batch", "message": f"Server {last} got none."}
    message = ""
    if not isinstance(cause, exception.NoValidHost):
        # Only the type, because a database error may quote its connection string.
        message = f"nova-scheduler raised {type(cause).__name__}; see its log."
    elif placement is None and not progress.filter_runs:
        message = str(cause)
    elif placement and placement.failed:
        message = "Placement answered with an error; see nova-scheduler's log."
    elif progress.held.keys() - {last}:
        message = f"The batch failed at server {last}."
    if last in progress.seen:
        return {"stage": "claim", "message": message}
    if progress.filter_runs or (placement and placement.candidates):
        return {"stage": "filters", "message": message}
    return {"stage": "placement" if placement else "request", "message": message}
