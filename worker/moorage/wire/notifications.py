"""The released name of `moorage.wire.events.nova_notifications`."""

from moorage.wire.events.nova_notifications import *  # noqa: F403
