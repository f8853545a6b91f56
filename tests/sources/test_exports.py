"""Fleets from what the `openstack` command prints."""

import json
import re
from functools import partial

import pytest

from moorage.model.errors import InvalidInputError
from moorage.model.resources import GIB, MIB
from moorage.sources.exports.export import Ratios
from moorage.sources.fleet_file import read_fleet
from tests.sources import export
from tests.sources.export import DB, GROUP, WEB_1, WEB_2, as_csv, as_table, lists, save
from tests.support.build import SECRET


def read(path, ratios=Ratios(1, 1)):  # noqa: B008
    """The objects, and the warnings as one text."""
    warnings = []
    fleet = read_fleet(path, ratios, warnings.append, is_whole=True)
    return {key: one.obj for key, one in fleet.items()}, "\n".join(warnings)


def without(*names):
    return {name: records for name, records in lists().items() if name not in names}


def without_column(name, *columns):
    records = [{k: v for k, v in one.items() if k not in columns} for one in lists()[name]]
    return lists() | {name: records}


def test_the_lists_together_make_hosts_flavors_and_vms(tmp_path):
    fleet, warnings = read(save(tmp_path))

    first, db = fleet["Hypervisor/cmp-1"], fleet[f"VirtualMachine/{DB}"]
    assert (first.capacity, first.allocation) == ((8, 32 * GIB), (6, 20 * GIB))
    assert (first.zone, first.instances) == ("az-a", {WEB_1, DB})
    assert (first.labels["rack"], first.labels["aggregate"]) == ("r1", "rack one")
    assert [n for n in range(1, 6) if fleet[f"Hypervisor/cmp-{n}"].faults] == [4, 5]
    assert (db.display_name, db.host, db.size, db.project) == ("db", "cmp-1", (4, 16 * GIB), "p1")
    assert (db.profile.is_bfv, db.profile.flavor) == (True, fleet["Flavor/large"])
    assert fleet["Flavor/large"].extra_specs["quota:hw_version"] == "v2"
    web = fleet[f"VirtualMachine/{WEB_2}"]
    assert (web.group, web.server.group_policy) == (GROUP, "anti-affinity")
    assert f"VirtualMachine/{GROUP}" not in fleet
    assert SECRET not in repr(fleet)
    [warning] = warnings.splitlines()
    assert "does not tell disk, NUMA cells or devices" in warning


SAVED = {
    "json": ("json", None),
    "yaml": ("yaml", None),
    "bordered": ("txt", None),
    "bordered, no suffix": ("", as_table),
    "bordered, named csv": ("csv", as_table),
    "semicolons": ("csv", partial(as_csv, separator=";")),
    "tabs": ("tsv", partial(as_csv, separator="\t")),
    "csv, named txt": ("txt", as_csv),
    "json, named txt": ("txt", json.dumps),
    "yaml, named out": ("out", export.FORMATS["yaml"]),
    "upper case": ("csv", partial(as_csv, heading=str.upper)),
    "lower case": ("csv", partial(as_csv, heading=str.lower)),
    "underscores": ("csv", partial(as_csv, heading=lambda name: name.replace(" ", "_"))),
    "bordered, upper case": ("txt", partial(as_table, heading=str.upper)),
    "json, lower case": (
        "json",
        lambda rows: json.dumps([{k.lower(): v for k, v in one.items()} for one in rows]),
    ),
    "title row": ("csv", lambda rows: "Region one, as of May\n\n" + as_csv(rows)),
    "empty rows": ("csv", lambda rows: as_csv(rows).replace("\r\n", "\n,,\n\n")),
    "in Markdown": ("csv", lambda rows: f"```csv\n{as_csv(rows)}```\n"),
    "with a prompt": ("txt", lambda rows: f"$ openstack list\n{as_table(rows)}$ \n"),
    "indented": ("txt", lambda rows: re.sub("(?m)^", "    ", as_table(rows))),
    "narrow terminal": ("txt", partial(as_table, widest=29)),
    "narrower terminal": ("txt", partial(as_table, widest=15)),
    "PowerShell": ("txt", lambda rows: as_table(rows).replace("\n", "\r\n").encode("utf-16")),
    "Excel": ("csv", lambda rows: as_csv(rows, ";").encode("cp1252")),
    "columns reversed": ("csv", lambda rows: as_csv([dict(reversed(r.items())) for r in rows])),
    "rows reversed": ("csv", lambda rows: as_csv(rows[::-1])),
}


@pytest.mark.parametrize(("suffix", "write"), SAVED.values(), ids=SAVED)
def test_every_way_of_saving_them_reads_the_same(tmp_path, suffix, write):
    assert read(save(tmp_path / "odd", None, suffix, write)) == read(save(tmp_path / "clean"))


def test_the_files_names_do_not_matter_and_one_file_may_hold_every_table(tmp_path):
    clean = read(save(tmp_path / "clean"))
    swapped = dict(zip(lists(), reversed(lists().values()), strict=True))
    assert read(save(tmp_path / "swapped", swapped)) == clean
    (tmp_path / "all.log").write_text("$ openstack\n".join(map(as_table, lists().values())))
    assert read(tmp_path / "all.log") == clean


def test_a_table_of_the_least_width_loses_no_more_than_spaces_in_names(tmp_path):
    tables = lists()
    tables["servers"][1]["Name"], tables["aggregates"][0]["Name"] = "web-2", "rack-one"
    tables["flavors"].append(export.flavor("a-much-longer-name", 1, 512, {}))
    narrow = save(tmp_path / "narrow", tables, "txt", partial(as_table, widest=8))
    assert read(narrow) == read(save(tmp_path / "clean", tables))


def test_notes_beside_the_lists_are_skipped_and_named(tmp_path):
    clean, _ = read(save(tmp_path))
    (tmp_path / "empty-list.txt").write_text("\n")
    (tmp_path / "notes.txt").write_text("- ask about cmp-4\n" + as_table([{"Who": "us"}]))
    (tmp_path / "todo.txt").write_text("- ask: about cmp-4\n- [ ] and cmp-5\n")
    (tmp_path / "core").write_bytes(b"\x7fELF\x00\x00")
    fleet, warnings = read(tmp_path)
    assert (fleet, re.findall(r"(\w+)(?:.txt)?: skipped", warnings)) == (
        clean,
        ["core", "notes", "todo"],
    )


@pytest.mark.parametrize("suffix", export.FORMATS)
def test_a_hypervisor_list_alone_is_a_fleet_and_says_what_it_cannot_tell(tmp_path, suffix):
    fleet, warnings = read(save(tmp_path, None, suffix) / f"hypervisors.{suffix}", Ratios())
    assert [(obj.name, bool(obj.faults)) for obj in fleet.values()][2:4] == [
        ("cmp-3.example.test", False),
        ("cmp-4.example.test", True),
    ]
    assert fleet["Hypervisor/cmp-1.example.test"].allocation == (6, 20_992 * MIB)
    assert "ratios with --cpu-allocation-ratio and --ram-allocation-ratio" in warnings
    assert "does not tell which hosts are disabled" in warnings


def test_the_ratios_apply_to_what_is_not_reserved_and_round_down(tmp_path):
    fleet, _ = read(save(tmp_path), Ratios(2.9, 1.5))
    assert fleet["Hypervisor/cmp-3"].capacity == (23, 48 * GIB)


@pytest.mark.parametrize("suffix", export.FORMATS)
@pytest.mark.parametrize("name", without("hypervisors"))
def test_no_other_list_is_read_as_hosts(tmp_path, name, suffix):
    folder = save(tmp_path, {"hosts": lists()[name]}, suffix)
    with pytest.raises(InvalidInputError, match=f"lists {name}, but no hosts.*hypervisor list"):
        read(folder / f"hosts.{suffix}")


@pytest.mark.parametrize(
    ("tables", "warning"),
    [
        (without("flavors"), "flavor large, small have no known size"),
        (without("groups"), "no server group is listed, so plans may break any that exist"),
        (without_column("services", "Status"), "has no Status, so disabled hosts take VMs"),
        (without_column("hypervisors", "vCPUs Used", "Memory MB Used"), "the hosts look empty"),
        (without_column("flavors", "Properties"), "flavors.csv: has no extra specs"),
        (lists() | {"servers": lists()["servers"][1:]}, "more is in use on cmp-1"),
        (lists() | {"services": lists()["services"][:3]}, "no compute service is listed for cmp-3"),
        (
            lists() | {"hypervisors": lists()["hypervisors"][1:]},
            "left out: 2 servers on hosts that the fleet lacks",
        ),
        (
            {"hypervisors": [export.hypervisor(1), export.hypervisor(2, kind="ironic")]},
            "not KVM hosts: cmp-2.example.test",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_missing_is_named(tmp_path, tables, warning):
    assert warning in read(save(tmp_path, tables))[1]


def test_a_host_without_a_compute_service_takes_no_vms(tmp_path):
    fleet, _ = read(save(tmp_path, lists() | {"services": lists()["services"][:3]}))
    assert fleet["Hypervisor/cmp-3.example.test"].faults


@pytest.mark.parametrize(
    ("tables", "error"),
    [
        (without_column("hypervisors", "vCPUs", "Memory MB"), "--os-compute-api-version 2.87"),
        (without_column("servers", "Host"), "server list --long --all-projects"),
        (without_column("aggregates", "Hosts"), "aggregate list --long"),
        (without_column("servers", "Status"), "lists that Moorage reads, with all its columns"),
        (
            lists() | {"flavors": [export.flavor("f", 1, 1, "{'hw:cpu_policy': 'ded")]},
            "flavors.csv:2: properties: is cut off",
        ),
    ],
    ids=range(5),
)
def test_a_list_that_lacks_what_we_need_is_refused_with_the_remedy(tmp_path, tables, error):
    with pytest.raises(InvalidInputError, match=error):
        read(save(tmp_path, tables))


@pytest.mark.parametrize("cut", [-1, -2])
def test_a_bordered_table_that_is_cut_off_is_refused(tmp_path, cut):
    lines = as_table(lists()["hypervisors"]).splitlines(keepends=True)
    (tmp_path / "hosts.txt").write_text("".join(lines[:cut]))
    with pytest.raises(InvalidInputError, match="may be cut off"):
        read(tmp_path)


def test_capacity_drain_and_rebalance_work_on_it(cli, tmp_path):
    def ask(*words):
        ran = cli(*words, "--fleet", save(tmp_path, None, "txt"), "--json")
        assert ran.status == 0, ran
        assert "warning: a hypervisor list does not tell overcommit" in ran.err
        return ran.results[0]

    def fitting(*flags):
        return ask("capacity", "--flavor", "small", *flags)["status"]["flavors"][0]["placeableVms"]

    assert (fitting(), fitting("--cpu-allocation-ratio", 2)) == (1 + 3 + 4, 3 + 7 + 8)
    moves = {one["instance"]: one["destination"] for one in ask("drain", "cmp-1")["moves"]}
    assert (moves.keys(), moves[WEB_1]) == ({WEB_1, DB}, "cmp-3")
    assert ask("rebalance", "--even")["after"] == 50
