"""How much CPU the hosts and their VMs really use."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from moorage.core.moves.occupants import Occupant
from moorage.core.moves.problem import Amounts, Item, Problem
from moorage.engine.arrays import Vector
from moorage.engine.knowledge import Record, table
from moorage.model.errors import InvalidInputError, StepError
from moorage.model.inventory.provider import CPU_CLASSES

KNOWLEDGE = "kvm-libvirt-domain-cpu-usage"
_STEPS_PER_CORE = 4  # Rounding makes many VMs alike, which keeps the program small.


def measured_load(
    problem: Problem, occupants: Mapping[int, list[Occupant]]
) -> tuple[Vector, Vector, Callable[[Item], Amounts]]:
    """The hosts' busy cores and physical CPUs, and a VM's busy cores.

    A VM's figure counts on the host that has it now, wherever it was measured.
    """
    try:
        cores = table(problem.state, problem.now, KNOWLEDGE, __name__, _cores)
    except StepError as error:
        raise InvalidInputError(f"there is no telemetry to go by: {error}") from None
    load = [
        [sum(cores.get(one.request.instance, 0) for one in occupants[host])]
        for host in range(len(problem.hosts))
    ]
    capacity = [[_physical_cpus(problem, name)] for name in problem.hosts]
    return (
        np.array(load, dtype=np.float64),
        np.array(capacity, dtype=np.float64),
        lambda item: (cores.get(item.request.instance, 0),),
    )


def _cores(records: Iterator[Record]) -> dict[str, float]:
    return {
        one.text("InstanceUUID"): math.ceil(one.number("AvgCores") * _STEPS_PER_CORE)
        / _STEPS_PER_CORE
        for one in records
    }


def _physical_cpus(problem: Problem, name: str) -> float:
    """Without a provider the overcommit is unknown, and the capacity has to do."""
    if root := problem.state.root_of(name):
        return sum(one.total for key, one in root.inventories.items() if key in CPU_CLASSES)
    return float(problem.state.hosts[name].capacity.cpu or 0)
