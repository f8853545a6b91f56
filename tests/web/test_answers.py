"""What the pages say must be true."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.reservations.ledger import FLAVORS, commitment
from tests.servers.polling import until
from tests.support.build import flavor, hold, host, request, vm
from tests.support.processes import moorage
from tests.web.site import column, node, paths, rows

DISABLED = {"conditions": [{"type": "HypervisorDisabled", "status": "True"}]}


def tried(page, site, fields):
    page.goto(f"{site.url}/try")
    for label, value in fields.items():
        field = page.locator(".fields").get_by_label(re.compile(f"^{label}"))
        is_choice = field.evaluate("field => field.tagName") == "SELECT"
        field.select_option(value) if is_choice else field.fill(value)
    with page.expect_navigation():
        page.get_by_role("button", name="Try it").click()
    return page.locator("#answer")


def test_an_existing_vm_is_tried_as_it_is(site, page):
    fields = {"Existing VM": "db-1", "Intent": "live_migration", "Why not": "node002"}
    tried(page, site, fields)
    for fact in ("8 vCPUs, 48 GiB", "db.large", "az-a", "databases", "accounting", node(8)):
        expect(page.locator("#summary")).to_contain_text(fact)
    expect(page.locator("#verdict")).to_contain_text("anti_affinity")

    tried(page, site, {"Existing VM": "web-1", "Intent": "resize", "Flavor": "db.large"})
    expect(page.locator(".lead")).to_contain_text("web-1 (8 vCPUs and 48 GiB)")
    tried(page, site, {"Flavor": "web", "Server group": "databases", "Why not": "node003"})
    expect(page.locator("#verdict")).to_contain_text("anti_affinity")
    new_group = {"Flavor": "web", "Server group": "dbs", "Group policy": "anti-affinity"}
    expect(tried(page, site, new_group)).to_contain_text("It is tried as a new, empty group.")


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"Existing VM": "db-9"}, "Existing VM: no host runs 'db-9'."),
        ({"Existing VM": "db-1", "Flavor": "web"}, "db-1 keeps its size when it moves."),
        ({"Flavor": "web", "vCPUs": "64"}, "Give a flavor, or vCPUs and memory, but not both."),
        ({}, "Choose a flavor, give vCPUs and memory, or name an existing VM."),
        ({"vCPUs": "4"}, "Memory in GiB: must be a number above 0"),
        ({"vCPUs": "99999999", "Memory": "1"}, "vCPUs: must be a number above 0 and up to"),
        ({"Flavor": "web", "Traits": "AVX-2"}, "Traits: 'AVX-2' is no trait"),
        ({"Flavor": "web", "Traits": "!"}, "Traits: '!' is no trait"),
        ({"Flavor": "web", "Server group": "new"}, "No known VM is in a group with the id 'new'"),
        ({"Flavor": "web", "Group policy": "affinity"}, "Server group: is needed"),
    ],
)
def test_the_form_is_refused_in_its_own_words(site, page, fields, error):
    expect(tried(page, site, fields).get_by_role("alert")).to_contain_text(error)


@pytest.mark.parametrize(("traits", "outcome"), [("! CUSTOM_X", "placed"), ("custom_x", "no host")])
def test_a_trait_after_an_exclamation_mark_is_forbidden(site, page, traits, outcome):
    answer = tried(page, site, {"Flavor": "web", "Traits": traits})
    expect(answer.locator("#summary .badge")).to_have_text(outcome)


def test_why_this_host_does_not_contradict_itself(up, page):
    sizes = ((32, 128), (64, 256), (64, 512), (128, 1024))
    site = up(*(host(f"h{n}", *sizes[n % 4], used=(3 * n, 11 * n)) for n in range(8)))
    decisive = 0
    for number in range(12):
        placed = site.place(f"vm-{number}", 2 + 4 * (number % 3), 8 + 24 * (number % 4))
        page.goto(f"{site.url}/decisions/{placed['id']}")
        reasons = page.locator("#reasons li").all_inner_texts()
        steps = {found[1] for one in reasons if (found := re.match(r"Without (\w+)", one))}
        idle = {word for one in reasons if "no effect" in one for word in re.findall(r"\w+", one)}
        assert not steps & idle, reasons
        decisive += bool(steps and idle)
    assert decisive


def test_a_refusal_tells_one_story_and_names_a_host_that_could_fit(up, page):
    site = up(
        host("tiny", 64, 120),
        host("busy", used=(0, 200)),
        host("far-1", zone="az-b", used=(0, 250)),
        host("far-2", zone="az-b"),
    )
    refused = site.place("big", gib=128, zone="az-a")
    page.goto(f"{site.url}/decisions/{refused['id']}")
    expect(page.locator(".lead")).to_contain_text("Closest: busy")
    expect(page.locator(".lead")).to_contain_text("2 by zone")
    funnel = [(row[0], row[2]) for row in rows(page, "#funnel")[1:]]
    assert funnel == [("filter_correct_az", "2"), (refused["cause"], "0")]


def test_only_fixes_that_make_sense_are_offered(up, page):
    site = up(
        *(host("a"), host("b", used=(0, 250)), host("far", zone="az-b")),
        *(flavor("f", 4, 16), vm("mover", "a", "f")),
        hold("unrelated", "far", 4, 16, "other", endTime="2999-01-01T00:00:00Z"),
    )
    moving = {"intent": "live_migration", "source_host": "a", "ignore_hosts": ["a"]}
    refused = site.place("mover", zone="az-a", **moving)
    page.goto(f"{site.url}/decisions/{refused['id']}?fix=1")
    assert "a" not in column(page, "#fix", 2)
    expect(page.locator("#fix")).to_contain_text("on b")
    expect(page.locator("#fix")).not_to_contain_text(re.compile("ignore_hosts|Wait|other"))

    refused = site.place("late", gib=250, zone="az-a")
    site.send({"type": "vm.landed", "instance": "late", "host": "far"})
    page.goto(f"{site.url}/decisions/{refused['id']}?fix=1")
    expect(page.locator("#fix")).to_contain_text(re.compile("Nothing needs to change.* far"))


def test_every_page_says_how_old_its_facts_are(site, page):
    for path in set(paths(site)) - {"/nowhere"}:
        page.goto(site.url + path)
        expect(page.locator("main")).to_contain_text(
            re.compile(r"As of \d\d:.*fleet last", re.DOTALL)
        )


def test_nothing_is_green_or_right_now_while_the_source_fails(up, page, tmp_path):
    site = up(host("a"), host("b"), flavor("f", 2, 8), vm("x", "a", "f"))
    page.goto(f"{site.url}/drain?host=a")
    expect(page.locator("#verdict")).to_have_class("notice good")

    (tmp_path / "fleet.json").write_text("{broken")
    until(lambda: site.get("/api/v1/inventory").json()["warnings"], "the source to fail")
    for path in ("/capacity", "/map", "/failover", "/vms/x", "/plans", "/drain?host=a"):
        page.goto(site.url + path)
        expect(page.get_by_text("Source fleet has been failing for")).to_have_count(1)
        expect(page.locator("main")).not_to_contain_text("right now")
    expect(page.locator("#verdict")).to_have_class("notice warn")
    for words in (["capacity"], ["submit", "-"]):
        told = moorage(*words, stdin=json.dumps(request()), url=site.url)
        assert "has been failing for" in told.stderr


def test_a_commitment_shows_its_state_start_and_use(up, page):
    site = up(
        *FLAVORS,
        *(host("a"), host("b", zone="az-b"), host("c", zone="az-c")),
        commitment(64, "at-risk", availabilityZone="az-b"),
        commitment(64, "future", startTime="2999-01-01T00:00:00Z"),
        commitment(uuid="of-cores", cores=32),
        commitment(240, "uneven", availabilityZone="az-c"),
        vm("x", "a", "m", project="p1"),
    )
    until(lambda: site.get("/reservations").text.count("Accepted") == 3, "the slots")
    site.send({"type": "service.changed", "host": "b", "forced_down": True})

    page.goto(f"{site.url}/reservations")
    at_risk, future, cores, uneven = rows(page, "section:first-of-type")
    assert at_risk[-1] == "At risk 1 slot on b, where no VM can start."
    assert future[-4:] == ["confirmed", "2999-01-01", "never", "Not started"]
    assert cores[3:5] == ["32 vCPUs", "16 vCPUs"]
    assert (uneven[3], uneven[-1]) == ("240 GiB", "Accepted")
    page.goto(f"{site.url}/capacity?zone=az-c")
    expect(page.locator(".facts")).to_contain_text("240 GiB (reports say 224 GiB, as they count")
    assert "rounds each commitment down" in moorage("capacity", url=site.url).stdout


def test_a_vm_that_moved_or_was_deleted_is_marked_and_not_planned(up, page):
    names = ["deleted", "moved", "stays"]
    hosts = host("a", used=(6, 24), listed=names), host("b")
    site = up(*hosts, flavor("f", 2, 8), *(vm(name, "a", "f") for name in names))
    site.send({"type": "vm.landed", "instance": "moved", "host": "b"})
    site.send({"type": "vm.deleted", "instance": "deleted"})

    page.goto(f"{site.url}/hosts/a")
    expect(page.locator("#vms h2")).to_have_text("Running: 1 known VM")
    deleted, moved, stays = (row[0] for row in rows(page, "#vms"))
    assert ("▲ deleted" in deleted, "▲ moved to b" in moved, stays) == (True, True, "stays")
    page.get_by_role("button", name="Can it be emptied?").click()
    expect(page.locator("#verdict")).to_contain_text("room elsewhere for 1 VM")
    assert column(page, "section:first-of-type") == ["stays"]
    page.goto(f"{site.url}/vms/deleted")
    expect(page.locator("#summary .badge")).to_have_text("deleted")
    page.goto(f"{site.url}/vms/moved")
    expect(page.locator("#summary")).to_contain_text("The inventory also lists it on a,")
    expect(page.locator("#summary dd").first).to_have_text("b")
    expect(tried(page, site, {"Existing VM": "deleted"})).to_contain_text("has been deleted")


def test_a_vm_that_is_shelved_or_resized_away_is_marked_and_not_planned(up, page):
    names = ["deleted", "resized", "shelved"]
    hosts = host("a", used=(6, 24), listed=names), host("b")
    site = up(*hosts, flavor("f", 2, 8), *(vm(name, "a", "f") for name in names))
    larger = {"host": "b", "vcpus": 2, "memory_mb": 32 * 1024}
    site.send({"type": "vm.resized", "instance": "resized", **larger})
    site.send({"type": "vm.deleted", "instance": "deleted"})
    site.send({"type": "vm.left", "instance": "shelved"})

    page.goto(f"{site.url}/hosts/a")
    _, resized, shelved = rows(page, "#vms")
    assert ("resize is not confirmed" in resized[0], resized[3]) == (True, "8 GiB")
    assert "shelved or gone" in shelved[0]
    page.get_by_role("button", name="Can it be emptied?").click()
    expect(page.locator("#verdict")).to_contain_text("no VM runs there")
    expect(page.locator("main")).to_contain_text("resized: Resized onto another host, but keeps")
    page.goto(f"{site.url}/vms/shelved")
    expect(page.locator("#summary .badge")).to_have_text("on no host")
    page.goto(f"{site.url}/rebalance?goal=empty-hosts")
    expect(page.locator("#answer")).not_to_contain_text(re.compile("deleted|shelved"))


def test_the_host_of_a_failover_reservation_evacuates_nothing(site, page):
    page.goto(f"{site.url}/hosts/{node(8)}")
    expect(page.locator("#claims")).to_contain_text("kept in case of a failure, for db-1, db-2")
    expect(page.locator("main")).not_to_contain_text("evacuating")


def test_the_fleet_is_sorted_by_what_it_shows(up, page):
    site = up(
        host("h10", 64, 100, used=(8, 60)),
        host("h2", 16, 1000, used=(12, 700)),
        host("off", 200, 500, **DISABLED),
    )
    orders = {
        "unavailable first, then by name": "off h2 h10",
        "least free memory": "h10 h2 off",
        "most free memory": "off h2 h10",
        "least free CPU": "h2 h10 off",
        "most free CPU": "off h10 h2",
        "largest share of memory taken": "h2 h10 off",
        "largest share of CPU taken": "h2 h10 off",
    }
    for label, expected in orders.items():
        page.goto(f"{site.url}/fleet")
        page.get_by_label("Order").select_option(label=label)
        with page.expect_navigation():
            page.get_by_role("button", name="Show").click()
        assert column(page, "#hosts") == expected.split(), label
