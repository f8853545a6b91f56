"""The shim's own failures. Their texts are safe to log."""


class SetupError(Exception):
    """nova.conf is wrong. This stops nova-scheduler at start-up, before it misplaces servers."""


class NoDecisionError(Exception):
    """Moorage neither placed nor refused the server."""


class SilenceError(NoDecisionError):
    """No answer came before the deadline."""


class LinkError(NoDecisionError):
    """One connection failed. Another may work."""
