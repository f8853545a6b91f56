"""The released name of `moorage.wire.requests.common`."""

from moorage.wire.requests.common import *  # noqa: F403
