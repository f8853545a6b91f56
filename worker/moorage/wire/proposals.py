"""The released name of `moorage.wire.events.proposals`."""

from moorage.wire.events.proposals import *  # noqa: F403
