"""A baseline worker on aio-pika. It only consumes, publishes a confirmed reply and acknowledges.

It consumes and acknowledges in batches as a real worker does, and publishes through the library's
ordinary API.
"""

import asyncio
import sys

import aio_pika
import uvloop

_REPLY = b"{}"  # An echo of a long request would slow it down, and so flatter the real worker.


async def main(url: str) -> None:
    connection = await aio_pika.connect(url)
    channel = await connection.channel()
    await channel.set_qos(256)
    exchange = await channel.declare_exchange("moorage.in", "topic", durable=True)
    queue = await channel.declare_queue("bare", durable=True, arguments={"x-queue-type": "quorum"})
    await queue.bind(exchange, "#")
    inbox: asyncio.Queue[aio_pika.abc.AbstractIncomingMessage] = asyncio.Queue()
    await queue.consume(inbox.put)
    print("ready", flush=True)
    while True:
        batch = [await inbox.get()]
        batch += (inbox.get_nowait() for _ in range(min(inbox.qsize(), 127)))
        await asyncio.gather(
            *(
                channel.default_exchange.publish(
                    aio_pika.Message(_REPLY, correlation_id=one.correlation_id, delivery_mode=2),
                    one.reply_to,
                    mandatory=False,
                )
                for one in batch
            )
        )
        await batch[-1].ack(multiple=True)


uvloop.run(main(sys.argv[1]))
