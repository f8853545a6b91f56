"""The released name of `moorage.wire.requests.other_domains`."""

from moorage.wire.requests.other_domains import *  # noqa: F403
