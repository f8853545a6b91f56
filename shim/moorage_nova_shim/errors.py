"""The shim's own failures. Their texts are safe to log."""


class SetupError(Exception):
    """nova.conf is wrong; nova-scheduler stops at start instead of misplacing servers."""


class NoDecisionError(Exception):
    """Moorage neither placed nor refused the server."""


class SilenceError(NoDecisionError):
    """The time ran out."""


class LinkError(NoDecisionError):
    """One connection failed; another may do better."""
