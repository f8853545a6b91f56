"""Filters, Back, unknown addresses, and long names on a desktop and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.support.build import host
from tests.web.site import DESKTOP, PHONE, column, node, paths


def filtered(page, **fields):
    for label, value in fields.items():
        page.locator(".filters").get_by_label(label, exact=True).fill(value)
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    return column(page, "#decisions", 2)


def test_filters_add_up_stay_in_sight_and_agree_with_the_list_after_back(up, page):
    site = up(host("a"), host("b", zone="az-b"))
    for name, project, zone in (("x", "p1", "az-a"), ("y", "p1", "az-b"), ("z", "p2", "az-b")):
        site.place(name, project=project, zone=zone)
    page.goto(site.url)

    assert filtered(page, Host="b ") == ["z", "y"]
    with page.expect_navigation():
        page.locator("#decisions").get_by_role("link", name="p1").click()
    assert column(page, "#decisions", 2) == ["y"]
    expect(page.get_by_label("Project", exact=True)).to_have_value("p1")
    expect(page.get_by_label("Host", exact=True)).to_have_value("b")

    page.get_by_label("Outcome").select_option("no_host")
    assert filtered(page, VM="x") == []
    page.go_back()
    expect(page.get_by_label("VM", exact=True)).to_have_value("")
    expect(page.get_by_label("Outcome")).to_have_value("")
    assert column(page, "#decisions", 2) == ["y"]

    page.goto(f"{site.url}/?q=p2")
    expect(page.get_by_label("VM, request, project or host")).to_have_value("p2")
    page.get_by_role("searchbox").fill("x")
    page.keyboard.press("Enter")
    page.wait_for_url("**/vms/x")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/reservations?project=p1+", "first-1"),
        ("/reservations?commitment=+first-1", "first-1"),
        ("/reservations?host=node008+", "failover"),
        ("/failover?host=node002+", "db-2"),
        ("/capacity?zone=az-b+", "in az-b"),
        ("/fleet?q=node004+", node(4)),
        ("/?instance=new-1+", "Placed new-1"),
    ],
)
def test_a_space_around_a_filter_is_ignored(site, page, path, text):
    page.goto(site.url + path)
    expect(page.locator("main .card").filter(has_text=text)).not_to_have_count(0)


def test_a_history_has_the_decision_that_is_viewed_and_says_that_it_is_cut(up, page):
    site = up(host("a"))
    first, *_ = (site.place("often") for _ in range(15))
    page.goto(f"{site.url}/decisions/{first['id']}")
    assert column(page, "#history")[-1].endswith("this one")
    expect(page.locator("#history")).to_contain_text("These are 12 of 15 decisions.")
    page.get_by_role("link", name="This VM now").click()
    expect(page.locator("#decisions")).to_contain_text("The newest 10 of 15")


@pytest.mark.parametrize(
    "path", ["/nowhere", "/vms/nobody", "/projects/none", "/plans/none", "/scopes/none/", "/hosts/"]
)
def test_an_unknown_address_gives_a_page(site, page, path):
    assert page.goto(site.url + path).status == 404
    expect(page.locator("h1")).to_have_text("Not found")
    assert site.get(f"/api/v1{path}x").json()["detail"]


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_with_long_names_nothing_is_off_the_screen(site, page, size):
    page.set_viewport_size(size)
    # The table of hosts by steps is a matrix, so on a phone it scrolls within its card.
    parts = "html, .card" + ":not(#heat)" * (size is PHONE)
    script = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.id)"
    for path in paths(site):
        page.goto(site.url + path)
        assert page.locator(parts).evaluate_all(script) == [], path

    page.goto(f"{site.url}/decisions/{site.refused['id']}")
    assert page.locator("#funnel").bounding_box()["height"] < 400
    page.locator("#funnel").get_by_text("filter_correct_az", exact=True).click()
    expect(page.locator("#funnel").get_by_text(node(9))).to_be_visible()


def test_on_a_phone_the_feed_is_readable_and_an_update_keeps_the_scroll(up, page):
    site = up(host(node(1)))
    for number in range(8):
        site.place(f"vm-{number}")
    page.set_viewport_size(PHONE)
    page.goto(site.url)
    for label in ("Host", "Why"):
        box = page.locator(f"#decisions td[data-label={label}]").first.bounding_box()
        assert PHONE["width"] * 0.8 < box["x"] + box["width"] <= PHONE["width"]

    page.evaluate("scrollTo(0, 900)")
    site.place("news")
    expect(page.get_by_role("link", name="news")).to_be_attached()
    assert page.evaluate("scrollY") >= 900
    expect(page.locator("#decisions td[data-label=Why]")).to_have_count(9)


def test_on_a_phone_the_answer_is_in_sight_after_try_it(site, page):
    page.set_viewport_size(PHONE | {"height": 660})
    page.goto(f"{site.url}/try")
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    page.get_by_label("Existing VM").fill("web-1")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator(".lead")).to_be_in_viewport(ratio=1)
