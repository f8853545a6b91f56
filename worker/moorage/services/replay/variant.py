"""A variant: the pipelines, settings and fleet that a replay substitutes in its input."""

from dataclasses import asdict, dataclass, replace

from moorage.core.differences import in_scope
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change, Object
from moorage.model.pipeline import PipelineSpec
from moorage.model.policy import Policy
from moorage.model.request import Request
from moorage.model.text import unknown_text
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.exports.hosts import Warn
from moorage.sources.files import ratios_of
from moorage.sources.fleet_file import read_fleet
from moorage.sources.pipeline_files import SHIPPED, read_pipelines


@dataclass(frozen=True)
class Variant:
    scheduler_settings: SchedulerSettings
    pipeline: str = ""  # Overrides the pipeline of every request in its domain.
    land: bool = False
    scope: str = "default"
    name: str = ""
    warn: Warn = lambda _: None  # It is told what the fleet leaves out.


def check_pipeline(state: State, name: str) -> None:
    if name and name not in state.pipelines:
        raise InvalidInputError(unknown_text("pipeline", name, state.pipelines), "--pipeline")


class Overlay:
    """Applies a variant on top of a capture, which has its own fleet, pipelines and settings.

    The fleet file decides which hosts exist and what they are like. The capture decides what runs
    on them and whether they are up, because the file knows nothing about the captured period.
    """

    def __init__(self, variant: Variant, state: State) -> None:
        self._state = state
        scheduler_settings, registry = variant.scheduler_settings, state.registry
        self._pinned = (
            read_pipelines(scheduler_settings.pipelines, registry)
            if scheduler_settings.pipelines
            else {}
        )
        given = asdict(scheduler_settings.policy()).items()
        self._settings = {
            key: value for key, value in given if key in scheduler_settings.model_fields_set
        }
        shipped = read_pipelines(SHIPPED, registry)
        wanted = [shipped[variant.pipeline]] if variant.pipeline in shipped else []
        for spec in (*wanted, *self._pinned.values()):
            self._put(spec)
        path, ratios = scheduler_settings.fleet, ratios_of(scheduler_settings)
        fleet = (
            in_scope(state, read_fleet(path, ratios, variant.warn, is_whole=True)) if path else {}
        )
        self._fleet = [obj for obj, _ in fleet.values()]
        self._hosts = {obj.name: obj for obj in self._fleet if isinstance(obj, Host)}
        self._added: dict[str, float] = {}
        self.left_out: set[str] = set()

    def changed(self, obj: Object) -> Object | None:
        """The variant's version of a captured object, or None if the variant leaves it out."""
        if isinstance(obj, PipelineSpec):
            return self._pinned.get(obj.name, obj)
        if isinstance(obj, Policy):
            return replace(obj, **self._settings)
        if not isinstance(obj, Host) or not self._fleet:
            return obj
        self._added.pop(obj.name, None)
        if obj.name not in self._hosts:
            self.left_out.add(obj.name)
            return None
        return replace(
            self._hosts[obj.name],
            allocation=obj.allocation,
            instances=obj.instances,
            conditions=obj.conditions,
            service=obj.service,
        )

    def keeps(self, obj: Object) -> bool:
        """Whether the object stays although the capture deletes it."""
        return isinstance(obj, PipelineSpec) and obj.name in self._pinned

    def add_hosts(self) -> None:
        """Add the hosts that only the fleet file has, with their VMs and reservations.

        Call this after the starting state is loaded.
        """
        self._added = dict.fromkeys(sorted(self._hosts.keys() - self._state.hosts.keys()), 0.0)
        for obj in self._fleet:
            is_part = isinstance(obj, Provider | Topology) and self._added.keys() & set(obj.hosts)
            if is_part or (isinstance(obj, Host) and obj.name in self._added):
                self._put(obj)
        for obj in self._fleet:
            on_added = isinstance(obj, Vm | Reservation) and self._added.keys() & set(obj.hosts)
            if on_added and self._state.get(obj.kind, obj.name) is None:
                self._put(obj)

    def offer_added(self, request: Request) -> Request:
        """Offer the added hosts as well. Nova could not, because it did not have them."""
        if self._fleet:
            request = request.unvetted()  # Nova vetted other hardware.
        if not (self._added and request.hosts):
            return request
        weights = {**self._added, **request.weights}
        return replace(request, hosts=tuple(weights), weights=weights)

    def _put(self, obj: Object) -> None:
        self._state.apply(Change(self._state.get(obj.kind, obj.name), obj))
