"""RabbitMQ, and an in-process bus behind the same interface."""
