"""The released name of `moorage.wire.requests.cluster`."""

from moorage.wire.requests.cluster import *  # noqa: F403
