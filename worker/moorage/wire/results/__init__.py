"""The formats of results. The classes in `models` are public under this name."""

from moorage.wire.results.models import *  # noqa: F403
