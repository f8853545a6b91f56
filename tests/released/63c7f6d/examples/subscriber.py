"""Print every decision as it is made.

python examples/subscriber.py [URL]    # amqp://..., or by default the API of `moorage up`
"""

import asyncio
import contextlib
import sys

from moorage.client import Decision, connect


async def main(url: str) -> None:
    async with connect(url) as client:
        async for result in client.results(["decision.#"]):
            if isinstance(result, Decision):
                print(result.seq, result.request.instance, result.outcome, result.host, flush=True)


with contextlib.suppress(KeyboardInterrupt):
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8080"))
