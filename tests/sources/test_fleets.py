"""Fleet files as people save them."""

import gzip
import json
import re

import pytest
import yaml

from moorage.model.errors import InvalidInputError
from moorage.sources.fleet_file import read_fleet
from tests.support.build import flavor, host, slot, vm

CSV = "name,zone,vcpus,memory_mb,used_vcpus,traits\nkai-ö,az-a,64,262144,1.5,A B\n007,,32,1024,,\n"
OBJECTS = [host("a"), slot("s", "a", 1, 1), flavor("f", 1, 2), vm("vm", "a", "f")]
# Test ids are made from this, and they must be the same in every test process.
PACKED = gzip.compress(CSV.encode(), mtime=0)


@pytest.fixture
def read(tmp_path):
    def read(content, name="fleet.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {key: observed.obj for key, observed in read_fleet(path).items()}

    return read


def test_a_csv_fleet(read):
    first, second = read(CSV).values()
    assert (first.name, first.zone, first.traits) == ("kai-ö", "az-a", {"A", "B"})
    assert (first.capacity, first.allocation) == ((64, 256 * 2**30), (1.5, 0))
    assert (second.name, second.zone, second.capabilities["hypervisor_type"]) == ("007", "", "QEMU")


@pytest.mark.parametrize(
    "saved",
    [
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("cp1252"),
        PACKED,
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", ";").replace("1.5", "1,5").replace("262144", "262.144"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        CSV.replace("262144", '"262,144"').replace("A B", '"A,B"'),
        CSV.replace(",64,", ",64.0,"),
        CSV.replace("\n", "\n\n,,,,,\n"),
        CSV.replace("\n", ",,\n"),
        "Hosts of region one, as of May\n\n" + CSV,
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace("name,zone,vcpus,memory_mb,used_vcpus", "Name,ZONE,vCPUs,Memory MB,Used vCPUs"),
        CSV.replace("zone", "Availability Zone").replace("used_vcpus", "vCPUs Used"),
        CSV + CSV,
    ],
    ids=lambda saved: ascii(saved)[:40],
)
def test_other_ways_of_saving_it_read_the_same(read, saved):
    assert read(saved) == read(CSV)


def test_columns_of_other_resources_are_kept(read):
    text = "name,vcpus,memory_mb,Disk GB,GPUs,used_gpus,gpu,rack\na,4,1024,900,2,1,A100,7\n"
    [found] = read(text).values()
    assert found.other_capacity == (("disk_gb", 900), ("gpus", 2))
    assert found.other_allocation == (("gpus", 1),)


@pytest.mark.parametrize(
    ("saved", "error"),
    [
        (CSV.replace("memory_mb", "memory_gb"), "missing: memory_mb"),
        (CSV.replace("used_vcpus", "used_vcpu"), "did you mean 'used_vcpus'"),
        (CSV.replace("used_vcpus", "free_cores"), "free_cores: is not read"),
        ("vcpus,name,memory_mb\n#DIV/0!,a,1\n", "fleet.csv:2: vcpus"),
        (CSV.replace(",32,", ",many,"), "fleet.csv:3: vcpus: 'many' is not a number"),
        (CSV.replace(",32,", ",-1,"), "fleet.csv:3: vcpus"),
        (CSV.replace(",32,", ",1.024,"), "could be thousands or a fraction"),
        (CSV.replace(",1024,", ",,"), "fleet.csv:3: memory_mb: is empty"),
        (CSV.replace("A B", "A,B"), "fleet.csv:2: 7 cells under 6 columns"),
        (CSV + "007,,1,1\n", "another Hypervisor 007"),
        (CSV + "Total,,96,263168\n", "row of sums"),
        (CSV.splitlines()[0], "holds no objects"),
        (PACKED[:-12], "cut off"),
        (PACKED[:10] + b"\xff" * 40, "damaged"),
        (CSV.encode().replace(b"007", "日".encode()[:-1]), "fleet.csv:3: a character is cut off"),
        (CSV.encode("utf-16")[:-1], "a character is cut off"),
        (b"PK\x03\x04...", "save it as CSV"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_a_bad_csv_is_refused_with_the_place_and_the_cause(read, saved, error):
    with pytest.raises(InvalidInputError, match=re.escape(error)):
        read(saved)


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("f.yaml", yaml.safe_dump_all(OBJECTS)),
        ("f.YML", "\ufeff---\n# empty\n---\n" + yaml.safe_dump_all(OBJECTS).replace("\n", "\r\n")),
        ("f.yaml", yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": OBJECTS})),
        ("f.json", json.dumps({"kind": "List", "items": OBJECTS}, indent="\t")),
        ("f.json", "\n".join(map(json.dumps, OBJECTS))),
        ("f", json.dumps(OBJECTS).replace("Hypervisor", "hypervisor")),
    ],
    ids=range(6),
)
def test_every_layout_of_objects_reads_the_same(read, name, saved):
    assert read(saved, name) == read(json.dumps(OBJECTS), "plain.json")


def test_windows_1252_is_recognised_wherever_its_first_accent_stands(read):
    text = CSV.replace("kai-ö", "# " + "x" * 100_000 + "\n" + "#\n" * 200_000 + "kai-ö")
    assert read(gzip.compress(text.encode("cp1252"))) == read(CSV)


def test_compression_is_told_by_content_and_not_by_name(read):
    assert read(CSV, "fleet.csv.gz") == read(CSV)


@pytest.mark.parametrize(
    ("text", "place"),
    [("// hosts\n[]", "1:1"), ("/* hosts */ []", "1:1"), ('{"kind": "List" // all\n}', "1:17")],
)
def test_a_comment_in_json_is_called_what_it_is(read, text, place):
    with pytest.raises(InvalidInputError, match=f"{place}: malformed JSON: JSON has no comments"):
        read(text, "f.json")


def test_a_folder_is_read_whole_without_its_hidden_files(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/hosts.csv").write_text(CSV)
    (tmp_path / "rest.yaml").write_text(yaml.safe_dump_all(OBJECTS))
    (tmp_path / ".rest.yaml").write_text("half an edit: [")
    (tmp_path / "README.md").write_text("notes")
    fleet = read_fleet(tmp_path)
    assert len(fleet) == 6
    assert fleet["VirtualMachine/vm"].obj.size == (1, 2 * 2**30)


def test_yaml_does_not_reinterpret_names(read):
    text = """
kind: Hypervisor
metadata: {name: 010, labels: {topology.kubernetes.io/zone: no, rack: 1.10, new: true}}
status:
  capacity: &size {cpu: 0.1, memory: 1e3}
  allocation: {<<: *size, memory: 0}
  conditions: [{type: Ready, status: True}]
"""
    (found,) = read(text, "f.yaml").values()
    assert (found.name, list(found.labels.values()), found.faults) == (
        "010",
        ["no", "1.10", "true"],
        [],
    )
    assert (found.capacity.cpu * 10, found.capacity.memory, found.allocation.cpu * 10) == (
        1,
        1000,
        1,
    )


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            "kind: Hypervisr\nmetadata: {name: a}",
            "f.yaml:1:7: Hypervisr a: kind: unknown kind 'Hypervisr'; did you mean 'Hypervisor'?",
        ),
        (
            "kind: Hypervisor\nmetadata: {name: a}\nstatus:\n  capacity:\n    memory: 64GB",
            "f.yaml:5:13: Hypervisor a: status.capacity.memory: must be a quantity",
        ),
        ("kind: Hypervisor", "metadata: is required"),
        ("kind: Hypervisor\nkind: Flavor", "f.yaml:2:1: the key 'kind' is repeated"),
        ("kind: [", "malformed YAML"),
        ('{"kind": "List", "items": [', "f.yaml:1:28: malformed JSON"),
        (json.dumps([flavor("small", 1, 1), vm("v", "a", "smal")]), "did you mean 'small'"),
        ("a: " + "[" * 5_000, "nest"),
        (BOMB, "aliases repeat over"),
        (json.dumps(host("a", traits=["\ud83d"])), "f.yaml"),
    ],
    ids=range(10),
)
def test_a_bad_object_is_refused_with_the_place_and_the_cause(read, text, error):
    with pytest.raises(InvalidInputError, match=re.escape(error)):
        read(text, "f.yaml")
