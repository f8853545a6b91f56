"""An operator in Chromium, on a real Nova."""

from playwright.sync_api import expect

from tests.cloud.openstack import until
from tests.cloud.test_moves import (
    _back_in_service,  # noqa: F401 - A fixture.
    boot_on,
    disabled,
    running,
)
from tests.cloud.test_resources import wait_for_records
from tests.web.conftest import browser, page  # noqa: F401 - Fixtures.
from tests.web.site import column, rows


def test_an_operator_finds_a_vm_and_drains_its_host_from_the_map(cloud, nova, page):  # noqa: F811
    group = nova.add_group("anti-affinity")
    [db] = boot_on(cloud, "c1", group=group, name="billing-db")
    [sibling] = boot_on(cloud, "c2", group=group)
    [other] = boot_on(cloud, "c1")
    wait_for_records(cloud, db, sibling, other)

    def is_found():
        page.goto(f"{cloud.moorage_url}/search?q=billing-db")
        return page.url.endswith(f"/vms/{db}")

    until(is_found, "the server's name")
    expect(page.locator("#summary")).to_contain_text(f"{group}, anti-affinity")
    page.get_by_role("link", name="Where could it migrate to?").click()
    page.locator(".fields").get_by_label("Why not this host?").fill("c2")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#verdict")).to_contain_text("anti_affinity")

    page.get_by_role("link", name="Map").click()
    page.get_by_label("Resource").select_option("DISK_GB")
    with page.expect_navigation():
        page.get_by_role("button", name="Show").click()
    page.locator(".cells input[value=c1]").check()
    page.get_by_role("button", name="Can they be emptied?").click()
    page.get_by_label("Reason").fill("new disks")
    with cloud.fault("stall-live", "c1"):
        page.get_by_role("button", name="Disable 1 host and migrate 2 VMs").click()
        expect(page.locator(".progress")).to_contain_text("0 of 2 moved, 1 under way")
        until(lambda: running(nova), "Nova to start")
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#summary .badge")).to_have_text("paused")
    expect(page.locator(".progress span")).to_have_text("1 of 2 moved")
    assert sorted(column(page, "#migrations", 1)) == ["pending", "succeeded"]
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#summary .badge")).to_have_text("succeeded")

    assert disabled(nova)["c1"].startswith("new disks")
    memory = rows(page, "#changes")[0][1].split()
    assert (memory[1] != "0", memory[4]) == (True, "0")
    status, now_on = nova.wait(db)
    assert (status, now_on not in {"c1", "c2"}) == ("ACTIVE", True)
    page.get_by_role("link", name="billing-db").click()
    expect(page.locator("#summary").get_by_role("link", name=now_on, exact=True)).to_be_visible()
    assert rows(page, "#moves")[0][1:4] == ["succeeded", "c1", now_on]
