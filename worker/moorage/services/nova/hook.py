"""Answers the external scheduler hooks of Nova, Cinder and Manila.

The callers treat an empty list as a refusal, and fail the user's request. On any error they keep
their own order of hosts.
"""

import asyncio
import time
from collections.abc import Sequence

import orjson

from moorage.client.client import Client
from moorage.model.decision import Outcome
from moorage.model.domain import NOVA, Domain
from moorage.model.errors import InvalidInputError, MoorageError, UnavailableError
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.settings.nova import HookMode, HookSettings
from moorage.wire.fields import Json, parse_message
from moorage.wire.requests.hook import (
    HookCall,
    for_the_queue,
    read_hook_call,
    read_plain_boot,
    read_storage_call,
)

MAX_SHADOWS = 256
# The worker gets this share of the time. The rest is for the commit and the reply, so that the
# caller still hears of any hold that is taken.
_SHARE_FOR_DECIDING = 0.9


class HookService:
    def __init__(self, process: Process, client: Client, settings: HookSettings) -> None:
        self._process = process
        self._client = client
        self._settings = settings
        self._shadows: set[asyncio.Task[None]] = set()
        self._calls = process.metrics.counter(
            "hook_calls", "Calls of the hooks, by what came of them.", "mode", "outcome"
        )
        self._seconds = process.metrics.histogram(
            "hook_seconds", "How long a caller waited in enforce."
        )

    async def hosts_for(
        self, data: bytes, asked: HookMode = "enforce", domain: Domain = NOVA
    ) -> Sequence[str]:
        """Rank the offered hosts, in the more cautious of the requested and configured modes."""
        modes = {asked, self._settings.hook_mode}
        mode = next(one for one in ("off", "shadow", "enforce") if one in modes)
        try:
            call = self._read(data, domain)
        except InvalidInputError:
            self._calls.labels(mode, Outcome.REJECTED).inc()
            raise
        if mode == "off":
            self._calls.labels(mode, Outcome.PASSED).inc()
            return call.offered
        if call.ignored_intent:
            log.warning("intent hint ignored", instance=call.instance, hint=call.ignored_intent)
        if domain == NOVA and self._settings.hook_vetted:
            call = call.with_option("vetted")
        if mode == "shadow" or call.asks_for_shadow:
            self._start_shadow(call)
            return call.offered
        try:
            with self._seconds.time():
                return _hosts_of(await self._decide("enforce", call), call, domain)
        except MoorageError as error:
            event = f"{domain.caller} keeps its own order"
            log.error(event, instance=call.instance, error=str(error))
            raise

    def _read(self, data: bytes, domain: Domain) -> HookCall:
        if domain != NOVA:
            return read_storage_call(parse_message(data), domain.name)
        hosts_running = self._process.replica.state.hosts_running
        return read_plain_boot(data) or read_hook_call(parse_message(data), hosts_running)

    def _start_shadow(self, call: HookCall) -> None:
        if len(self._shadows) >= MAX_SHADOWS:
            self._calls.labels("shadow", "dropped").inc()
            log.warning("shadow request lost", instance=call.instance, error="too many are waiting")
            return
        task = asyncio.create_task(self._shadow(call))
        self._shadows.add(task)
        task.add_done_callback(self._shadows.discard)

    async def _shadow(self, call: HookCall) -> None:
        try:
            await self._decide("shadow", call.with_option("shadow"))
        except MoorageError as error:
            log.warning("shadow request lost", instance=call.instance, error=str(error))

    async def _decide(self, mode: str, call: HookCall) -> Json:
        expires_at = time.monotonic() + self._settings.hook_timeout
        try:
            now = await self._database_time()
            left = max(expires_at - time.monotonic(), 0.001)
            deadline = now + left * _SHARE_FOR_DECIDING
            answer = await self._client.call(
                "request", for_the_queue(call), deadline=deadline, seconds=left
            )
        except MoorageError:
            self._calls.labels(mode, "no_answer").inc()
            raise
        decision: Json = orjson.loads(answer)
        self._calls.labels(mode, decision["outcome"]).inc()
        return decision

    async def _database_time(self) -> float:
        """The database's time. The worker checks deadlines against it, and ours may be off."""
        clock = self._process.clock
        try:
            async with asyncio.timeout(self._settings.hook_timeout / 2):
                await clock.known.wait()
        except TimeoutError:
            raise UnavailableError("this process has not reached the database yet") from None
        return clock.now()


def _hosts_of(decision: Json, call: HookCall, domain: Domain) -> list[str]:
    outcome, explanation = decision["outcome"], decision["explanation"]
    if outcome == Outcome.NO_HOST:
        event = f"no host for {domain.caller}"
        log.warning(event, instance=call.instance, explanation=explanation)
        return []
    if outcome == Outcome.REJECTED:
        raise InvalidInputError(explanation)
    if outcome not in {Outcome.PLACED, Outcome.PASSED}:
        raise UnavailableError(explanation)
    # Return only offered hosts. Any other name would put the server into ERROR.
    if hosts := list(filter(set(call.offered).__contains__, decision["hosts"])):
        return hosts
    raise UnavailableError(f"decision {decision['id']} names none of the offered hosts")
