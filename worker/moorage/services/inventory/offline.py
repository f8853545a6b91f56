"""Builds a state from files alone, for commands that need no server."""

from moorage.core.sync import load
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.exports.hosts import Warn
from moorage.sources.files import CONFIGURATION, FLEET, ratios_of, read_configuration
from moorage.sources.fleet_file import read_fleet
from moorage.sources.pipeline_files import load_registry


def offline_state(scheduler_settings: SchedulerSettings, scope: str, warn: Warn) -> State:
    """Load the fleet exactly as written, without confirming or expiring any hold in it."""
    if scheduler_settings.fleet is None:
        raise InvalidInputError("this command needs a fleet; give --fleet")
    state = State(scope, load_registry())
    load(state, CONFIGURATION, read_configuration(scheduler_settings, state.registry))
    ratios = ratios_of(scheduler_settings)
    load(state, FLEET, read_fleet(scheduler_settings.fleet, ratios, warn, is_whole=True))
    return state
