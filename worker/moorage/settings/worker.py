"""Settings for a worker's lock, batches and housekeeping."""

from pydantic import Field

from moorage.settings.base import Seconds, Settings
from moorage.settings.connection import BrokerUrl


class WorkerSettings(Settings):
    lease_seconds: Seconds = Field(
        1.25, ge=0.5, description="How long a silent leader keeps the lock."
    )
    heartbeat_seconds: int = Field(
        5,
        ge=1,
        le=600,
        description="The broker heartbeat. Failover does not wait for it. Below 5, RabbitMQ "
        "gives false alarms.",
    )
    batch_size: int = Field(
        128,
        ge=1,
        le=4096,
        description="The most messages in one commit. A batch never waits to fill.",
    )
    queue_length: int = Field(
        100_000, ge=1, description="The bound of each input queue, set when it is first declared."
    )
    resync_seconds: Seconds = Field(
        60, description="How often the ledger is compared with the inventory."
    )
    checkpoint_entries: int = Field(
        20_000, ge=1, description="Journal entries between checkpoints; more for large fleets."
    )
    retention_days: float = Field(
        7, ge=1, le=36_500, description="How long journal entries and message ids are kept."
    )
    notifications_url: BrokerUrl | None = Field(
        None,
        description="Nova's RabbitMQ, to read its notifications. For cells with brokers of their "
        "own, one URL for each, separated by spaces.",
    )
    notifications_exchange: str = Field("nova", description="Nova's exchange.")
    notifications_topic: str = Field("versioned_notifications", description="Nova's topic.")
