"""The base classes of filters, weighers and detectors. Plugins get them from `moorage.plugins`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, ClassVar

from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.indexed_state import IndexedState
from moorage.engine.wording import WORDING, Wording, worded
from moorage.model.decision import Check
from moorage.model.demand.demand import Topic
from moorage.model.descheduling import Detection
from moorage.model.domain import NOVA
from moorage.model.errors import StepError
from moorage.model.pipeline import ParamValue
from moorage.model.reason import Reason
from moorage.model.text import count_text

Defaults = Mapping[str, ParamValue]


class RefusalOrder(IntEnum):
    """A refusal goes through the filters in this order, and blames the one that leaves no host."""

    WHERE = 0  # The request's own choice of hosts.
    WHAT = 1  # What a host must be or have.
    ROOM = 2


# The released names, which plugins may import from here.
Blame, Run, World = RefusalOrder, SchedulingContext, IndexedState
NOT_IN_INVENTORY = WORDING["not_in_inventory"]


class Step:
    name: ClassVar[str]
    domains: ClassVar[tuple[str, ...]] = (NOVA.name,)  # The domains whose pipelines may name it.
    # The parameters that the step takes. A default's type is the parameter's type.
    defaults: ClassVar[Defaults] = {}
    # Its subject in a word or two, for sentences and pages. The default is its name.
    topic: ClassVar[str] = ""

    def __init__(self, params: Mapping[str, Any]) -> None:
        """Raise InvalidInputError(message, key) to refuse a parameter's value."""
        self.params = params


class Filter(Step, ABC):
    # The guarantee that this filter checks, if any. A decision lists the others as `exempt`.
    keeps: Check | None = None
    refusal_order: ClassVar[RefusalOrder] = RefusalOrder.WHAT
    blame: ClassVar[RefusalOrder] = RefusalOrder.WHAT  # The released name of `refusal_order`.
    # Set this if the filter reads only the hosts' names and tags and these attributes of the
    # request. Its result is then cached.
    reads: ClassVar[tuple[str, ...]]
    wording: ClassVar[Wording] = {}  # A plugin's words for its own reasons.

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.refusal_order = cls.blame = vars(cls).get("blame", cls.refusal_order)

    @abstractmethod
    def keep(self, run: SchedulingContext) -> Mask | None:
        """Which candidates stay. None when the filter does not apply to the request."""

    def reasons(self, run: SchedulingContext, host: str) -> Sequence[Reason]:
        """Why this filter removes the host. It is only asked about hosts that it removed."""
        return [Reason("removed", filter=self.name)]

    def verdict(self, run: SchedulingContext, host: str) -> str:
        """The reasons as a clause: "it is in zone az-b, not az-a"."""
        return worded(self.reasons(run, host), self.wording)

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        """Why there is no host, when this filter removed the last ones."""
        hosts = run.candidates.names_of(removed)
        verdict = self.verdict(run, hosts[0])
        if len(hosts) == 1:
            return f"{self.headline(run)} The only candidate is {hosts[0]}: {verdict}."
        left = count_text(len(hosts), "candidate")
        return f"{self.headline(run)} Of {left}, take {hosts[0]}: {verdict}."

    def headline(self, run: SchedulingContext) -> str:
        """The first sentence of a refusal."""
        return f"No {run.request.words.place} passes {self.name}."


class NovaAwareFilter(Filter, ABC):
    """A filter that treats a vetted request differently. Any other is the operator's own rule."""

    covers: ClassVar[frozenset[Topic]] = frozenset()  # A decision warns of the other topics.

    def vetted_by_nova(self, run: SchedulingContext) -> Mask | None:
        """For a vetted request: the hosts that stay whatever `keep` says, as Nova checked this."""
        return None

    def doubted(self, run: SchedulingContext, removed: Mask, *, failing: bool) -> Sequence[str]:
        """The hosts to read again before it refuses `removed` to a vetted request, likeliest first.

        The request waits for that. So unless it is `failing`, name only figures that look old.
        """
        return ()


class NovaCheckedFilter(NovaAwareFilter, ABC):
    """A filter for something that Nova checks itself, if its operator wants it checked."""

    defaults: ClassVar[Defaults] = {"overruleNova": False}

    def vetted_by_nova(self, run: SchedulingContext) -> Mask | None:
        return None if self.params.get("overruleNova") else run.offered


class Weigher(Step, ABC):
    @abstractmethod
    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        """One activation per survivor. None when the weigher is inactive for the request."""

    def contrast(
        self, run: SchedulingContext, survivors: Positions, better: int, worse: int
    ) -> str:
        """A sentence on why it favours one survivor (an index into `survivors`) over another."""
        return ""

    def remark(self, run: SchedulingContext, survivors: Positions, activations: Vector) -> str:
        """A sentence that the explanation should have whoever wins."""
        return ""


class LinearWeigher(Weigher, ABC):
    """Its activations count as they are, and not through tanh."""

    def multipliers(
        self, run: SchedulingContext, survivors: Positions, own: float
    ) -> Vector | float:
        """For each survivor, given the step's own multiplier."""
        return own


class Detector(Step, ABC):
    @abstractmethod
    def detect(self, world: IndexedState, now: float) -> Iterable[Detection]:
        """The VMs that should leave their hosts."""


def error_text(error: Exception) -> str:
    return str(error) if isinstance(error, StepError) else f"{type(error).__name__}: {error}"
