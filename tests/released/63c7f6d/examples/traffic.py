"""Boot and delete sample VMs until stopped, and then delete those that are left.

python examples/traffic.py [URL]    # By default MOORAGE_BROKER_URL, or the API of `moorage up`
"""

import asyncio
import os
import random
import signal
import sys
import uuid
from contextlib import suppress

from moorage.client import Client, connect
from moorage.model.errors import UnavailableError

MOST_VMS = 30
BOOT_SECONDS = 2
PROJECTS = ("shop", "research", "ledger")
# vCPUs, GiB, and how common. No sample host has room for the last, so refusals show up too.
SIZES = ((2, 4, 8), (4, 16, 8), (8, 32, 3), (16, 64, 1), (256, 4096, 1))


def sample_request() -> dict[str, object]:
    vcpus, gib, _ = random.choices(SIZES, [weight for *_, weight in SIZES])[0]
    return {
        "instance": f"sample-{uuid.uuid4().hex[:8]}",
        "project": random.choice(PROJECTS),
        "flavor": {"name": f"g.c{vcpus}.m{gib}", "vcpus": vcpus, "memory_mb": gib * 1024},
    }


async def delete_oldest(client: Client, instances: list[object]) -> None:
    await client.send({"type": "vm.deleted", "instance": instances[0]})
    del instances[0]


async def boot(client: Client, instances: list[object]) -> None:
    while len(instances) >= MOST_VMS:
        await delete_oldest(client, instances)
    request = sample_request()
    instances.append(request["instance"])
    decision = await client.place(request)
    print(decision.outcome, decision.explanation, flush=True)
    await asyncio.sleep(BOOT_SECONDS)
    if decision.host:
        landed = {"type": "vm.landed", "instance": request["instance"], "host": decision.host}
        await client.send(landed)


async def keep_booting(client: Client, instances: list[object]) -> None:
    while True:
        try:
            await boot(client, instances)
        except UnavailableError as error:
            print(error, file=sys.stderr)
            await asyncio.sleep(BOOT_SECONDS)


async def main(url: str) -> None:
    instances: list[object] = []
    async with connect(url) as client:
        booting = asyncio.create_task(keep_booting(client, instances))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, booting.cancel)
        with suppress(asyncio.CancelledError):
            await booting
        with suppress(TimeoutError, UnavailableError):
            async with asyncio.timeout(5):
                while instances:
                    await delete_oldest(client, instances)


default = os.environ.get("MOORAGE_BROKER_URL", "http://127.0.0.1:8080")
asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else default))
