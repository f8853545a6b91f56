"""`why` explains the refusals of Nova's own stages, and a Placement answer that is cut short."""

from tests.cloud import books
from tests.cloud.layout import COMPUTES


def refused(cloud, *flavor, **fields):
    server = cloud.openstack.boot(*flavor, **fields)
    assert cloud.openstack.wait(server) == ("ERROR", None)
    books.why(cloud, server)
    return server


def test_placement_has_no_candidate(cloud, nova):
    nova.add_flavor("gpu-and-disk", 2, 4, 900, {"resources:VGPU": "1"})
    nova.set_service("c1", status="disabled")
    try:
        server = refused(cloud, "gpu-and-disk", availability_zone="az-a")
    finally:
        nova.set_service("c1", status="enabled")

    shown = cloud.moorage("why", server).stdout
    assert "Placement had no candidate" in shown
    assert "c1, c2, c4, c5, c6: it has no room for 900 DISK_GB." in shown
    assert "c1, c2, c3, c4, c6: it has no room for 1 VGPU." in shown
    assert "c1: it is disabled." in shown
    assert "c6: it is not in aggregate" in shown
    verdict = books.why(cloud, server, host="c3")["why_not"]["text"]
    assert verdict == "c3 was removed by placement: it has no room for 1 VGPU."
    assert "Nova refused it" in cloud.moorage("why", server, "--fix").stdout


def test_one_of_novas_filters_leaves_no_host(cloud, nova):
    nova.add_flavor("amd", 2, 4, 900, {"capabilities:cpu_info:vendor": "AMD"})

    report = books.why(cloud, refused(cloud, "amd"))

    assert report["decision"]["cause"] == "nova_filters"
    assert report["decision"]["funnel"] == [
        {"step": "placement", "removed": 5},
        {"step": "ComputeCapabilitiesFilter", "removed": 1},
    ]
    assert report["reasons"] == [
        "c3: ComputeCapabilitiesFilter rules it out.",
        "c1, c2, c4, c5, c6: it has no room for 900 DISK_GB.",
    ]


def test_placement_stops_at_its_limit_and_offers_only_reserved_hosts(cloud, nova):
    cloud.start_scheduler(sections={"scheduler": {"max_placement_results": 2}})
    probe = nova.boot()
    nova.wait(probe)
    offered = books.why(cloud, probe)["decision"]["hosts"]
    for host in offered:
        books.send(cloud, "object.applied", books.reservation(host, COMPUTES[host].memory_gib))

    explanation = books.why(cloud, refused(cloud))["decision"]["explanation"]

    assert "4 hosts that the request does not offer would fit" in explanation
    assert (
        "Placement stopped at 2 candidates: raise [scheduler] max_placement_results" in explanation
    )
