"""Place a VM, report that it landed, and delete it.

python examples/producer.py [URL]    # amqp://..., or by default the API of `moorage up`
"""

import asyncio
import sys
import uuid

from moorage.client import connect


async def main(url: str) -> None:
    instance = f"vm-{uuid.uuid4().hex[:8]}"
    async with connect(url) as client:
        decision = await client.place(
            {"instance": instance, "flavor": {"vcpus": 2, "memory_mb": 4096}},
            message_id=f"boot-{instance}",  # Sent again under this id, it gets the same answer.
        )
        print(decision.outcome, decision.explanation)
        if decision.host is None:
            sys.exit(1)
        for event in (
            {"type": "vm.landed", "instance": instance, "host": decision.host},
            {"type": "vm.deleted", "instance": instance},
        ):
            receipt = await client.send(event)
            print(receipt.outcome, receipt.explanation)


asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8080"))
