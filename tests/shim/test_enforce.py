"""Nova follows Moorage's order and its refusals."""

import pytest

from tests.shim.moorage_site import MOORAGE_ORDER, NODES, NOVA_ORDER, until
from tests.shim.nova_process import FILTERS, new_id


def test_a_create_goes_to_the_host_that_moorage_holds(nova, site, start):
    start()
    server = new_id()

    assert nova.schedule(server) == MOORAGE_ORDER
    assert until(lambda: site.holds(server)) == {server: ["kvm-a"]}
    (decision,) = until(lambda: site.decisions(server))
    understood = {"project": "tenant", "zone": "az-a", "intent": "create", "memory_mb": 1024}
    assert understood.items() <= decision["request"].items()


def test_an_anti_affinity_batch_of_three_holds_three_hosts_and_only_queries_for_alternates(
    nova, site, start
):
    start()
    servers = [new_id() for _ in range(3)]

    chosen = nova.call("schedule", instances=servers, policy="anti-affinity")

    assert chosen == [["kvm-a", "kvm-d"], ["kvm-b", "kvm-d"], ["kvm-c", "kvm-d"]]
    asked = site.requests.mentioning(*servers)
    about = [message["body"]["spec"]["nova_object.data"]["instance_uuid"] for message in asked]
    assert about == servers
    assert [one["body"]["spec"]["nova_object.data"]["num_instances"] for one in asked] == [3, 2, 1]
    assert len({message["properties"]["message_id"] for message in asked}) == 3
    until(lambda: len(site.decisions(*servers)) == 3)
    assert site.holds(*servers) == {
        server: [host] for server, host in zip(servers, MOORAGE_ORDER, strict=True)
    }


@pytest.mark.parametrize(
    ("task_state", "intent"),
    [("migrating", "live_migration"), ("rebuilding", "evacuate"), ("resize_prep", "resize")],
)
def test_a_move_is_named_although_nova_does_not_mark_it(nova, site, start, task_state, intent):
    start()
    server = new_id()
    nova.call("add_server", instance=server, host="kvm-a", task_state=task_state)

    assert nova.schedule(server, moving=True, ignore_hosts=["kvm-a"]) == ["kvm-b", "kvm-c", "kvm-d"]
    assert until(lambda: site.decisions(server))[0]["request"]["intent"] == intent
    assert until(lambda: site.holds(server)) == {server: ["kvm-b"]}
    (sent,) = site.requests.mentioning(server)
    assert sent["body"]["spec"]["nova_object.data"]["scheduler_hints"]["source_host"] == ["kvm-a"]


@pytest.mark.parametrize("case", ["unshelve", "unreadable", "switched off"])
def test_a_move_that_cannot_be_named_is_placed_like_a_create(nova, site, start, case):
    start(identify_moves=case != "switched off")
    server = new_id()
    if case == "unshelve":
        nova.call("add_server", instance=server, host=None, task_state="unshelving")
    elif case == "switched off":
        nova.call("add_server", instance=server, host="kvm-d", task_state="migrating")

    assert nova.schedule(server, moving=True) == MOORAGE_ORDER
    assert until(lambda: site.decisions(server))[0]["request"]["intent"] == "create"
    assert ("Could not read server" in nova.log) == (case == "unreadable")


def test_a_refusal_stands_even_when_failing_open_and_is_explained(nova, site, start):
    start(on_error="open")
    server = new_id()

    assert nova.schedule(server, memory_mb=11_000_000) is None
    (decision,) = until(lambda: site.decisions(server))
    assert decision["outcome"] == "no_host"
    assert decision["explanation"]
    assert f"Moorage refused server {server}: {decision['explanation']}" in nova.log


def test_a_batch_that_is_refused_halfway_gives_its_holds_back(nova, site, start):
    start()
    servers = [new_id() for _ in range(3)]

    # Only kvm-a and kvm-b have this much room.
    assert nova.call("schedule", instances=servers, memory_mb=7_000_000) is None
    until(lambda: len(site.decisions(*servers)) == 5)
    causes = [decision["cause"] for decision in site.decisions(*servers)]
    assert causes == [None, None, "filter_has_enough_capacity", "nova_batch", "nova_batch"]
    until(lambda: not site.holds(*servers))


def test_hosts_that_moorage_does_not_know_keep_novas_order(nova, site, start):
    nodes = [
        {"host": f"ironic-{host}", "node": f"metal-{host}-{node}", "free_mb": 9000 * host + node}
        for host, node in [(1, 1), (2, 1), (2, 2), (3, 1)]
    ]
    start(nodes)
    server = new_id()

    assert nova.schedule(server) == ["ironic-3", "ironic-2", "ironic-2"]
    assert until(lambda: site.decisions(server))[0]["outcome"] == "passed"


@pytest.mark.parametrize("weight_per_rank", [None, 10_000_000])
def test_a_host_that_nova_shuns_is_not_held(nova, site, start, weight_per_rank):
    failing = NODES[0] | {"node": "kvm-a.failing", "failed_builds": 1}
    start([failing, *NODES[1:]], weight_per_rank=weight_per_rank)
    server = new_id()

    assert nova.schedule(server) == ["kvm-b", "kvm-c", "kvm-d"]
    assert until(lambda: site.decisions(server))[0]["held"] == ["kvm-b"]


def test_the_hold_follows_when_the_first_claim_is_lost(nova, site, start):
    start()
    server = new_id()
    nova.call("lose_claims", count=1)

    assert nova.schedule(server)[0] == "kvm-b"
    until(lambda: site.holds(server) == {server: ["kvm-b"]})


def test_a_refusal_by_one_of_novas_filters_is_recorded(nova, site, start):
    start(filters=FILTERS.replace("MoorageFilter", "JsonFilter,MoorageFilter"))
    server = new_id()

    assert nova.schedule(server, hints={"query": ['["<", "$free_ram_mb", 0]']}) is None
    (decision,) = until(lambda: site.decisions(server))
    assert (decision["cause"], decision["funnel"]) == (
        "nova_filters",
        [{"step": "JsonFilter", "removed": 4}],
    )


def test_rebuilds_and_forced_hosts_do_not_ask(nova, start, dead_broker):
    start(broker_urls=dead_broker)
    rebuild = {"hints": {"_nova_check_type": ["rebuild"]}, "moving": True}

    assert nova.schedule(force_hosts=["kvm-c"], **rebuild) == ["kvm-c"]
    assert nova.schedule(force_hosts=["kvm-c"]) == ["kvm-c"]
    assert nova.schedule() is None


def test_switched_off_the_shim_needs_no_settings_and_changes_nothing(nova):
    nova.start(NODES, mode="off")

    assert nova.schedule() == NOVA_ORDER
    assert "No decision" not in nova.log


def test_simultaneous_requests_each_get_their_own_answer(nova, start):
    start()
    hosts = [node["host"] for node in NODES]
    ignored = [hosts[index % 4] for index in range(12)]
    requests = [{"instances": [new_id()], "ignore_hosts": [host]} for host in ignored]

    assert nova.call("schedule_at_once", requests=requests) == [
        [[host for host in hosts if host != left_out]] for left_out in ignored
    ]


def test_a_forked_worker_and_its_parent_do_not_share_a_connection(nova, site, start):
    start()
    parent_servers, child_servers = ([new_id() for _ in range(4)] for _ in range(2))
    assert nova.schedule(parent_servers[0]) == MOORAGE_ORDER  # Leaves a connection to inherit.
    # A real scheduler forks before it schedules, so none of its messages is in flight then.
    until(lambda: "hold.claimed" in str(site.results.mentioning(parent_servers[0])))

    in_parent, in_child = nova.call(
        "schedule_across_fork",
        parent=[{"instances": [server]} for server in parent_servers[1:]],
        child=[{"instances": [server], "ignore_hosts": ["kvm-a"]} for server in child_servers],
    )
    nova.call("reap")

    assert in_parent == [[MOORAGE_ORDER]] * 3
    assert in_child == [[["kvm-b", "kvm-c", "kvm-d"]]] * 4
    # The broker gives each channel a reply address of its own.
    of_parent, of_child = (
        {message["properties"]["reply_to"] for message in site.requests.mentioning(*servers)}
        for servers in (parent_servers, child_servers)
    )
    assert of_parent
    assert of_child
    assert of_parent.isdisjoint(of_child)
