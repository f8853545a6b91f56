"""A worker that is killed in a commitment batch: half-way through it, or once it is committed."""

import os
import signal

from moorage.cli.main import main
from moorage.reservations.commitments import slots
from moorage.store.journal import Journal

_place, _commit = slots.place, Journal.commit


def die_if(moment):
    if os.environ["DIE"] == moment:
        os.kill(os.getpid(), signal.SIGKILL)


def place(tx, slot, *rest):
    if slot.name == "commitment-second-5":
        die_if("deciding")
    return _place(tx, slot, *rest)


async def commit(self, epoch, records, after):
    await _commit(self, epoch, records, after)
    if any(record.topic == "reservation.applied" for record in records):
        die_if("committed")


slots.place, Journal.commit = place, commit
main()
