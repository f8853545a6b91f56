"""The pages for a VM, failover cover, the map, plans and scopes, and the search box."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from moorage.model.migration import PlannedMove
from moorage.model.resources import GIB, Resources
from tests.servers.polling import until
from tests.support.build import (
    described,
    failover,
    flavor,
    gpu,
    host,
    request,
    storage_request,
    vm,
    write_fleet,
)
from tests.web.site import DATABASES, PROJECT, column, node, rows

DOWN = {"conditions": [{"type": "Ready", "status": "False"}]}


def search(page, text):
    page.keyboard.press("/")
    with page.expect_navigation():
        page.keyboard.type(f"{text}\n")


def test_a_vm_of_the_inventory_has_a_page(site, page):
    page.goto(f"{site.url}/hosts/{node(1)}")
    page.locator("#vms").get_by_role("link", name="db-1").click()

    for fact in (node(1), "running", "8 vCPUs and 48 GiB", "databases, anti-affinity", "db-2"):
        expect(page.locator("#summary")).to_contain_text(fact)
    expect(page.locator("#cover .badge")).to_have_text("protected")
    expect(page.locator("#decisions")).to_contain_text("Moorage did not place it")
    page.goto(f"{site.url}/vms/web-1")
    assert rows(page, "#moves")[0][1:5] == ["pending", node(8), node(9), "drain-1"]
    page.goto(f"{site.url}/vms/new-1")
    expect(page.locator("#summary")).to_contain_text("placed, not running yet")
    expect(page.locator("#holds")).to_contain_text(f"4 vCPUs and 16 GiB on {site.placed['host']}")
    assert column(page, "#decisions", 1) == ["placed"]


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("DB-3 ", f"/vms/{DATABASES[2]}"),
        (DATABASES[2], f"/vms/{DATABASES[2]}"),
        ("too-large", "/vms/too-large"),
        ("node004", f"/hosts/{node(4)}"),
        ("accounting", f"/projects/{PROJECT}"),
        (PROJECT, f"/projects/{PROJECT}"),
        ("req-1", "/decisions/{id}"),
        ("{id}", "/decisions/{id}"),
        ("drain-1", "/plans/drain-1"),
    ],
)
def test_the_search_box_goes_straight_to_the_only_match(site, page, text, path):
    page.goto(f"{site.url}/capacity")
    search(page, text.format(**site.placed))
    assert page.url == site.url + path.format(**site.placed)
    assert page.title() != "Not found · Moorage"


def test_the_search_box_lists_several_matches_and_says_what_it_leaves_out(site, page):
    page.goto(f"{site.url}/capacity")
    search(page, "db-")
    assert [text[:4] for text in column(page, "#hits", 1)] == [f"db-{n}" for n in range(1, 8)]
    search(page, "compute")
    expect(page.locator("#hits")).to_contain_text("1 more match")
    search(page, "nobody")
    expect(page.locator("#hits")).to_contain_text("Nothing matches in any scope")


def test_a_volume_and_its_backend_lead_to_their_decisions(up, page):
    site = up(host("a"), domains="nova,cinder")
    body = storage_request({"ceph@rbd": 1.0}, {"volume_id": "vol-1"})
    site.post("/scheduler/cinder/external", body)
    [decision] = until(lambda: site.get("/api/v1/decisions").json()["items"])
    volume = decision["request"]["instance"]
    for path in (f"/search?q={volume}", "/search?q=ceph@rbd", f"/vms/{volume}"):
        page.goto(site.url + path)
        expect(page.locator("h1")).to_have_text("Decisions")
        assert column(page, "#decisions", 2) == [volume]


def test_a_failover_reservation_leads_to_all_its_vms_and_is_found_by_project(site, page):
    page.goto(f"{site.url}/reservations")
    page.get_by_label("Project", exact=True).fill("accounting-production-frankfurt ")
    page.keyboard.press("Enter")
    page.wait_for_url("**/reservations?project=*")
    assert column(page, "main") == ["hold", "failover"]
    page.get_by_text("and 4 more").click()
    page.get_by_role("link", name="db-7").click()
    expect(page.locator("h1")).to_contain_text("db-7")
    listed = site.get("/api/v1/reservations", project=PROJECT).json()["items"]
    assert "FailoverReservation" in {one["spec"]["type"] for one in listed}


def test_the_failover_page_says_who_is_protected_and_a_vm_why_it_is_not(up, page):
    site = up(
        *(flavor("db", 8, 48), flavor("db-huge", 8, 200), flavor("web", 2, 8)),
        host("a", used=(18, 256), listed=["safe", "huge", "plain"]),
        host("b", gib=64),
        *(vm("safe", "a", "db", project="p1"), vm("huge", "a", "db-huge"), vm("plain", "a", "web")),
        flavor_failover_requirements=json.dumps({"db*": 1}),
    )

    def covers(query=""):
        page.goto(f"{site.url}/failover{query}")
        return [row[:2] for row in rows(page, "#covers")]

    until(lambda: covers() == [["huge", "unprotected"], ["safe", "protected"]], "the cover")
    page.get_by_role("link", name="huge").click()
    expect(page.locator("#cover")).to_contain_text("No more can be reserved. No host")
    assert covers("?project=p1") == [["safe", "protected"]]
    assert covers("?cover=not+required") == [["plain", "not required"]]


def test_a_reservation_that_an_evacuation_could_not_use_protects_nobody(up, page):
    apart, together = ({"group": one, "groupPolicy": one} for one in ("anti-affinity", "affinity"))
    reserved_on = {"v1": "down", "v2": "over", "v3": "b", "v4": "b", "v5": "c"}
    site = up(
        *(host("a", listed=["v1", "v2"]), host("b"), host("c"), flavor("f", 2, 8)),
        *(host("down", **DOWN), host("over", used=(0, 250))),
        *(vm(name, on, "f", **apart) for name, on in (("v3", "a"), ("v5", "a"), ("rival", "b"))),
        *(vm(name, "a", "f", **together) for name in ("v4", "partner")),
        *(failover(f"for-{n}", on, 2, 8, protects={n: "a"}) for n, on in reserved_on.items()),
    )
    page.goto(f"{site.url}/failover")
    found = rows(page, "#covers")
    assert [row[1] for row in found] == ["unprotected"] * 4 + ["protected"]
    faults = ("takes no VMs", "promised more than it has", "server group", "server group", "c")
    assert all(fault in row[-1] for fault, row in zip(faults, found, strict=True)), found
    expect(page.locator("#totals")).to_contain_text("flavor_failover_requirements")


def test_the_map_shows_any_resource_by_any_label(up, page):
    site = up(
        *described("h10", used=(60, 0), stock={"DISK_GB": (1000, 900)}, labels={"rack": "r1"}),
        *described("h2", used=(0, 300), labels={"rack": "r1"}),
        gpu("h2", vgpus=4),
        host("h3", zone="az-b", **DOWN),
    )
    site.post("/api/v1/requests", request(gib=1, specs={"resources:DISK_GB": "50"}, zone="az-a"))

    def cells(resource, by):
        page.get_by_label("Resource").select_option(resource)
        page.get_by_label("Group by").select_option(by)
        with page.expect_navigation():
            page.get_by_role("button", name="Show").click()
        return page.locator(".cells input").evaluate_all(
            "all => all.map(c => [c.title, c.className])"
        )

    page.goto(f"{site.url}/map")
    assert cells("memory", "") == [
        ["h2: 117% taken, 0 GiB free", "over"],
        ["h10: 0% taken, 255 GiB free", "level1"],
        ["h3: 0% taken, 256 GiB free, takes no VMs", "level1 down"],
    ]
    assert cells("DISK_GB", "rack")[:2] == [
        ["h2: reports no DISK_GB", "none"],
        ["h10: 95% taken, 50 free", "level5"],
    ]
    expect(page.locator("legend")).to_have_text(["r1 2 hosts, 95%", "(none) 1 host"])
    assert cells("VGPU", "rack")[0] == ["h2: 0% taken, 4 free", "level1"]


def test_hosts_chosen_on_a_map_of_10000_are_drained(up, page):
    racks = (host(f"h{n}", labels={"rack": f"r{n // 20}"}) for n in range(10_000))
    site = up(*racks)
    page.goto(f"{site.url}/map?by=rack")
    expect(page.locator(".cells input")).to_have_count(10_000)
    expect(page.locator("button[value=false]")).to_be_disabled()

    page.locator("legend input").nth(499).check()
    page.locator("input[value=h40]").click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    expect(page.locator("#chosen")).to_have_text("22 chosen")
    page.locator("input[value=h5]").hover()
    expect(page.locator("#pointed")).to_have_text("h5: 0% taken, 256 GiB free")
    page.locator("#chosen").hover()
    expect(page.locator("#pointed a")).to_have_attribute("href", "/hosts/h41")
    page.locator("button[value=false]").click()
    expect(page.locator("h1")).to_have_text("If 22 hosts were emptied")
    expect(page.locator("#verdict")).to_contain_text("h40, h41, h9980")


def test_a_plan_shows_before_and_after_and_its_progress(up, page):
    site = up(host("a"), host("b"), flavor("f", 2, 8), vm("x", "a", "f"), vm("y", "a", "f"))
    page.goto(f"{site.url}/drain?host=a")
    planned = rows(page, "#changes")
    assert [row[1].split() for row in planned] == [
        ["Before", "16", "GiB", "After", "0", "GiB"],
        ["Before", "0", "GiB", "After", "16", "GiB"],
    ]
    site.submit_plan("p", ["a"], [PlannedMove(n, "a", "b", Resources(2, 8 * GIB)) for n in "xy"])
    page.goto(f"{site.url}/plans")
    page.get_by_role("link", name="p", exact=True).click()
    site.send({"type": "plan.changed", "plan": "p", "phase": "Running"})

    for number, name in enumerate("xy", start=1):
        step = {"type": "migration.changed", "plan": "p", "number": number, "instance": name}
        site.send(step | {"seen": "Pending", "phase": "Starting"})
        expect(page.locator(".progress")).to_contain_text(f"{number - 1} of 2 moved, 1 under way")
        site.send({"type": "vm.landed", "instance": name, "host": "b"})
        site.send(step | {"seen": "Starting", "phase": "Succeeded", "host": "b"})
        expect(page.locator(".progress span")).to_have_text(f"{number} of 2 moved")
        assert [row[1].split()[4] for row in rows(page, "#changes")] == ["0", "16"]
    site.send({"type": "plan.changed", "plan": "p", "phase": "Succeeded"})
    site.send({"type": "vm.deleted", "instance": "x"})

    page.reload()
    assert rows(page, "#changes") == planned
    late = httpx.post(f"{site.url}/plans/p", data={"action": "pause"})
    assert (late.status_code, "Plan p has succeeded." in late.text) == (409, True)


def test_a_rebalancing_is_planned_and_submitted_once(up, page):
    site = up(host("a"), host("b"), flavor("f", 2, 8), vm("x", "a", "f"), vm("y", "b", "f"))
    page.goto(f"{site.url}/plans")
    page.get_by_role("link", name="Plan a rebalancing").click()
    page.get_by_label("Goal").select_option("room-for")
    page.get_by_role("button", name="Plan it").click()
    expect(page.get_by_role("alert")).to_contain_text("room-for needs a flavor")
    page.get_by_label("Goal").select_option("empty-hosts")
    page.get_by_role("button", name="Plan it").click()
    expect(page.locator("#verdict")).to_contain_text("goes from 0 to 1")

    form = {"plan": page.locator("input[name=plan]").input_value(), "reason": "power"}
    page.get_by_label("Reason").fill("power")
    page.get_by_role("button", name="Migrate 1 VM").click()
    expect(page.locator(".progress")).to_contain_text("0 of 1 moved")
    assert httpx.post(f"{site.url}/plans", data=form).status_code == 303
    assert len(site.get("/api/v1/plans").json()["items"]) == 1


def test_one_visualiser_shows_and_steers_every_scope(stack, page):
    fleets = {"east": [host("e1")], "west": [host("w1"), host("w2")], "hidden": [host("s1")]}
    workers = {
        name: stack.worker(scope=name, fleet=write_fleet(stack.folder / f"{name}.json", hosts))
        for name, hosts in fleets.items()
    }
    web = stack.start("web", scope="east", visible_scopes="west")
    for one in (*workers.values(), web):
        one.ready()
    client = stack.client()
    first = client.call(request("vm-w"), "request.west")

    page.goto(web.url)
    page.get_by_title("All scopes").click()
    assert [[row[0], row[2]] for row in rows(page, "#scopes")] == [["east", "1"], ["west", "2"]]
    page.get_by_role("link", name="west").click()
    client.call(request("later"), "request.west")
    page.get_by_role("link", name="later", exact=True).click()
    page.get_by_label("Any host").fill("w2")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("w2")

    for path in ("/", "/fleet", "/map", "/vms/vm-w", "/hosts/w1", "/try?vcpus=1", "/drain?host=w2"):
        page.goto(f"{web.url}/scopes/west{path}")
        script = "all => all.map(one => one.getAttribute('href') ?? one.getAttribute('action'))"
        addresses = page.locator("a, form").evaluate_all(script)
        assert {one for one in addresses if not one.startswith("/scopes/west/")} == {"#main"}
    page.get_by_label("Reason").fill("test")
    page.get_by_role("button", name="Disable 1 host").click()
    page.wait_for_url("**/scopes/west/plans/drain-*")
    assert web.get("/api/v1/plans").json()["items"] == []
    assert len(web.get("/scopes/west/api/v1/plans").json()["items"]) == 1

    page.goto(f"{web.url}/decisions/{first['id']}")
    assert page.url == f"{web.url}/scopes/west/decisions/{first['id']}"
    search(page, "e1")
    assert page.url == f"{web.url}/hosts/e1"
    assert page.goto(f"{web.url}/scopes/hidden/fleet").status == 404
    assert web.post("/api/v1/queries", request(), scope="hidden").status_code == 403
    asked = web.post("/scopes/west/api/v1/queries", request(), scope="default")
    assert asked.json()["scope"] == "west"
    with httpx.stream("GET", f"{web.url}/api/v1/results?topic=decision.%23", timeout=60) as results:
        for scope in ("hidden", "west"):
            client.call(request("followed"), f"request.{scope}")
        assert '"scope":"west"' in next(one for one in results.iter_lines() if "data:" in one)
    search(page, "s1")
    expect(page.locator("#hits")).to_contain_text("Nothing matches")
    workers["west"].terminate()
    page.goto(f"{web.url}/scopes")
    assert "No worker holds the lock" in rows(page, "#scopes")[1][1]
    assert web.terminate() == 0
