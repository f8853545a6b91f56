"""The weigher kvm_preserve_room, in the pipeline kvm-dense-packing."""

import random

import pytest

from moorage.engine.pipeline import Registry, compile_pipeline
from moorage.model.errors import InvalidInputError
from moorage.wire.objects import read_object
from tests.support import build
from tests.support.core import Core

DENSE = "kvm-dense-packing"


def running(name, on, cpu, gib):
    return build.vm(name, on, "", resources=build.resources(cpu, gib))


def ask(core, cpu, gib, instance="new", **fields):
    return core.ask(build.request(instance, cpu, gib, pipeline=DENSE, **fields))


def test_cores_beside_plentiful_memory_are_kept_once_vms_need_them():
    hosts = [build.host("plain", 16, 32), build.host("rich", 16, 120)]
    assert ask(Core(*hosts, running("old", "rich", 8, 14)), 2, 4)["host"] == "rich"
    decision = ask(Core(*hosts, running("old", "rich", 8, 56)), 2, 4)
    assert decision["host"] == "plain"
    assert "VMs of 8 vCPUs and 56 GiB, it would cost rich room for" in decision["explanation"]


def test_a_remainder_is_used_before_a_whole_slot_is_broken():
    hosts = [build.host("a", 32, 64, used=(24, 48)), build.host("b", 32, 64, used=(14, 28))]
    assert ask(Core(*hosts, running("old", "b", 8, 16)), 2, 4)["host"] == "b"


def test_among_equals_the_fuller_host_is_filled():
    decision = ask(Core(build.host("a"), build.host("b", used=(8, 32))), 4, 16)
    assert decision["host"] == "b"
    assert "no more room, but that host is emptier" in decision["explanation"]


def test_scores_follow_from_the_state_alone():
    draw = random.Random(1)
    hosts = [build.host(f"h{n}", 128, 256 * (1 + n % 3)) for n in range(5)]
    sizes = [(draw.randint(1, 8), draw.randint(1, 20)) for _ in range(40)]
    vms = [running(f"vm-{n}", f"h{n % 5}", *size) for n, size in enumerate(sizes)]
    core = Core(*hosts, *vms)
    scores = ask(core, 3, 7)["scores"]
    assert ask(Core(*reversed(vms), *hosts), 3, 7)["scores"] == scores
    core.send(build.request("new", 3, 7, pipeline=DENSE))
    assert ask(core, 3, 7)["scores"] == scores


def test_hosts_without_room_or_capacity_do_not_upset_it():
    unfiltered = build.pipeline("unfiltered", weighers=["kvm_preserve_room"])
    core = Core(unfiltered, build.host("over", 4, 4, used=(9, 9)), build.host("mute", capacity={}))
    decision = core.ask(build.request(pipeline="unfiltered"))
    assert len(decision["activations"]["kvm_preserve_room"]) == 2


@pytest.mark.parametrize("params", [{"sizes": 0}, {"sizes": 999}, {"tightness": -1.0}])
def test_bad_parameters_are_refused(params):
    spec = read_object(build.pipeline("p", weighers=[build.step("kvm_preserve_room", **params)]))
    with pytest.raises(InvalidInputError, match=next(iter(params))):
        compile_pipeline(spec, Registry())


def test_it_places_more_than_best_fit_on_a_mixed_fleet(cli, tmp_path, request):
    draw = random.Random(1)
    sizes = draw.choices([(1, 2048), (2, 4096), (4, 8192), (8, 57344)], [8, 4, 2, 2], k=300)
    rows = "".join(f"{n},{cpu},{mib}\n" for n, (cpu, mib) in enumerate(sizes))
    (tmp_path / "t.csv").write_text("arrival_s,vcpus,memory_mib\n" + rows)
    hosts = [build.host(f"h{n}", 64, 512 if n < 3 else 128) for n in range(7)]
    fleet = build.write_fleet(tmp_path / "fleet.json", hosts)
    baselines = request.config.rootpath / "examples" / "tuning" / "baselines.yaml"
    flags = ("--fleet", fleet, "--pipelines", baselines, "--stop-on-no-host", "--json")
    placed = [
        cli("replay", tmp_path / "t.csv", *flags, "--pipeline", name).summary["placed"]
        for name in ("best-fit", DENSE)
    ]
    assert placed[1] > 1.2 * placed[0]
