"""How fast the visualiser answers: python -m benchmarks.explanations [fleet] [why] [search].

Each figure is taken from outside a real `moorage up`. CPU time is that process's alone.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import orjson

from benchmarks.rig import cpu_seconds, settle
from moorage.settings.worker import WorkerSettings
from moorage.store.decisions import Decisions
from moorage.wire.journal.records import Record
from tests.servers import shared_database
from tests.services.explain.ledger import Ledger
from tests.support import build
from tests.support.core import Core
from tests.support.processes import Daemon
from tests.web.browser import chromium

VMS_A_HOST = 20
PROJECTS = 200
WEEK = 7 * 86_400


def host_name(number: int) -> str:
    return f"node{number:05}"


def host(number: int, extra_gib: int = 0) -> dict:
    return build.host(
        host_name(number),
        256,
        1024 * (1 + number % 3),
        zone=f"az-{'abc'[number % 7 % 3]}",
        labels={"rack": f"rack{number // 20}"},
        used=(4 * VMS_A_HOST, 16 * VMS_A_HOST + number % 200 + extra_gib),
        listed=[f"vm-{number}-{index}" for index in range(VMS_A_HOST)],
        traits=[f"HW_CPU_X86_FEATURE_{index}" for index in range(30)],
    )


def cloud(hosts: int, *, vm_records: bool = False) -> Core:
    objects = [build.flavor("small", 4, 16), *map(host, range(hosts))]
    for number in range(hosts):
        objects.append(build.slot(f"slot-{number}", host_name(number), 16, 64))
        objects += (
            build.obj(
                "VirtualMachine",
                f"vm-{number}-{index}",
                {"host": host_name(number), "flavor": "small", "resources": build.resources(4, 16)},
            )
            for index in range(VMS_A_HOST * vm_records)
        )
    core = Core(*objects)
    core.now = time.time() - 3_600
    return core


def measure(name: str, server: Daemon, work: Callable[[], object], times: int) -> None:
    walls, cpu = [], cpu_seconds(server)
    for _ in range(times):
        started = time.perf_counter()
        work()
        walls.append(1_000 * (time.perf_counter() - started))
    cpu = 1_000 * (cpu_seconds(server) - cpu) / times
    figures = f"median {statistics.median(walls):6.0f} ms, worst {max(walls):6.0f} ms"
    print(f"  {name:<44} {figures}, server CPU {cpu:5.0f} ms", flush=True)


@contextmanager
def serving(folder: Path, url: str) -> Iterator[tuple[Daemon, Callable[..., dict]]]:
    with (
        Daemon(folder, "up", database_url=url, retention_days=30) as server,
        httpx.Client(base_url=f"{server.ready().url}/api/v1/", timeout=120) as http,
    ):
        settle(server, seconds=3)  # The first resync, indexing and a checkpoint.
        yield server, lambda path, **query: http.get(path, params=query).raise_for_status().json()


def fleet_page(folder: Path, url: str, given: argparse.Namespace) -> None:
    async def write() -> None:
        async with Ledger(url, cloud(given.fleet_hosts, vm_records=True)):
            pass

    asyncio.run(write())
    print(f"Pages in Chromium, {given.fleet_hosts:,} hosts with {VMS_A_HOST} VMs each")
    with serving(folder, url) as (server, _), chromium() as browser:
        page, address = browser.new_page(), server.url

        def visit() -> None:
            page.goto(f"{address}/fleet")
            page.get_by_text(f"1 to 100 of {given.fleet_hosts:,}").wait_for()
            page.get_by_label("Host name contains").fill("node")

        def choose_a_rack() -> None:
            page.locator("legend input").last.click()
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

        def browser_cpu() -> float:
            processes = devtools.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(process["cpuTime"] for process in processes)

        devtools = browser.new_browser_cdp_session()
        time.sleep(3)  # Chromium is still starting.
        others = ("/vms/vm-7-7", "/search?q=vm-77-", "/failover", "/map?by=rack")
        for name, work, times in (
            ("fleet, first visit, until it takes input", visit, 1),
            ("fleet, later visits", visit, 5),
            *((path, partial(page.goto, address + path), 5) for path in others),
            ("choosing a rack on the map", choose_a_rack, 5),
        ):
            before = browser_cpu()
            measure(name, server, work, times)
            print(f"    Chromium's CPU {1_000 * (browser_cpu() - before) / times:.0f} ms")


async def write_history(url: str, hosts: int) -> list[Record]:
    """Write a full interval between two checkpoints, and return its last decisions."""
    core, chance = cloud(hosts, vm_records=True), random.Random(1)
    interval = max(WorkerSettings.model_fields["checkpoint_entries"].default, len(list(core.state)))
    async with Ledger(url, core) as ledger:
        number = 0
        while core.state.seq < interval:
            number += 1
            chosen = core.send(build.request(f"new-{number}", zone="az-a"))["host"]
            core.event("vm.landed", f"new-{number}", host=chosen)
            changed = host(int(chosen.removeprefix("node")), chance.randrange(64))
            core.send({"type": "object.applied", "object": changed})
            if number > 100:
                core.event("vm.deleted", f"new-{number - 100}")
            if len(core.records) > 2_000:
                await ledger.commit()
        weights = {host_name(number): chance.random() for number in range(hosts)}
        core.send(build.request("short"))
        core.send(build.nova_request("equal", hosts=list(weights)))
        core.send(build.nova_request("old", hosts=weights))
        core.send(build.request("too-large", 32, 2_900, zone="az-a"))
        last = [record for record in core.records if record.is_decision][-4:-1]
        core.send(build.request("later"))
        await ledger.checkpoint()
    return last


def why_not(folder: Path, url: str, given: argparse.Namespace) -> None:
    last = asyncio.run(write_history(url, given.why_hosts))
    print(f"Why not, {given.why_hosts:,} hosts, {last[-1].seq:,} entries after its checkpoint")
    for name, record in zip(("short form", "equal weights", "random weights"), last, strict=True):
        print(f"  a decision's row, {name}: {len(record.body) + len(record.extra):,} bytes")
    with serving(folder, url) as (server, get):

        def ask() -> None:
            report = get("why", instance="old", host=host_name(17))
            if report["basis"] != "rebuilt" or not report["why_not"]["rank"]:
                raise SystemExit(f"not rebuilt: {report['note']}")

        measure("first question", server, ask, 1)
        measure("further questions", server, ask, 5)
        measure("an earlier decision", server, lambda: get("why", instance="short"), 1)
        measure("--fix, first", server, lambda: get("why", instance="too-large", fix=True), 1)
        measure("--fix, again", server, lambda: get("why", instance="too-large", fix=True), 5)


async def write_decisions(url: str, count: int) -> float:
    """Write a week of renamed copies of real decisions. Returns the seconds spent indexing."""
    core, chance = cloud(3), random.Random(1)
    async with Ledger(url, core) as ledger:
        core.send(build.request("a", options={"skip_inflight": True}))
        core.send(build.request("b", 4, 99_999))
        placed, refused = core.records
        core.records = []
        for seq in range(1, count + 1):
            model = refused if chance.random() < 0.05 else placed
            body = orjson.loads(model.body) | {"seq": seq, "id": f"default-{seq}"}
            # Half of all decisions are one project's.
            project = f"p{chance.randrange(PROJECTS) if chance.random() < 0.5 else 0}"
            body["request"] |= {"instance": f"vm-{seq // 2}", "request_id": f"req-{seq}"}
            body["request"]["project"] = project
            body["host"] = body["host"] and host_name(chance.randrange(1_000))
            at = core.now + 3_600 - WEEK * (1 - seq / count)
            instance = body["request"]["instance"]
            core.records.append(
                model._replace(seq=seq, at=at, instance=instance, body=orjson.dumps(body))
            )
            if seq % 5_000 == 0 or seq == count:
                await ledger.commit()
        core.state.seq = count
        await ledger.checkpoint()
        started, decisions = time.perf_counter(), Decisions(ledger.store)
        while await decisions.index_some(count) < count:
            pass
        return time.perf_counter() - started


def search(folder: Path, url: str, given: argparse.Namespace) -> None:
    seconds = asyncio.run(write_decisions(url, given.decisions))
    print(f"Search, {given.decisions:,} decisions, indexed at {given.decisions / seconds:,.0f}/s")
    searches = {
        "the newest": ({}, True),
        "an old VM": ({"q": "vm-7"}, True),
        "an old request id": ({"q": "req-7"}, True),
        "the largest project": ({"q": "p0"}, True),
        "a host": ({"q": host_name(5)}, True),
        "a name that nothing has": ({"q": "nothing"}, False),
        "an outcome that nothing has": ({"outcome": "failed"}, False),
        "a VM's placements": ({"q": "vm-8", "outcome": "placed"}, True),
        "a project's refusals": ({"project": "p7", "outcome": "no_host"}, True),
        "the largest project's failures": ({"q": "p0", "outcome": "failed"}, False),
        "the largest project on one host": ({"project": "p0", "host": host_name(5)}, True),
        "a host's refusals": ({"q": host_name(5), "outcome": "no_host"}, False),
        "an old page of a cause": ({"cause": "filter_has_enough_capacity", "before": 9_000}, True),
    }
    with serving(folder, url) as (server, get):
        for name, (query, expected) in searches.items():

            def find(query: dict = query, *, expected: bool = expected) -> None:
                if bool(get("decisions", **query)["items"]) != expected:
                    raise SystemExit(f"wrong answer for {query}")

            measure(name, server, find, 12)
        for window in ("1h", "7d"):
            measure(
                f"refusals over {window}", server, lambda w=window: get("refusals", window=w), 1
            )


BENCHMARKS = {"fleet": fleet_page, "why": why_not, "search": search}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--sqlite", action="store_true", help="instead of PostgreSQL")
    parser.add_argument("--fleet-hosts", type=int, default=10_000)
    parser.add_argument("--why-hosts", type=int, default=1_000)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    given = parser.parse_args()
    if unknown := set(given.names) - BENCHMARKS.keys():
        parser.error(f"unknown benchmark {unknown.pop()}")
    for name in given.names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            if given.sqlite:
                BENCHMARKS[name](Path(folder), f"sqlite:///{folder}/moorage.db", given)
                continue
            with shared_database() as databases:
                BENCHMARKS[name](Path(folder), databases.create(), given)


if __name__ == "__main__":
    main()
