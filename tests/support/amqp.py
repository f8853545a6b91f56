"""A plain AMQP client that shares no code with the product."""

import json
import uuid
from contextlib import suppress

import pika

from tests.servers.polling import until


class PlainClient:
    """Collects the replies to what it sends, and everything on the results exchange."""

    def __init__(self, url):
        parameters = pika.URLParameters(url)
        parameters.heartbeat = 0
        self.connection = pika.BlockingConnection(parameters)
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()
        self.replies = {}
        self.results = []
        self.channel.exchange_declare("moorage.results", "topic", durable=True)
        self.reply_queue = self._listen(self._on_reply)
        self.channel.queue_bind(self._listen(self._on_result), "moorage.results", "#")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(pika.exceptions.AMQPError):  # The test may have killed the broker.
            self.connection.close()

    def publish(self, body, key="request.default", **properties):
        """Returns the correlation id."""
        properties = {
            "reply_to": self.reply_queue,
            "correlation_id": uuid.uuid4().hex,
            "delivery_mode": 2,
            **properties,
        }
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.channel.basic_publish(
            "moorage.in", key, data, pika.BasicProperties(**properties), mandatory=True
        )
        return properties["correlation_id"]

    def wait(self, condition, what="a message"):
        def check():
            self.connection.process_data_events(0.01)
            return condition()

        return condition() or until(check, what)

    def answer(self, correlation_id):
        return self.wait(lambda: self.replies.get(correlation_id), "a reply")

    def call(self, body, key="request.default", **properties):
        return self.answer(self.publish(body, key, **properties))

    def event(self, body, **properties):
        return self.call(body, "event.default", **properties)

    def published(self, prefix=""):
        return [result for topic, result in self.results if topic.startswith(prefix)]

    def drain(self, queue):
        """Take every message of a queue, as (properties, body)."""
        found = []
        while (message := self.channel.basic_get(queue, auto_ack=True))[0]:
            found.append(message[1:])
        return found

    def _listen(self, callback):
        queue = self.channel.queue_declare("", exclusive=True).method.queue
        self.channel.basic_consume(queue, callback, auto_ack=True)
        return queue

    def _on_reply(self, _channel, _method, properties, body):
        self.replies[properties.correlation_id] = json.loads(body)

    def _on_result(self, _channel, method, _properties, body):
        self.results.append((method.routing_key, json.loads(body)))
