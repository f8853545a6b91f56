"""Where a vetted request's outcome rests on figures that Nova's word puts in doubt."""

from moorage.engine.context import SchedulingContext
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.step import NovaAwareFilter

_MAX_HOSTS = 32  # The request waits while these are read.


def disputes_about(run: SchedulingContext, host: str) -> tuple[str, ...]:
    """A warning, if the inventory alone would have ruled the host out."""
    objections = run.objections(host)
    text = f"{host} is taken on Nova's word, which is newer. By our inventory, {objections}."
    return (text,) if objections else ()


def doubted_hosts(evaluation: Evaluation, *, failing: bool) -> tuple[str, ...]:
    """The hosts to read again before an offered host is refused. `failing`: too few are left."""
    run, hosts = evaluation.run, dict[str, None]()
    for step, keeps, _ in evaluation.filtered:
        if keeps is None or not isinstance(step, NovaAwareFilter):
            continue
        if (removed := run.offered & ~keeps).any():
            hosts.update(dict.fromkeys(step.doubted(run, removed, failing=failing)))
    return tuple(hosts)[:_MAX_HOSTS]
