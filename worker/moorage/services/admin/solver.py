"""HiGHS, with a limit on the CPU time of the thread that plans."""

import math
import time
from itertools import accumulate

import highspy
import numpy as np

from moorage.core.moves.program import Program, Solution

_FEASIBLE = 2
_BRIEF_SECONDS = 3
_GRACE_SECONDS = 1


class Highs:
    """The time starts with the first program. A busy machine gets as good a plan, only later."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = math.inf
        self._born = time.monotonic(), time.thread_time()

    @property
    def is_out_of_time(self) -> bool:
        return time.thread_time() >= self._end

    def solve(self, program: Program, nodes: int, gap: float, *, brief: bool) -> Solution:
        self._end = min(self._end, time.thread_time() + self._seconds)
        end = min(self._end, time.thread_time() + _BRIEF_SECONDS) if brief else self._end
        if not program.cost:
            return Solution([], 0, optimal=True)  # HiGHS reports no solution for an empty program.
        highs = highspy.Highs()  # type: ignore[no-untyped-call]
        options = {
            "output_flag": False,
            "threads": 1,
            "mip_max_nodes": min(nodes, 10**9),
            "mip_abs_gap": gap + 1e-6,
            "mip_rel_gap": 0.0,
            # Some phases do not ask whether to stop. This ends those, by the wall clock.
            "time_limit": self._in_wall_time(end - time.thread_time()) + _GRACE_SECONDS,
        }
        for name, value in options.items():
            highs.setOptionValue(name, value)
        highs.passModel(_model(program))
        if start := program.start:
            columns, values = np.array(list(start), np.int32), np.array(list(start.values()), float)
            highs.setSolution(len(start), columns, values)
        highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(time.thread_time() > end))
        highs.run()
        info = highs.getInfo()
        if info.primal_solution_status != _FEASIBLE:
            return Solution(None, -math.inf, optimal=False)
        optimal = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        least = info.objective_function_value - gap if optimal else info.mip_dual_bound
        return Solution(list(map(round, highs.getSolution().col_value)), least, optimal)

    def _in_wall_time(self, cpu_seconds: float) -> float:
        """At the share of a core that this thread has had so far."""
        wall, cpu = time.monotonic() - self._born[0], time.thread_time() - self._born[1]
        return max(cpu_seconds, 0) * (wall + _GRACE_SECONDS) / (cpu + _GRACE_SECONDS)


def _model(program: Program) -> highspy.HighsLp:
    model, rows = highspy.HighsLp(), program.rows
    model.num_col_, model.num_row_ = len(program.cost), len(rows)
    model.col_cost_, model.col_lower_, model.col_upper_ = program.cost, program.lower, program.upper
    model.integrality_ = [highspy.HighsVarType.kInteger] * len(program.cost)
    model.row_lower_, model.row_upper_ = [row[1] for row in rows], [row[2] for row in rows]
    matrix = model.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_ = [0, *accumulate(len(terms) for terms, _, _ in rows)]
    matrix.index_ = [variable for terms, _, _ in rows for variable, _ in terms]
    matrix.value_ = [float(value) for terms, _, _ in rows for _, value in terms]
    return model
