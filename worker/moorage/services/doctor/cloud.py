"""Reads OpenStack as a worker would, and compares it with what Moorage has."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from moorage.model.errors import UnavailableError
from moorage.model.inventory.host import Host
from moorage.model.observation import Observation
from moorage.model.resources import MIB
from moorage.model.text import count_text, duration_text, list_text
from moorage.services.doctor.finding import Finding, Level
from moorage.services.doctor.traffic import CLOCK_ADVICE, MAX_CLOCK_SECONDS
from moorage.sources.openstack.source import OpenStackSource
from moorage.wire.fields import Json

_ROLE = "Give Moorage an account with the role admin, in clouds.yaml or the OS_ variables."
_LOOKS = 4  # Figures may differ for a poll, so we look again before we complain.
_MAX_REREAD = 200
_FIGURES = ("vcpus", "memory_mb", "used_vcpus", "used_memory_mb")


async def check_cloud(
    source: OpenStackSource, ask_moorage: Callable[[], Awaitable[Json]] | None
) -> AsyncIterator[Finding]:
    try:
        observation = await source.poll(time.time())
    except UnavailableError as error:
        yield Finding("credentials", Level.PROBLEM, f"Moorage {error}.", f"Check the URL. {_ROLE}")
        return
    if observation.trouble:
        advice = f"See that every cell is up. {_ROLE}"
        yield Finding("credentials", Level.PROBLEM, f"Moorage {observation.trouble}.", advice)
    else:
        yield Finding("credentials", Level.OK, "Every list of Nova and Placement can be read.")
    if ask_moorage is None:
        return
    nova_now, evidence = await source.nova_time(), await ask_moorage()
    yield _clocks(nova_now - evidence["now"])
    yield _names(_hosts(observation), evidence)
    differences = _differences(_hosts(observation), evidence)
    for _ in range(_LOOKS - 1):
        if not differences or len(differences) > _MAX_REREAD:
            break
        await asyncio.sleep(source.interval / 2)
        await source.reread(differences, time.time())
        again = _differences(_hosts(observation), await ask_moorage())
        differences = {host: again[host] for host in differences if host in again}
    for text in differences.values():
        advice = (
            "Correct the host in Moorage's inventory, or read that from OpenStack. If Placement "
            "is wrong, run `nova-manage placement audit`."
        )
        yield Finding("usage", Level.PROBLEM, text, advice)
    if shared := len(_hosts(observation).keys() & {row["host"] for row in evidence["hosts"]}):
        agreeing = f"{shared - len(differences):,} of {count_text(shared, 'host')}"
        yield Finding("usage", Level.OK, f"Capacity and usage equal Placement's on {agreeing}.")


def _hosts(observation: Observation) -> dict[str, Host]:
    return {obj.name: obj for obj, _ in observation.objects.values() if isinstance(obj, Host)}


def _clocks(ahead: float) -> Finding:
    if abs(ahead) <= MAX_CLOCK_SECONDS:
        return Finding("clocks", Level.OK, "nova-api and Moorage's database agree on the time.")
    side = "ahead of" if ahead > 0 else "behind"
    text = f"nova-api's clock is {duration_text(abs(ahead))} {side} that of Moorage's database."
    return Finding("clocks", Level.PROBLEM, text, CLOCK_ADVICE)


def _names(theirs: Mapping[str, Host], evidence: Json) -> Finding:
    ours = {row["host"] for row in evidence["hosts"]}
    strangers = ours - theirs.keys()
    missing = set() if evidence["host_selector"] else theirs.keys() - ours  # Other scopes' hosts.
    if not strangers and not missing:
        return Finding("host names", Level.OK, f"All {len(ours):,} match Nova's compute services.")
    by_stem = {_stem(name): name for name in theirs}
    renames = [f"{one} to {by_stem[_stem(one)]}" for one in strangers if _stem(one) in by_stem]
    texts = [f"The inventory lacks {list_text(missing, 5)}."] * bool(missing)
    texts += [f"Nova has no KVM host {list_text(strangers, 5)}."] * bool(strangers)
    advice = "Name each host as `openstack compute service list` does."
    if renames:
        advice += f" Rename {list_text(renames, 3)}."
    return Finding("host names", Level.PROBLEM, " ".join(texts), advice)


def _stem(name: str) -> str:
    return name.lower().partition(".")[0]


def _differences(theirs: Mapping[str, Host], evidence: Json) -> dict[str, str]:
    """A sentence for each host whose figures differ."""
    found = {}
    for row in evidence["hosts"]:
        if host := theirs.get(row["host"]):
            (cpu, memory), used = host.capacity, host.allocation
            real = [float(x) for x in (cpu or 0, (memory or 0) / MIB, used.cpu, used.memory / MIB)]
            ours = [row[figure] or 0 for figure in _FIGURES]
            if ours != real:
                found[host.name] = (
                    f"{host.name}: Moorage has {_text(ours)}; Placement {_text(real)}."
                )
    return found


def _text(figures: list[float]) -> str:
    cpu, memory, used_cpu, used_memory = figures
    return f"{used_cpu:,.0f} of {cpu:,.0f} vCPUs and {used_memory:,.0f} of {memory:,.0f} MiB in use"
