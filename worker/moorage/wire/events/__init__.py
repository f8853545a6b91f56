"""The formats of events. The models in `lifecycle` are public under this name."""

from moorage.wire.events.lifecycle import *  # noqa: F403
