"""`moorage doctor` on set-ups that are wrong."""

import json
import time

import pytest

from moorage.model.errors import InvalidInputError
from moorage.services.doctor.nova_conf import check_nova_conf
from moorage.services.doctor.traffic import check_traffic
from moorage.sources.nova_conf.reader import NovaConf
from tests.nova.fork import hosts_from
from tests.nova.placement import uuid_of
from tests.support.build import SECRET, host, nova_request, write_fleet
from tests.support.processes import Daemon, moorage

GOOD = f"""
[DEFAULT]
transport_url = rabbit://nova:{SECRET}%@mq/
[filter_scheduler]
available_filters = nova.scheduler.filters.all_filters
available_filters = moorage_nova_shim.filter.MoorageFilter
enabled_filters = ComputeFilter, MoorageFilter
weight_classes = nova.scheduler.weights.all_weighers,moorage_nova_shim.weigher.MoorageWeigher
build_failure_weight_multiplier = 1000000.0
[moorage]
broker_urls = amqp://nova:{SECRET}@mq/
on_error = "open"
[notifications]
notification_format = both
[oslo_messaging_notifications]
driver = messagingv2
"""


def findings_for(tmp_path, override, hosts=10, tenant_bound=()):
    files = [tmp_path / "nova.conf", tmp_path / "override.conf"]
    for file, text in zip(files, (GOOD, override), strict=True):
        file.write_text(text)
    return check_nova_conf(NovaConf(files), hosts, tenant_bound)


@pytest.mark.parametrize(
    ("override", "facts", "level", "advice"),
    [
        ("", {}, "ok", ""),
        ("", {"hosts": 1_001}, "problem", "max_placement_results to 1,001"),
        ("[scheduler]\nmax_placement_results=2000", {"hosts": 1_001}, "ok", ""),
        ("[filter_scheduler]\nhost_subset_size = 3", {}, "problem", "host_subset_size = 1"),
        ("[filter_scheduler]\nram_weight_multiplier = -500", {}, "problem", "above 510"),
        ("[filter_scheduler]\nenabled_filters = MoorageFilter,X", {}, "problem", "End ["),
        ("[filter_scheduler]\nenabled_filters = X", {}, "problem", "Add the shim"),
        ("[moorage]\non_error =", {}, "problem", "open or closed"),
        ("[notifications]\nnotification_format = unversioned", {}, "warning", "= versioned"),
        ("[api]\nlist_records_by_skipping_down_cells = False", {}, "warning", "= true"),
        ("", {"tenant_bound": ["a"]}, "warning", "overruleNova"),
    ],
)
def test_each_wrong_setting_of_novas_comes_with_its_cure(tmp_path, override, facts, level, advice):
    [finding] = findings_for(tmp_path, override, **facts)
    assert (finding.level, advice in finding.advice) == (level, True)


@pytest.mark.parametrize("text", [f"password = {SECRET}", f"[a]\n{SECRET}"])
def test_a_broken_file_is_named_and_not_quoted(tmp_path, text):
    with pytest.raises(InvalidInputError, match=r"override\.conf: line \d is not valid") as error:
        findings_for(tmp_path, text)
    assert SECRET not in str(error.value)


@pytest.mark.parametrize(
    ("recent", "check", "text"),
    [
        ({"limit_reached": 1_000}, "requests", "stopped at 1,000"),
        ({"shortest_delay_seconds": -40}, "clocks", "40 s ahead"),
        ({"last_notification_at": 100}, "notifications", "None has come in the 13 min"),
    ],
)
def test_what_recent_traffic_gives_away(recent, check, text):
    healthy = {"requests": 1, "unvetted": 0, "limit_reached": 0, "unknown_hosts": []}
    healthy |= {"shortest_delay_seconds": 0.1, "placed_at": [200], "last_notification_at": 201}
    findings = check_traffic({"now": 1_000, "host_selector": {}, "recent": healthy | recent})

    [finding] = [one for one in findings if one.level != "ok"]
    assert (finding.check, text in finding.text) == (check, True)


def test_a_fleet_file_that_does_not_match_the_cloud(cloud, tmp_path):
    for name in ("a", "b", "c"):
        cloud.add_host(name)
    cloud.boot(uuid_of("vm"), "b")
    cloud.nova.now = time.time() + 3_600
    fleet = write_fleet(tmp_path / "fleet.json", [host("a"), host("b"), host("C.example.test")])
    with Daemon(tmp_path, "up", fleet=fleet) as up:
        assert hosts_from(up.ready().url, nova_request(hosts=["a", "c"])) == ["a"]
        flags = ["--json", "--url", up.url, "--openstack", "--openstack-poll-seconds", "0.1"]
        done = moorage("doctor", *flags, cwd=tmp_path)

    findings = list(map(json.loads, done.stdout.splitlines()))
    bad = [(one["check"], f"{one['text']} {one['advice']}") for one in findings if one["advice"]]
    assert done.returncode == 3
    expected = [
        ("clocks", "nova-api's clock is 60 min ahead"),
        ("host names", "Rename C.example.test to c."),
        ("usage", "b: Moorage has 0 of 64 vCPUs and 0 of 262,144 MiB in use; Placement 4 of 64"),
        ("requests", "1 of 1 recent request lack the mark"),
        ("host names", "Nova offered c, which the inventory lacks."),
        ("notifications", "None has come"),
        ("nova.conf", "It was not read."),
    ]
    assert [check for check, _ in bad] == [check for check, _ in expected]
    for (_, text), (_, part) in zip(bad, expected, strict=True):
        assert part in text
