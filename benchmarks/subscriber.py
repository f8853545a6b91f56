"""A user's program that reads every decision from the results exchange."""

import json
import sys

import pika

channel = pika.BlockingConnection(pika.URLParameters(sys.argv[1])).channel()
queue = channel.queue_declare("", exclusive=True).method.queue
channel.queue_bind(queue, "moorage.results", "decision.#")
for _, _, body in channel.consume(queue, auto_ack=True):
    json.loads(body)
