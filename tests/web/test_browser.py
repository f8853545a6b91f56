"""The visualiser in real Chromium, and `moorage why`, against real servers."""

import json
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.servers import free_port
from tests.support import build
from tests.support.build import host, request, write_fleet
from tests.support.processes import TIMEOUT, Daemon, environment, moorage
from tests.support.stack import Stack

MARKUP = "<img src=x onerror=\"document.title='run'\">[red]{{7*7}}/&'"
FLEET = (host("near", used=(0, 100)), host("best"), host("far", zone="az-b"))


@pytest.fixture(scope="module")
def cloud(tmp_path_factory, vhosts, databases):
    """Only the keyboard test places a VM in az-a, because it checks the scores there."""
    with Stack(tmp_path_factory.mktemp("cloud"), vhosts.create(), databases.create()) as stack:
        stack.fleet(*FLEET, host("odd", zone=MARKUP), host("<i>/?#", zone=MARKUP, gib=128))
        stack.worker_process, stack.port = stack.worker(), free_port()
        stack.web = stack.start("web", port=stack.port)
        stack.worker_process.ready()
        stack.url = stack.web.ready().url
        yield stack


def row(page, instance):
    return page.locator("#decisions").get_by_role("link", name=instance, exact=True).first


def watch(page, url):
    page.goto(url)
    expect(page.locator("#connection")).to_have_text("live")


def test_a_request_goes_from_the_broker_to_its_page_by_keyboard(cloud, page):
    watch(page, cloud.url)
    decision = cloud.client().call(request("vm-1", zone="az-a", request_id="req-1"))
    expect(row(page, "vm-1")).to_be_visible()

    page.keyboard.press("/")
    page.keyboard.type("req-1\n")
    expect(page).to_have_url(f"{cloud.url}/decisions/{decision['id']}")
    expect(page.locator(".lead")).to_have_text(decision["explanation"])
    expect(page.locator("#funnel h2")).to_have_text("From 5 candidates to 2")
    expect(page.locator("#heat .removes")).to_have_count(3)
    expect(page.locator("#scores")).to_contain_text("kvm_binpack")

    page.get_by_label("Any host").fill("near")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("kvm_binpack at 0.01 instead of -1")
    page.locator("#summary").get_by_role("link", name="best").press("Enter")
    expect(page.locator("#claims")).to_contain_text("vm-1")


def test_a_refusal_is_grouped_explained_and_fixed(cloud, page):
    watch(page, cloud.url)
    cloud.client().call(request("lost", zone="az-x"))
    page.locator("#refusals").get_by_role("link", name="filter_correct_az").click()
    row(page, "lost").click()
    page.get_by_role("link", name="Find the smallest changes").click()
    expect(page.locator("#fix")).to_contain_text("Use zone az-b.")

    told = cloud.run("why", "lost", "--fix", "--host", "far")
    assert told.returncode == 0, told.stderr
    assert "Use zone az-b. It would go to far." in told.stdout
    assert "far was removed by filter_correct_az: it is in zone az-b, not az-x." in told.stdout

    page.get_by_role("link", name="Try a request").click()
    page.get_by_label("Zone").select_option("az-b")
    page.get_by_label("vCPUs").fill("4")
    page.get_by_label("Memory in GiB").fill("16")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator(".lead")).to_contain_text("on far")


def test_markup_in_names_stays_text(cloud, page):
    def is_text():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main i").count() == 0

    watch(page, cloud.url)
    body = request(MARKUP, project=MARKUP, zone=MARKUP, request_id="\u202eevil")
    client = cloud.client()
    client.call(body | {"flavor": body["flavor"] | {"name": MARKUP}})
    is_text()
    row(page, MARKUP).click()
    expect(page.locator("#summary")).to_contain_text("\\u202eevil")
    page.get_by_label("Any host").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text(MARKUP)
    is_text()
    page.locator("#summary").get_by_role("link", name="<i>/?#").click()
    expect(page.locator("h1")).to_have_text("<i>/?#")
    is_text()
    for path in (
        "/fleet",
        "/try",
        "/map",
        f"/vms/{quote(MARKUP)}",
        f"/projects/{quote(MARKUP)}",
        "/search?q=<i",
    ):
        page.goto(cloud.url + path)
        is_text()

    client.call({"instance": "\x1b[2Jwipe"})
    told = cloud.run("why", "\x1b[2Jwipe", url=cloud.url).stdout
    assert "\\x1b[2Jwipe" in told
    assert "\x1b" not in told


def test_a_browser_that_reads_nothing_holds_up_no_other(cloud, page):
    client = cloud.client()
    for number in range(300):
        last = client.publish(request(f"filler-{number}", gib=999))
    client.answer(last)
    with socket.socket() as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1_024)
        stuck.connect(("127.0.0.1", cloud.port))
        # Megabytes of answers, which is more than the buffers take.
        stuck.sendall(b"GET /feed?limit=1000 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)
        watch(page, cloud.url)
        client.call(request("seen-anyway", zone="az-b"))
        expect(row(page, "seen-anyway")).to_be_visible()


def test_the_feed_pauses_and_the_theme_is_remembered(cloud, page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    watch(page, cloud.url)
    page.get_by_role("button", name="Pause").click()
    cloud.client().call(request("meanwhile", zone="az-b"))
    page.wait_for_timeout(1_200)
    assert row(page, "meanwhile").count() == 0
    page.get_by_role("button", name="Resume").click()
    expect(row(page, "meanwhile")).to_be_visible()

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Theme: auto").click()
    page.goto(f"{cloud.url}/fleet")
    assert background() == light


def test_an_open_page_survives_a_restart_and_says_what_is_wrong_meanwhile(cloud, page):
    watch(page, cloud.url)
    page.evaluate("window.neverReloaded = true")
    cloud.web.kill()
    expect(page.locator("#connection")).to_have_text("disconnected")
    expect(page.locator("#lost")).to_contain_text("What you see is from")
    cloud.client().call(request("while-away", zone="az-b"))

    cloud.web = cloud.start("web", port=cloud.port)
    expect(row(page, "while-away")).to_be_visible()
    expect(page.locator("#lost")).to_be_hidden()

    cloud.worker_process.terminate()
    expect(page.locator("#connection")).to_have_text("stale")
    expect(page.locator("#live")).to_contain_text("No worker holds the lock")
    cloud.worker_process = cloud.worker().ready()
    cloud.client().call(request("afterwards", zone="az-b"))
    expect(row(page, "afterwards")).to_be_visible()
    assert page.evaluate("window.neverReloaded")


def test_the_host_page_shows_providers_cells_and_devices(tmp_path, page):
    cells = [build.cell(0, pinned=1, huge=4), build.cell(1, pinned=3, huge=4)]
    fleet = [
        *build.described("c4", stock={"PCPU": (8, 4), "DISK_GB": (1000, 200)}),
        build.provider(MARKUP, {"VGPU": 4}, on="c4"),
        build.topology("c4", cells, [build.pool("20b0", 2, 1)], observedAt="2026-01-01T00:00:00Z"),
    ]
    specs = {"hw:cpu_policy": "dedicated", "resources:VGPU": "1", "hw:mem_pages": "9"}
    with Daemon(tmp_path, "up", fleet=write_fleet(tmp_path / "fleet.json", fleet)) as up:
        url = up.ready().url
        moorage("submit", "-", stdin=json.dumps(request(cpu=2, specs=specs)), url=url)

        page.goto(f"{url}/hosts/c4")

        def cells_of(section, text):
            found = page.locator(section).get_by_role("row").filter(has_text=text).first
            return [one.strip() for one in found.get_by_role("cell").all_inner_texts()]

        assert cells_of("#providers", MARKUP) == ["VGPU", "4", "0", "1", "0", "1", "3"]
        assert cells_of("#providers", "PCPU")[-3:] == ["4", "2", "2"]
        labels = page.locator("#providers td:last-child").evaluate_all(
            "all => all.map(one => one.dataset.label)"
        )
        assert set(labels) == {"Free"}
        assert cells_of("#topology", "of 32 GiB")[1] == "1 of 4"
        assert cells_of("#topology", "10de:20b0") == ["type-PCI", "1", "0", "2"]
        expect(page.locator("#topology")).to_contain_text("read from Nova")
        page.goto(url)
        row(page, "vm").click()
        expect(page.locator("main")).to_contain_text("Not checked: hw:mem_pages")


def test_the_command_against_up(tmp_path):
    with Daemon(tmp_path, "up", fleet=write_fleet(tmp_path / "fleet.json", FLEET)) as up:
        url = up.ready().url
        moves = [request(intent="live_migration", ignore_hosts=[h]) for h in ("far", "best", "far")]
        hopeless = request("huge", zone="az-a", hosts=["best"], forced=[], pipeline="none")
        stream = "".join(json.dumps(one) + "\n" for one in (*moves, hopeless))
        moorage("submit", "-", stdin=stream, url=url)
        told = moorage("why", "vm", url=url).stdout
        assert "Without filter_host_instructions" not in told
        assert "filter_host_instructions  1" in told
        assert "loop: it came back to best." in told
        fixless = moorage("why", "huge", "--fix", "--json", url=url)
        assert (fixless.returncode, json.loads(fixless.stdout)["fix"]["fixes"]) == (1, [])
        unknown = moorage("why", "nobody", url=url)
        assert (unknown.returncode, "no decision for 'nobody'" in unknown.stderr) == (2, True)


def test_the_demo_ends_by_itself_without_a_terminal():
    demo = subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "scripts/demo.py"],
        env=environment({}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * TIMEOUT,
        check=False,
    )
    assert demo.returncode == 0, demo.stderr
    assert "What would make it fit now" in demo.stdout
    assert "The visualiser is at http://127.0.0.1:" in demo.stdout
