"""`moorage` with faults of its own, which particular VMs' names set off."""

import os
import time

from moorage.cli.main import main
from moorage.core import hold_policy
from moorage.model.errors import UnavailableError
from moorage.store.postgres import Postgres

_take_holds, _append = hold_policy.take_holds, Postgres.append


def take_holds(tx, request, *rest):
    _take_holds(tx, request, *rest)
    if request.instance == "raises":
        raise KeyError(request.instance)
    if request.instance == "dawdles":
        time.sleep(4)
    if request.instance == "hangs":
        time.sleep(3_600)
    if request.instance == "crashes":
        os._exit(9)


async def append(self, scope, epoch, records, *rest):
    if any(one.instance == "unstorable" for one in records):
        records = [records[0]._replace(instance="\0"), *records[1:]]
    doubtful = {"lands-unseen", "never-lands"}.intersection(one.instance for one in records)
    if epoch > 1 or not doubtful:
        return await _append(self, scope, epoch, records, *rest)
    if "lands-unseen" in doubtful:
        await _append(self, scope, epoch, records, *rest)
    raise UnavailableError("the commit timed out")


if __name__ == "__main__":
    hold_policy.take_holds, Postgres.append = take_holds, append
    skew, true_time = float(os.environ.get("CLOCK_SKEW", "0")), time.time
    time.time = lambda: true_time() + skew
    main()
