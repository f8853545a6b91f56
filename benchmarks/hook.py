"""How long Nova waits for the hook when it offers 1,000 hosts, with the followers running.

python -m benchmarks.hook
"""

import itertools
import json
import random
import statistics
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple

from benchmarks import cloud, rig, served, traffic
from tests.servers import Postgres, RabbitMQ
from tests.support.processes import Daemon

_CALLS = 300
_PAUSE_SECONDS = 0.02  # Nova claims the host before it asks again.


class Call(NamedTuple):
    """In milliseconds."""

    wait: float  # The median.
    wait_in_leader: float  # The same from `moorage up` on PostgreSQL, with no broker or follower.
    web_cpu: float
    worker_cpu: float


def measure(broker: RabbitMQ, database: Postgres) -> Call:
    draw = random.Random(4)
    names = [f"compute-{number:06}" for number in range(served.HOSTS)]

    def offer() -> dict[str, float]:
        """Best first, as Nova has weighed them, and no two with the same weight."""
        weights = sorted((3 * draw.random() for _ in names), reverse=True)
        return dict(zip(draw.sample(names, len(names)), weights, strict=True))

    # Without a zone or traits, most of the offered hosts are in the answer too.
    plain = (one for one in traffic.boots() if not one.zone and len(one.flavor.extra_specs) == 3)
    bodies = [boot.nova(offer()) for boot in itertools.islice(plain, _CALLS)]
    fleet = list(cloud.objects(served.HOSTS, records=False))
    with rig.stack_on(broker, database, fleet) as stack:
        worker = stack.worker().ready()
        web = served.start_followers(stack)[1]
        rig.settle(worker, web)
        before = [rig.cpu_seconds(one) for one in (web, worker)]
        wait = _median_wait(web, bodies)
        spent = [rig.cpu_seconds(one) - at for one, at in zip((web, worker), before, strict=True)]
    with rig.stack_on(broker, database, fleet) as stack:
        del stack.settings["broker_url"]
        whole = stack.start("up", fleet=stack.fleet_file).ready()
        rig.settle(whole)
        in_leader = _median_wait(whole, bodies)
    return Call(wait, in_leader, *(1000 * one / _CALLS for one in spent))


def _median_wait(server: Daemon, bodies: list[bytes]) -> float:
    with closing(HTTPConnection(server.url.removeprefix("http://"))) as http:
        return 1000 * statistics.median(_wait(http, body) for body in bodies)


def _wait(http: HTTPConnection, body: bytes) -> float:
    time.sleep(_PAUSE_SECONDS)
    started = time.perf_counter()
    http.request("POST", "/scheduler/nova/external", body)
    reply = http.getresponse().read()
    seconds = time.perf_counter() - started
    if len(json.loads(reply)["hosts"]) < 0.9 * served.HOSTS:
        sys.exit("the hook kept too few hosts")
    return seconds


if __name__ == "__main__":
    with rig.servers() as running:
        print(measure(*running))
