"""The claim of a reservation or a VM record."""

import math

from pydantic import Field

from moorage.model.ledger import claim as model
from moorage.wire import limits
from moorage.wire.fields import Count, Few, Json, Label, without_empty
from moorage.wire.objects.common import Part, ResourceMap
from moorage.wire.objects.topology import DeviceKind, dump_device_kind


class ClaimedAmount(Part):
    provider: Label = Field("", description="If absent, any of the host's providers.")
    resource: Label
    amount: int = Field(ge=0, le=limits.QUANTITY)
    shared: bool = False


class ClaimedCell(Part):
    cell: Count
    vcpus: Count = 0
    pcpus: Count = 0
    memory_mb: Count = 0
    page_kb: Count = 0


class ClaimedDevices(DeviceKind):
    count: Count


class Claim(Part):
    allocations: Few[ClaimedAmount] = Field(default_factory=list)
    cells: Few[ClaimedCell] = Field(default_factory=list)
    devices: Few[ClaimedDevices] = Field(default_factory=list)


def claim_of(claim: Claim | None, size: ResourceMap | None = None) -> model.Claim | None:
    """What `size` has besides CPU and memory joins the claim."""
    others = size.others() if size else ()
    if claim is None and not others:
        return None
    claim = claim or Claim()
    allocations = [model.Allocation(**dict(one)) for one in claim.allocations]
    allocations += (model.Allocation(model.ANY_PROVIDER, key, math.ceil(n)) for key, n in others)
    return model.Claim(
        tuple(allocations),
        tuple(model.CellClaim(**dict(one)) for one in claim.cells),
        tuple(model.DeviceClaim(one.device_kind(), one.count) for one in claim.devices),
    )


def dump_claim(claim: model.Claim) -> Json:
    return {
        "allocations": [
            {"provider": provider, "resource": resource, "amount": amount}
            | ({"shared": True} if shared else {})
            for provider, resource, amount, shared in claim.allocations
        ],
        **without_empty(
            cells=[
                {"cell": cell} | without_empty(vcpus=v, pcpus=p, memoryMB=memory, pageKb=page)
                for cell, v, p, memory, page in claim.cells
            ],
            devices=[dump_device_kind(kind) | {"count": count} for kind, count in claim.devices],
        ),
    }
