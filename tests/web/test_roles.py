"""Who may do what, over the API and in the browser."""

import re

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from fastapi.routing import APIRoute, iter_route_contexts
from playwright.sync_api import expect

from moorage.engine.pipeline import Registry
from moorage.model.errors import InvalidInputError
from moorage.services.process import Process
from moorage.settings.connection import ProducerSettings, ServerSettings
from moorage.settings.http import AccessSettings
from moorage.web.app import full_app
from moorage.web.context import WebContext
from moorage.web.guard import check_exposure
from moorage.web.roles import ROLES_BY_ROUTE
from tests.reservations.openstack_double import OpenStackDouble
from tests.support.build import SECRET, flavor, host, notification, nova_request, request, vm
from tests.support.processes import TIMEOUT, moorage
from tests.web.site import serving

FLEET = (host("a", used=(2, 8), listed=["x"]), host("b"), flavor("f", 2, 8), vm("x", "a", "f"))
ACCOUNTS = {
    "web_credentials": f"admin:{SECRET}",
    "viewer_credentials": f"other:pw viewer:{SECRET} both:{SECRET}",
    "operator_credentials": f"operator:{SECRET}",
    "producer_credentials": f"producer:{SECRET} both:{SECRET}",
}
PROBES = {"GET /healthz", "GET /readyz", "GET /metrics"}
HOOK = "POST /scheduler/{domain}/external"
SUBMITTING = {"POST /api/v1/requests", "POST /api/v1/events"}
SHARED = {"POST /api/v1/queries", "GET /openapi.json"}
WHAT_IF = {"POST /try", "POST /drain", "POST /api/v1/why"}


def application(tmp_path, **access):
    servers = ServerSettings(database_url=f"sqlite:///{tmp_path}/unused.db")
    web = WebContext.of(Process(servers, "default", Registry()), ProducerSettings())
    return full_app(web, AccessSettings(**access))


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    found = list(iter_route_contexts(application(tmp_path_factory.mktemp("app")).routes))
    # Another kind of route would not run the check of roles.
    assert all(isinstance(one.original_route, APIRoute) for one in found)
    return {f"{method} {one.path}" for one in found for method in one.methods}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("guarded"), *FLEET, **ACCOUNTS) as site:
        yield site


def call(site, method, path, user=None, **options):
    auth = user and (user, SECRET)
    return httpx.request(method, site.url + path, auth=auth, timeout=TIMEOUT, **options)


def status_of(http, route, prefix=""):
    method, template = route.split()
    path = re.sub(r"{.*?}", "nova", template)
    with http.stream(method, prefix + path, json={"type": "vm.deleted"}) as response:
        return response.status_code


@pytest.mark.parametrize("user", [None, "wrong", "viewer", "operator", "producer", "both", "admin"])
def test_every_route_with_every_role(guarded, routes, user):
    reading = {one for one in routes if one.startswith("GET") and "/commitments/v1" not in one}
    viewer, producer = reading | WHAT_IF | SHARED, {HOOK} | SUBMITTING | SHARED
    allowed = PROBES | {
        "viewer": viewer,
        "producer": producer,
        "both": viewer | producer,
        "operator": routes - {HOOK},
        "admin": routes,
    }.get(user, set())

    with httpx.Client(base_url=guarded.url, auth=user and (user, SECRET), timeout=TIMEOUT) as http:
        statuses = {route: status_of(http, route) for route in routes}
        in_a_scope = {
            route: status_of(http, route, "/scopes/default") for route in routes - allowed
        }

    refusal = 401 if user in {None, "wrong"} else 403
    assert {route for route, status in statuses.items() if status == refusal} == routes - allowed
    assert not {401, 403, 500} & {statuses[route] for route in allowed}
    assert set(in_a_scope.values()) <= {refusal, 404}


def test_the_table_of_roles_has_every_route_and_no_other(routes):
    assert ROLES_BY_ROUTE.keys() == routes - PROBES


@pytest.mark.parametrize("access", [{}, {"web_credentials": "admin:pw"}])
def test_a_new_route_is_closed(tmp_path, access):
    app = application(tmp_path, **access)
    app.add_api_route("/api/v1/new", lambda: "open")
    http = httpx.AsyncClient(transport=httpx.ASGITransport(app), auth=("admin", "pw"))
    with start_blocking_portal() as thread:  # The browser has this thread's event loop.
        answer = thread.call(http.get, "http://localhost/api/v1/new")
    assert (answer.status_code, answer.json()) == (403, {"detail": "no role may use this route"})


def test_a_producer_reports_what_happened_but_changes_no_promise(guarded):
    def sent(event):
        return call(guarded, "POST", "/api/v1/events", "producer", json=event)

    assert sent({"type": "vm.deleted", "instance": "gone"}).json()["by"] == "producer"
    assert sent(notification("instance.delete.end", "gone")).status_code == 200
    applied = {"type": "object.applied", "object": host("mine")}
    for event in (applied, applied | {"event_type": "x"}, {"type": "plan.changed"}, [], {}):
        assert "needs the role operator, and producer has producer" in sent(event).json()["detail"]
    disguised = sent(applied | {"oslo.message": "{}"})
    assert disguised.json()["outcome"] != "applied"
    smuggled = call(guarded, "POST", "/api/v1/requests", "producer", json=applied)
    assert smuggled.json()["outcome"] == "rejected"


def test_the_journal_says_who_and_no_log_has_a_password(guarded):
    call(guarded, "POST", "/api/v1/requests", "admin", json=request("admins"))
    event = {"type": "object.applied", "object": flavor("new", 1, 1)}
    receipt = call(guarded, "POST", "/api/v1/events", "operator", json=event).json()

    journal = call(guarded, "GET", "/api/v1/journal", "viewer")
    results = {one["result"]["seq"]: one["result"] for one in journal.json()["entries"]}
    assert results[receipt["seq"]]["by"] == "operator"
    assert "admin" in {one.get("by") for one in results.values()}
    assert SECRET not in journal.text + guarded.log_file.read_text()


def test_an_operator_drains_pauses_and_cancels_and_a_viewer_only_watches(guarded, browser):
    def signed_in(user):
        page = browser.new_page(http_credentials={"username": user, "password": SECRET})
        page.goto(f"{guarded.url}/drain?host=a")
        expect(page.locator("header")).to_contain_text(f"{user}, {user}")
        return page

    with signed_in("operator") as operator, signed_in("viewer") as viewer:
        expect(viewer.locator("#carry-out")).to_contain_text("needs the operator role")
        operator.get_by_label("Reason").fill("new disks")
        operator.get_by_role("button", name="Disable 1 host and migrate 1 VM").click()
        operator.wait_for_url("**/plans/drain-*")
        viewer.goto(operator.url)
        assert viewer.locator("main button").count() == 0

        operator.get_by_role("button", name="Pause").click()
        expect(viewer.locator("#summary .badge")).to_have_text("paused")
        operator.get_by_text("Cancel the plan").click()
        operator.get_by_role("button", name="Yes, cancel it").click()
        expect(viewer.locator("#summary .badge")).to_have_text("cancelled")
        expect(viewer.locator(".progress span")).to_have_text("None moved, 1 skipped")
        expect(viewer.locator("main")).not_to_contain_text("no longer kept")
        expect(viewer.locator("#steps b")).to_have_text(["By operator."] * 3)

        refused = call(guarded, "POST", httpx.URL(viewer.url).path, "viewer", data={"action": "x"})
        assert "You may not do that" in refused.text


def test_keystone_tokens_have_the_roles_of_their_scope(up, browser):
    roles = {"viewer_roles": "Reader@system", "operator_roles": "member@other"}
    with OpenStackDouble() as keystone:
        site = up(
            *FLEET,
            keystone_url=keystone.url,
            producer_roles="service@p1",
            hook_credentials=f"nova:{SECRET}",
            operator_credentials=f"operator:{SECRET}",
            **roles,
        )

        def status(token, method="GET", path="/api/v1/status", **options):
            return call(site, method, path, headers={"X-Auth-Token": token}, **options).status_code

        hook = {"method": "POST", "path": "/scheduler/nova/external"}
        hook["json"] = nova_request(hosts=["b"])
        assert status("reader-token") == 200
        assert status("reader-token", "POST", "/api/v1/dead/purge") == 403
        assert (status("limes-token"), status("member-token"), status("forged")) == (403, 403, 401)
        assert (status("limes-token", **hook), status("reader-token", **hook)) == (200, 401)
        assert call(site, "GET", "/api/v1/status", "nova").status_code == 401
        headers = {"X-Auth-Token": "limes-token"}
        placed = call(site, "POST", "/api/v1/requests", json=request(), headers=headers)
        assert placed.json()["by"] == "limes@Default"

        login = {"username": "keystone", "password": "reader-token"}
        with browser.new_page(http_credentials=login) as page:
            page.goto(f"{site.url}/fleet")
            expect(page.locator("header")).to_contain_text("reader@Default, viewer")

        keystone.broken = True
        assert status("unseen-token") == 503
        assert call(site, "GET", "/api/v1/status", "operator").status_code == 200


def test_settings_that_cannot_work_are_refused(tmp_path):
    check_exposure("192.0.2.1", AccessSettings(viewer_credentials=["a:b", "c:d"]))
    with pytest.raises(InvalidInputError, match="need the setting keystone_url"):
        application(tmp_path, viewer_roles="reader")
    done = moorage("up", cwd=tmp_path, viewer_credentials=f"a:b {SECRET}")
    assert "viewer_credentials: must be user:password" in done.stderr
    assert SECRET not in done.stderr
    with pytest.raises(InvalidInputError, match="must be user:password"):
        AccessSettings.load({"viewer_credentials": " "}, {})
