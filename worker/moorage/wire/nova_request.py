"""The released name of `moorage.wire.requests.nova`."""

from moorage.wire.requests.nova import *  # noqa: F403
