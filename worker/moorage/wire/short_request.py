"""The released name of `moorage.wire.requests.short`."""

from moorage.wire.requests.short import *  # noqa: F403
