"""`moorage` with a route that shows its replica as it is, without reading the journal first.

SAFETY_NET sets how many seconds a follower and the live feed wait if no result comes.
"""

import os

from moorage.cli.main import main
from moorage.services import follower
from moorage.web import probes
from moorage.web.context import CurrentContext, json_response
from moorage.web.visualiser import feed
from moorage.wire.objects import dump_object


async def show_replica(web: CurrentContext):
    replica = web.process.replica
    async with replica.lock:
        state = replica.state
        objects = {f"{one.kind}/{one.name}": dump_object(one) for one in state}
        shown = {"seq": state.seq, "objects": objects, "digests": state.digests}
        waiting = len(replica._moved._waiters)
        return json_response({"state": shown, "loads": replica.loads, "waiting": waiting})


if __name__ == "__main__":
    follower._SAFETY_NET_SECONDS = follower._POLL_SECONDS = float(os.environ["SAFETY_NET"])
    feed._QUIET_SECONDS = follower._SAFETY_NET_SECONDS
    probes.router.get("/replica")(show_replica)
    main()
