"""Two scopes that select the same host."""

from tests.servers.polling import until
from tests.support.build import host, request, write_fleet


def test_the_second_scope_is_refused_the_host_until_the_first_is_done_with_it(stack):
    stack.fleet(host("shared", gib=16), host("own", gib=1))
    stack.worker(host_absence_seconds=1).ready()
    west = write_fleet(stack.folder / "west.json", [host("shared", gib=16), host("west", gib=1)])
    stack.worker(scope="west", fleet=west).ready()
    client = stack.client()
    assert client.call(request("x"))["host"] == "shared"
    assert client.call(request("y"), "request.west")["outcome"] == "no_host"
    status = stack.run("status", scope="west")
    assert (status.returncode, "shared (scope 'default')" in status.stdout) == (3, True)
    assert stack.run("status").returncode == 0
    added = client.call({"type": "object.applied", "object": host("own")}, "event.west")
    assert (added["outcome"], "scope 'default'" in added["explanation"]) == ("rejected", True)

    stack.fleet(host("own", gib=1))
    until(lambda: client.call(request("y"), "query.west")["host"] == "shared")
    deleted = client.wait(lambda: client.published("reservation.deleted"))
    assert [one["reason"] for one in deleted] == ["host_gone"]
    assert stack.run("status", scope="west").returncode == 0


def test_a_host_that_both_scopes_already_have_is_dropped_by_the_second(stack):
    """As after an upgrade from a release that kept no claims."""
    stack.fleet(host("shared"))
    west, client = stack.worker(scope="west").ready(), stack.client()
    client.call({"type": "object.applied", "object": host("by-event")}, "event.west")
    west.terminate()
    stack.sql("DELETE FROM moorage_host")
    stack.worker().ready()
    client.event({"type": "object.applied", "object": host("by-event")})
    stack.worker(scope="west").ready()
    assert client.call(request(), "request.west")["candidates"] == 0
    assert client.call(request())["candidates"] == 2
