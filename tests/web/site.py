"""A small cloud with long names, and helpers to read its pages."""

import json
from contextlib import contextmanager

from moorage.model.analysis.moves import Question
from moorage.model.migration import Limits, MigrationPlan, PlannedMove
from moorage.model.proposals import SubmitPlan
from moorage.model.resources import GIB, Resources
from moorage.wire.events.proposals import dump_proposal
from tests.reservations.ledger import FLAVORS, commitment
from tests.servers.polling import until
from tests.support.build import flavor, host, knowledge, request, vm, write_fleet
from tests.support.processes import Daemon

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
PROJECT = "0f6b9c1e2d3a4b5c8d7e6f5a4b3c2d1e"
DATABASES = [f"5e1f0c2a-7b3d-4e6f-9a8b-00000000000{n}" for n in range(1, 8)]


def node(number):
    """A host name of 50 characters."""
    return f"node{number:03}.compute.building7.frankfurt.example.cloud"


def database(number):
    """Each has a host to itself, so all can share one failover reservation."""
    spec = {"project": PROJECT, "displayName": f"db-{number}", "availabilityZone": "az-a"}
    group = {"group": "databases", "groupPolicy": "anti-affinity"}
    return vm(DATABASES[number - 1], node(number), "db.large", **spec, **group)


FLEET = [
    *FLAVORS,
    flavor("db.large", 8, 48),
    flavor("web", 2, 8),
    *(
        host(
            node(n), used=(8, 48 + 20 * n), listed=[DATABASES[n - 1]], labels={"rack": f"r{n % 3}"}
        )
        for n in range(1, 8)
    ),
    host(node(8), used=(2, 8), listed=["web-1"], labels={"rack": "r10"}),
    host(node(9), labels={"rack": "r10"}),
    *(host(node(n), 32, 128, zone="az-b") for n in range(10, 22)),
    *map(database, range(1, 8)),
    vm("web-1", node(8), "web", project="p1"),
    knowledge("project-names", [{"id": PROJECT, "name": "accounting-production-frankfurt"}]),
    commitment(240),
]


class Site(Daemon):
    def send(self, event):
        receipt = self.post("/api/v1/events", event).json()
        assert receipt["outcome"] == "applied", receipt
        return receipt

    def apply(self, thing):
        return self.send({"type": "object.applied", "object": thing})

    def place(self, *words, **fields):
        return self.post("/api/v1/requests", request(*words, **fields)).json()

    def submit_plan(self, name, hosts, moves=()):
        """No controller reaches Nova here, so the test says how far the plan has come."""
        now = self.get("/api/v1/plans").json()["now"]
        plan = MigrationPlan(name, Question(tuple(hosts)), Limits(), reason="new disks")
        self.send(dump_proposal(SubmitPlan(plan, tuple(moves), deadline=now + 60)))


@contextmanager
def serving(folder, *objects, **settings):
    with Site(folder, "up", fleet=write_fleet(folder / "fleet.json", objects), **settings) as up:
        yield up.ready()


@contextmanager
def furnished(folder):
    """`FLEET` with failover cover, decisions and a plan."""
    with serving(folder, *FLEET, flavor_failover_requirements=json.dumps({"db.*": 1})) as site:
        until(lambda: "unprotected</span>" not in (t := site.get("/failover").text) and "db-7" in t)
        site.placed = site.place("new-1", zone="az-b", project=PROJECT, request_id="req-1")
        site.refused = site.place("too-large", gib=200, zone="az-b", project="p1")
        move = PlannedMove("web-1", node(8), node(9), Resources(2, 8 * GIB))
        site.submit_plan("drain-1", [node(8)], [move])
        yield site


def rows(page, table):
    """The text of each cell of each row."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"{table} tbody tr").evaluate_all(script)


def column(page, table, number=0):
    return [row[number].split("\n")[0] for row in rows(page, table)]


def paths(site):
    """An address of every page."""
    return [
        "/",
        f"/decisions/{site.placed['id']}",
        f"/decisions/{site.refused['id']}?fix=1",
        "/fleet",
        f"/hosts/{node(9)}",
        f"/hosts/{node(1)}",
        "/map?by=rack",
        f"/vms/{DATABASES[0]}",
        "/vms/web-1",
        f"/projects/{PROJECT}",
        "/capacity",
        "/reservations",
        "/failover",
        f"/drain?host={node(1)}",
        "/rebalance?goal=empty-hosts",
        "/plans",
        "/plans/drain-1",
        "/try?instance=db-1",
        "/search?q=node00",
        "/scopes",
        "/nowhere",
    ]
