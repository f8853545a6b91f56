"""What a replay changes about its input: the pipelines, the settings and the fleet."""

from dataclasses import asdict, dataclass, replace

from moorage.core.sync import in_scope
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host import Host
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change, Object
from moorage.model.pipeline import PipelineSpec
from moorage.model.policy import Policy
from moorage.model.request import Request
from moorage.model.text import unknown_text
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.fleet_file import read_fleet
from moorage.sources.pipeline_files import SHIPPED, read_pipelines


@dataclass(frozen=True)
class Variant:
    scheduler_settings: SchedulerSettings
    pipeline: str = ""  # For every request of its domain, whatever that names.
    land: bool = False
    scope: str = "default"
    name: str = ""


def check_pipeline(state: State, name: str) -> None:
    if name and name not in state.pipelines:
        raise InvalidInputError(unknown_text("pipeline", name, state.pipelines), "--pipeline")


class Overlay:
    """A variant laid over a capture, which brings its own fleet, pipelines and settings.

    A fleet file says which hosts there are and what they are like. What runs on them, and
    whether they are up, is the capture's to say: the file knows nothing of that day.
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
        fleet = (
            in_scope(state, read_fleet(scheduler_settings.fleet))
            if scheduler_settings.fleet
            else {}
        )
        self._fleet = [obj for obj, _ in fleet.values()]
        self._hosts = {obj.name: obj for obj in self._fleet if isinstance(obj, Host)}
        self._added: dict[str, float] = {}
        self.left_out: set[str] = set()

    def changed(self, obj: Object) -> Object | None:
        """The variant's version of a captured object. None if it has no such object."""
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
        """Once the starting state is in: the file's other hosts, with what lies on them."""
        self._added = dict.fromkeys(sorted(self._hosts.keys() - self._state.hosts.keys()), 0.0)
        for obj in self._fleet:
            if isinstance(obj, Host) and obj.name in self._added:
                self._put(obj)
        for obj in self._fleet:
            on_added = isinstance(obj, Vm | Reservation) and self._added.keys() & set(obj.hosts)
            if on_added and self._state.get(obj.kind, obj.name) is None:
                self._put(obj)

    def offer_added(self, request: Request) -> Request:
        """Nova could not offer the hosts that it did not have."""
        if not (self._added and request.hosts):
            return request
        weights = {**self._added, **request.weights}
        return replace(request, hosts=tuple(weights), weights=weights)

    def _put(self, obj: Object) -> None:
        self._state.apply(Change(self._state.get(obj.kind, obj.name), obj))
