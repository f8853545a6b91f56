"""Asking the leader where each waiting pod or machine goes, and telling Kubernetes.

The binder remembers only when to try again, so it may be restarted or run twice. A repeated request
gets the node that the pod already holds, and Kubernetes accepts only one Binding for a pod.
"""

import asyncio
import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_fixed

from moorage.client.client import Client
from moorage.clients.kubernetes.api import KubernetesApi, RefusedError, connected
from moorage.core.decide import evaluate
from moorage.core.differences import slices
from moorage.engine.state import State
from moorage.model.decision import Outcome
from moorage.model.errors import MoorageError, UnavailableError
from moorage.model.inventory.cluster import PodHold, qualified
from moorage.model.request import Request
from moorage.services.controllers.workloads import Waiting, Workload
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import error_of, race
from moorage.settings.kubernetes import ClusterSettings
from moorage.sources.kubernetes.reflector import Reflector
from moorage.wire.fields import Json, validated
from moorage.wire.kubernetes import resources
from moorage.wire.kubernetes.event import Identity, scheduling_event
from moorage.wire.objects.pod import Pod
from moorage.wire.requests.short import dump_request

_TICK_SECONDS = 0.1
_MAX_CONCURRENT = 16
_ANSWER_SECONDS = 15
_MIN_PAUSE, _MAX_PAUSE = 0.5, 60
_RECHECK_SECONDS = 10  # A change of pipeline or settings can also make a pod fit.
_STARTING_SECONDS = 10  # A missing inventory is not reported during this time.
_EVENT_SECONDS = 1_800  # Kubernetes forgets an Event after an hour.
_UNSEEN_SECONDS = 3
_SETTLING_SECONDS = 2


@dataclass(slots=True)
class _Attempts:
    first_at: float
    not_before: float = 0
    faults: int = 0
    # The object's version and the nodes' revision when it was last looked at, and when that was.
    seen: tuple[str, int] = ("", 0)
    seen_at: float = 0
    told: str = ""  # The cause that its last Event gave.
    told_at: float = 0


class Binder:
    def __init__(
        self, process: Process, client: Client, cluster: ClusterSettings, workload: Workload
    ) -> None:
        self._process = process
        self._client = client
        self._cluster = cluster
        self._workload = workload
        self._reflector = Reflector(cluster, workload.resource, workload.read, optional=False)
        self._attempts: dict[str, _Attempts] = {}
        self._next_sweep = 0.0
        self._fault = ""
        name = workload.domain.name
        self._results = process.metrics.counter(f"{name}_bindings", "Tries to bind one.", "outcome")
        waiting = process.metrics.gauge(f"{name}_waiting", "Those of ours that have no place yet.")
        waiting.set_function(lambda: len(self._attempts))

    async def run(self) -> None:
        while not self._is_on():  # noqa: ASYNC110
            await asyncio.sleep(_TICK_SECONDS)
        await race(self._reflector.run(), self._keep_binding())

    def _is_on(self) -> bool:
        """The workers' `domains` setting decides, so the binder cannot disagree with them."""
        return self._workload.domain.name in self._process.replica.state.policy.domains

    async def _keep_binding(self) -> None:
        """Any exception is retried, because in `up` it would otherwise stop placement."""
        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(Exception),
            wait=wait_fixed(1),
            before_sleep=self._report_fault,
        ):
            with attempt:
                async with connected(self._cluster) as api:
                    while True:
                        await self._round(api)
                        self._fault = ""
                        await asyncio.sleep(_TICK_SECONDS)

    def _report_fault(self, attempt: RetryCallState) -> None:
        error, domain = error_of(attempt), self._workload.domain.name
        if not isinstance(error, MoorageError):
            log.error("a controller hit a fault of ours", controller="binder", exc_info=error)
        elif str(error) != self._fault:
            log.warning("cannot bind", domain=domain, error=str(error))
            self._fault = str(error)
        self._process.metrics.faults.labels(domain).inc()

    async def _round(self, api: KubernetesApi) -> None:
        if self._reflector.error:
            raise self._reflector.error.with_traceback(None)
        now = self._process.clock.now()
        waiting = [seen.found for seen in self._reflector.objects.values() if seen.found]
        self._attempts = {
            one.identity.uid: self._attempts.get(one.identity.uid) or _Attempts(now)
            for one in waiting
        }
        revision = _revision(self._process.replica.state)
        due = [one for one in waiting if self._is_due(one, revision, now)] if self._is_on() else []
        for some in slices(sorted(due, key=lambda one: (one.turn, one.identity)), _MAX_CONCURRENT):
            async with self._process.replica.current() as state:
                worth_it = [one for one in some if self._has_news(state, one)]
            tries = (self._try(api, one) for one in worth_it)
            for fault in filter(None, await asyncio.gather(*tries, return_exceptions=True)):
                raise fault
        if self._reflector.tried and now > self._next_sweep:
            self._next_sweep = now + _UNSEEN_SECONDS
            await self._release_abandoned(api, now)

    def _is_due(self, waiting: Waiting, revision: int, now: float) -> bool:
        attempts = self._attempts[waiting.identity.uid]
        changed = attempts.seen != (waiting.version, revision)
        return now >= attempts.not_before and (changed or now > attempts.seen_at + _RECHECK_SECONDS)

    def _has_news(self, state: State, waiting: Waiting) -> bool:
        """Try the replica first, so that a pod that cannot fit does not fill the journal."""
        attempts, now = self._attempts[waiting.identity.uid], self._process.clock.now()
        attempts.seen, attempts.seen_at = (waiting.version, _revision(state)), now
        attempts.not_before = now + _MIN_PAUSE
        cause = waiting.problem
        if waiting.request:
            decision = evaluate(state, waiting.request, now).decision
            if decision.outcome == Outcome.FAILED and now < attempts.first_at + _STARTING_SECONDS:
                attempts.seen_at = 0
                return False
            if decision.host:
                return decision.outcome == Outcome.PLACED
            cause = decision.cause
        return cause != attempts.told or now > attempts.told_at + _EVENT_SECONDS

    async def _try(self, api: KubernetesApi, waiting: Waiting) -> None:
        attempts = self._attempts[waiting.identity.uid]
        try:
            if waiting.request:
                await self._place(api, waiting, waiting.request)
            else:
                text = f"Moorage cannot read it: {waiting.problem}"
                await self._tell(api, waiting, waiting.problem, text)
        except BaseException:
            self._back_off(attempts)
            raise

    async def _place(self, api: KubernetesApi, waiting: Waiting, request: Request) -> None:
        # The hold carries this id, so that we never release another attempt's hold.
        options = replace(request.options, max_candidates=10)
        request = replace(request, request_id=f"bind-{secrets.token_hex(8)}", options=options)
        deadline = datetime.fromtimestamp(self._process.clock.now() + _ANSWER_SECONDS, UTC)
        decision = await self._client.place(dump_request(request), deadline=deadline)
        if decision.outcome == Outcome.PASSED:
            return
        if decision.host is None:
            self._attempts[waiting.identity.uid].seen_at = 0  # Our replica may have been behind.
            await self._tell(api, waiting, decision.cause or "", decision.explanation)
            return
        try:
            await self._workload.bind(api, waiting, decision.host)
        except RefusedError as refused:
            self._results.labels("refused").inc()
            self._back_off(self._attempts[waiting.identity.uid])
            # After a timeout the pod may still be bound, so it keeps its hold.
            if refused.status != 504 and decision.held:
                # After a 5xx error the write may still be under way, so wait before looking.
                await asyncio.sleep(_SETTLING_SECONDS if refused.status >= 500 else 0)
                found = await self._look_up(api, waiting.identity)
                if not (found and _takes_room(found)):
                    await self._release(request.instance, request.request_id)
            if refused.status not in {404, 409}:
                text = f"It was given {decision.host}, but {refused}"
                await self._tell(api, waiting, f"refused {refused.status}", text)
        else:
            self._results.labels("bound").inc()
            self._attempts[waiting.identity.uid].not_before = self._process.clock.now() + _MAX_PAUSE
            await self._tell(api, waiting, "", decision.explanation)

    def _back_off(self, attempts: _Attempts) -> None:
        pause = min(_MIN_PAUSE * 2 ** min(attempts.faults, 10), _MAX_PAUSE)
        attempts.faults, attempts.seen_at = attempts.faults + 1, 0
        attempts.not_before = self._process.clock.now() + pause

    async def _release_abandoned(self, api: KubernetesApi, now: float) -> None:
        """Release the holds of pods that were deleted before anyone saw them bound."""
        if self._workload.resource != resources.WAITING_PODS:
            return
        buckets = self._process.replica.state.index.pod_holds_of.buckets.values()
        holds: list[PodHold] = [hold for bucket in buckets for hold in bucket.values()]
        for hold in holds:
            if hold.uid not in self._attempts and now > (hold.start or 0) + _UNSEEN_SECONDS:
                found = await self._look_up(api, Identity(hold.namespace, hold.pod, hold.uid))
                if not (found and (_takes_room(found) or _may_be_bound(found))):
                    await self._release(hold.instance, hold.request_id)

    async def _look_up(self, api: KubernetesApi, pod: Identity) -> Json | None:
        found = await api.get(self._workload.resource, pod.namespace, pod.name)
        return found if found and pod.uid in {"", found["metadata"]["uid"]} else None

    async def _release(self, instance: str, request_id: str) -> None:
        event = {"type": "hold.released", "instance": instance, "request_id": request_id}
        await self._client.send(event)

    async def _tell(self, api: KubernetesApi, waiting: Waiting, cause: str, text: str) -> None:
        """Write an Event for `kubectl describe`. It is a warning if there is a cause."""
        attempts, now = self._attempts[waiting.identity.uid], self._process.clock.now()
        if cause and cause == attempts.told and now < attempts.told_at + _EVENT_SECONDS:
            return
        attempts.told, attempts.told_at = cause, now
        event = scheduling_event(
            self._workload.resource, waiting.identity, text, now, bound=not cause
        )
        try:
            await api.create(resources.EVENTS, waiting.identity.namespace or "default", event)
        except UnavailableError as error:
            attempts.told_at = now - _EVENT_SECONDS + _MAX_PAUSE  # Try the Event again soon.
            name = qualified(*waiting.identity[:2])
            log.warning("cannot write an Event", object=name, error=str(error))


def _revision(state: State) -> int:
    return state.nodes.revision + state.pools.revision


def _takes_room(pod: Json) -> bool:
    return bool(validated(Pod, pod).value().node)


def _may_be_bound(pod: Json) -> bool:
    return not (pod["spec"].get("nodeName") or pod["metadata"].get("deletionTimestamp"))
