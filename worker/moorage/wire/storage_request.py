"""The released name of `moorage.wire.requests.storage`."""

from moorage.wire.requests.storage import *  # noqa: F403
