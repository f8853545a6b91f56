"""Asks Nova whether the requests behind some holds are over.

Many requests end without a notification, and notifications may be off. But in every one of those
ways, Nova removes the server or clears its task state.
"""

import asyncio
import re
from collections.abc import Iterable

from moorage.clients.openstack.api import Api, GoneError, server_path
from moorage.clients.openstack.replies import SERVER
from moorage.model.errors import UnavailableError
from moorage.model.events import Ending
from moorage.model.ledger.reservation import Hold
from moorage.model.observation import Finished

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MAX_HOLDS = 64


def is_novas(hold: Hold) -> bool:
    """Anyone else may hold room for a server that Nova has not heard of yet."""
    return hold.from_nova and _UUID.fullmatch(hold.instance) is not None


async def find_finished(api: Api, holds: Iterable[Hold]) -> tuple[list[Finished], set[str]]:
    """Checks the oldest holds. Also returns the hosts on which those servers are or were held."""
    finished: list[Finished] = []
    hosts: set[str] = set()
    turn = asyncio.Semaphore(api.concurrency)

    async def check(hold: Hold) -> None:
        try:
            async with turn:
                server = await api.get_once("compute", server_path(hold.instance), "server", SERVER)
        except GoneError:
            ending = Ending.CANCELLED
        except UnavailableError:
            return  # Its cell may be down. The next poll asks again.
        else:
            if server.task_state or server.status == "BUILD":
                return
            ending = Ending.ERROR if server.status == "ERROR" else Ending.IDLE
            hosts.add(server.host or "")
        finished.append(Finished(hold, ending))
        hosts.add(hold.target_host)

    oldest = sorted(holds, key=lambda hold: hold.start or 0)[:_MAX_HOLDS]
    await asyncio.gather(*map(check, oldest))
    return finished, hosts
