"""The cloud's hosts, zones and flavors."""

import uuid
from typing import NamedTuple

CPU_RATIO = 2


class Compute(NamedTuple):
    name: str
    zone: str = "az-a"
    cell: str = "cell1"
    shared_cpus: int = 16
    pinned_cpus: int = 0
    memory_gib: int = 32
    disk_gb: int = 200
    gpus: tuple[int, ...] = ()  # The VGPUs of each card. A card has the trait CUSTOM_A100.
    numa_cells: int = 0  # They share its CPUs and its memory evenly.
    huge_pages: int = 0  # Of 1 GiB, in each cell.

    @property
    def node(self):
        return f"{self.name}.cloud.test"

    @property
    def uuid(self):
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, self.node))


COMPUTES = {
    one.name: one
    for one in (
        Compute("c1"),
        Compute("c2", numa_cells=1, huge_pages=5),
        Compute("c3", disk_gb=2000),
        Compute("c4", shared_cpus=8, pinned_cpus=8, numa_cells=2, huge_pages=6),
        Compute("c5", gpus=(2, 2)),
        Compute("c6", zone="az-b", cell="cell2"),
    )
}
CELLS = ("cell1", "cell2")

# vCPUs, GiB of memory, GB of disk, and extra specs.
FLAVORS = {
    "small": (2, 4, 10, {}),
    "medium": (4, 8, 10, {}),
    "large": (8, 16, 10, {}),
    "whole-host": (8, 32, 10, {}),
    "big-disk": (2, 4, 900, {}),
    "pinned": (4, 4, 10, {"hw:cpu_policy": "dedicated"}),
    "huge-pages": (2, 4, 10, {"hw:mem_page_size": "1GB"}),
    "a100": (2, 4, 10, {"resources:VGPU": "1", "trait:CUSTOM_A100": "required"}),
}
