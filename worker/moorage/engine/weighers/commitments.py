"""Weighers that prefer hosts with slots of the project's commitments."""

from typing import ClassVar

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.objects.free import CapacityView
from moorage.engine.step import Defaults, Weigher
from moorage.engine.weighers.arithmetic import alike, either
from moorage.model.request import Intent


class CommittedResourceReservation(Weigher):
    name = "kvm_committed_resource_reservation"
    defaults: ClassVar[Defaults] = {"reservationHostWeight": 1.0, "defaultHostWeight": 0.1}

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        request = run.request
        group = request.resource_group or request.demand.hardware_version
        if not group or request.intent == Intent.RESERVE_FOR_FAILOVER:
            return None
        rooms = run.world.index.slot_room.get((request.project, group), ())
        if not rooms:
            return alike(survivors, self.params["defaultHostWeight"])
        memory, zone = request.demand.size.memory, request.zone
        hosts = [host for host, at, room in rooms if room >= memory and zone in {"", at}]
        favoured = run.candidates.named(hosts)[survivors]
        return either(
            favoured, self.params["reservationHostWeight"], self.params["defaultHostWeight"]
        )


class MigrationSlot(Weigher):
    name = "kvm_cr_migration_slot"
    defaults: ClassVar[Defaults] = {"slotHostWeight": 0.1, "defaultHostWeight": 0.0}

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        if run.request.intent != Intent.LIVE_MIGRATION:
            return None
        instance = run.request.instance
        slots = sorted(run.world.index.slots_of_vm[instance].items())
        source = next((slot for _, slot in slots if slot.is_confirmed(instance)), None)
        if source is None or source.size.memory == 0:
            return None
        memory = source.size.memory
        own = run.world.index.ready_slots[run.request.project, source.group].values()
        waiting = [slot.target_host for slot in own if slot.remaining.memory >= memory]
        room = run.free(CapacityView(hidden_holds=run.hidden_holds))[1]
        favoured = (run.candidates.named(waiting) | (room >= float(memory)))[survivors]
        return either(favoured, self.params["slotHostWeight"], self.params["defaultHostWeight"])
