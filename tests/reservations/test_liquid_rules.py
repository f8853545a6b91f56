"""LIQUID's formats, without a server."""

import pytest

from moorage.model.errors import InvalidInputError
from moorage.model.proposals import ChangeCommitments
from moorage.model.resources import GIB
from moorage.model.text import rfc3339
from moorage.wire.fields import validated
from moorage.wire.liquid.catalog import Catalog, GroupOptions
from moorage.wire.liquid.changes import BatchRejectedError, ChangeRequest, QuotaRequest
from moorage.wire.liquid.listing import Listed, plan_limes_sync
from moorage.wire.liquid.reports import ProjectFacts, usage_report
from tests.reservations.ledger import FLAVORS, ID, V1, Ledger, terms
from tests.support.build import flavor, host, obj, vm
from tests.support.core import START

RAM, CORES = "hw_version_v1_ram", "hw_version_v1_cores"
SOLD = {"handlesCommitments": True, "hasQuota": True}


def cloud(*more):
    return Ledger(*FLAVORS, host("h1"), host("h2"), *more)


def catalog(ledger, **ram):
    options = GroupOptions.model_validate({"ram": SOLD | ram, "cores": SOLD, "instances": SOLD})
    return Catalog(ledger.state.flavor_groups(), {"*": options})


def change(*moves, confirmed=(0, 0), guaranteed=(0, 0), **more):
    totals = {
        f"total{state}{when}": amount
        for state, amounts in (("Confirmed", confirmed), ("Guaranteed", guaranteed))
        for when, amount in zip(("Before", "After"), amounts, strict=True)
    }
    listed = [
        {"uuid": ID, "oldStatus": old, "newStatus": new, "amount": amount, **more}
        for old, new, amount in moves
    ]
    return totals | {"commitments": listed}


def asked(resource=RAM, dry_run=False, **by_project):
    changes = {name: {"byResource": {resource: one}} for name, one in by_project.items()}
    return validated(ChangeRequest, {"az": "az-a", "dryRun": dry_run, "byProject": changes})


def test_info_and_its_digest_follow_flavors_units_and_flags():
    ledger = cloud()
    info = catalog(ledger, ramUnitGiB=480).info()["resources"]
    assert [info[name]["unit"] for name in info] == ["480 GiB", "piece", "piece"]
    assert [info[name]["handlesCommitments"] for name in info] == [True, True, False]
    assert info[RAM]["attributes"] == {"ramCoreRatio": 4}
    mixed = catalog(cloud(flavor("wide", 16, 32, V1)))
    assert mixed.info()["resources"][RAM]["attributes"] == {
        "ramCoreRatioMin": 2,
        "ramCoreRatioMax": 4,
    }
    others = (
        catalog(ledger),
        catalog(ledger, ramUnitGiB=2),
        catalog(ledger, hasQuota=False),
        mixed,
    )
    assert len({one.digest for one in others}) == 4
    assert catalog(cloud()).digest == catalog(ledger).digest


@pytest.mark.parametrize(
    ("given", "needed"),
    [
        (change((None, "confirmed", 5), confirmed=(0, 5)), True),
        (change((None, "guaranteed", 5), guaranteed=(0, 5)), True),
        (change(("confirmed", "superseded", 5), confirmed=(5, 0)), True),
        (change(("confirmed", "confirmed", 5), oldExpiresAt=rfc3339(START)), True),
        (change((None, "planned", 5)), False),
        (change(("confirmed", "expired", 5), confirmed=(9, 4)), False),
        (change(("confirmed", None, 5), confirmed=(9, 4)), False),
        (change(("guaranteed", "confirmed", 5), confirmed=(0, 5), guaranteed=(5, 0)), False),
        (change(("confirmed", None, 4), (None, "confirmed", 4), confirmed=(4, 4)), False),
    ],
)
def test_which_batches_need_confirmation(given, needed):
    batch = asked(p1=given).batch(catalog(cloud()), {}, START)
    assert {one.allow_rejection for one in batch.applied} <= {needed}
    assert asked(p1=given).needs_confirmation() == needed


def test_a_transfer_to_a_project_that_sorts_first_works_on_a_full_cloud():
    ledger = cloud()
    ledger.commit(terms(512, projectID="z"))
    request = asked(
        a=change((None, "confirmed", 16), confirmed=(0, 16)),
        z=change(("confirmed", None, 16), confirmed=(16, 0)),
    )
    ledger.propose(request.batch(catalog(ledger, ramUnitGiB=32), {}, START))
    assert ({one.project for one in ledger.slots()}, sum(ledger.sizes())) == ({"a"}, 512)


def test_a_dry_run_tries_the_net_growth_for_the_lowest_project():
    request = asked(dry_run=True, b=change(confirmed=(0, 9)), a=change(guaranteed=(4, 0)))
    batch = request.batch(catalog(cloud()), {}, START)
    assert batch.dry_run
    assert [(one.project, one.amount) for one in batch.applied] == [("a", 5 * GIB)]
    assert request.batch(catalog(cloud(), handlesDryRun=False), {}, START).applied == ()


@pytest.mark.parametrize(
    ("resource", "given", "words"),
    [
        (RAM, change((None, "confirmed", 1), uuid="a/b/c/d"), "6 to 40"),
        (RAM, change((None, "sold", 1)), "unknown status"),
        (RAM, change((None, "confirmed", 2**63)), "more than any cloud"),
        ("hw_version_v2_ram", change((None, "confirmed", 1)), "unknown resource"),
        ("hw_version_v1_instances", change((None, "confirmed", 1)), "does not handle"),
    ],
)
def test_what_rejects_a_batch_outright(resource, given, words):
    with pytest.raises(BatchRejectedError, match=words):
        asked(resource, p1=given).batch(catalog(cloud()), {}, START)


def test_usage_and_quota_share_one_unit_and_no_quota_stays_minus_one():
    specs = V1 | {"hw_video:ram_max_mb": "16"}
    spec = {"vcpus": 2, "memoryMB": 48 * 1024 - 16, "diskGB": 64, "extraSpecs": specs}
    ledger = cloud(obj("Flavor", "short", spec))
    ledger.commit(terms(64))
    for name in "ab":
        ledger.apply(vm(name, "h1", "short", project="p1"))
    sold = catalog(ledger, ramUnitGiB=32)
    body = {"resources": {RAM: {"perAZ": {"az-a": {"quota": 5}, "az-z": {"quota": 1}}}}}
    ledger.propose(validated(QuotaRequest, body).event("p1", sold, ["az-a"]))
    assert [one.limits for one in ledger.state.quotas.values()] == [{RAM: 160}]
    report = usage_report(sold, ProjectFacts.of(ledger.state, "p1"), ["az-a", "az-z"])["resources"]
    assert report[RAM]["perAZ"] == {
        "az-a": {"usage": 3, "quota": 5},
        "az-z": {"usage": 0, "quota": -1},
    }
    first, second = report["hw_version_v1_instances"]["perAZ"]["az-a"]["subresources"]
    assert [one["attributes"]["commitment_id"] for one in (first, second)] == [ID, None]
    assert first["attributes"]["flavor"] == {
        "name": "short",
        "vcpu": 2,
        "ram_mib": 49_136,
        "disk_gib": 64,
        "video_ram_mib": 16,
    }
    body["resources"][RAM]["perAZ"]["az-a"]["quota"] = 2**62
    with pytest.raises(InvalidInputError, match="too large"):
        validated(QuotaRequest, body).event("p1", sold, ["az-a"])


def test_the_sync_repairs_both_types_skips_oddities_and_keeps_what_limes_omits():
    ledger = cloud(host("far", zone="az-b"))
    ledger.commit(*(terms(32, uuid) for uuid in ("omitted", "moved-zone", "finished")))
    ledger.commit(terms(32, "lapsed", endTime=rfc3339(START - 1)))

    def listed(uuid, **fields):
        entry = {"uuid": uuid, "resource_name": RAM, "availability_zone": "az-a", "amount": 32}
        return Listed("p1", "d1", "acme", entry | {"status": "confirmed", "unit": "GiB"} | fields)

    listing = [
        listed("missed", amount=9_999),
        listed("missed-cores", resource_name=CORES, unit=""),
        listed("finished", status="superseded"),
        listed("never-ours", status="expired"),
        listed("another-service", resource_name="capacity"),
        listed("moved-zone", availability_zone="az-b"),
        listed("odd-unit", unit="MiB"),
        listed("odd-state", status="new"),
        listed("odd-group", resource_name="hw_version_v9_ram"),
        listed("odd-amount", amount="many"),
    ]

    def planned():
        ours = {one.uuid: one for one in ledger.state.commitments.values()}
        return plan_limes_sync(listing, ours, catalog(ledger), {"az-a", "az-b"}, START)

    plan = planned()
    assert [one.uuid for one in plan.applied] == ["missed", "missed-cores", "finished"]
    assert (plan.deleted, plan.unlisted) == (["lapsed"], ["omitted"])
    assert set(plan.skipped) == {"moved-zone", "odd-unit", "odd-state", "odd-group", "odd-amount"}
    ledger.propose(ChangeCommitments(tuple(plan.applied), tuple(plan.deleted)))
    assert (ledger.commitment("missed").reason, ledger.sizes("omitted")) == ("Reserving", [32])
    assert (planned().applied, planned().deleted) == ([], [])
