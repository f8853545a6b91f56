"""`moorage mirror`."""

from moorage.cli.command import command
from moorage.cli.serve.runner import running, serve_probes
from moorage.clients.kubernetes.login import check_cluster
from moorage.services.follower import Follower
from moorage.services.mirror.mirror import Mirror
from moorage.services.runtime.tasks import race
from moorage.settings.connection import ScopeSettings, ServerSettings
from moorage.settings.http import ListenSettings, LogSettings
from moorage.settings.kubernetes import ClusterSettings, MirrorSettings


@command
async def mirror(
    cluster: ClusterSettings,
    mirror_settings: MirrorSettings,
    servers: ServerSettings,
    scope: ScopeSettings,
    listen_settings: ListenSettings,
    logging: LogSettings,
) -> None:
    """Mirror decisions, reservations and capacity into Kubernetes objects.

    It follows results if it has a broker URL, and otherwise polls the database. Placement never
    waits for it. Run one for each scope.
    """
    check_cluster(cluster)
    async with running(servers, scope, logging) as (process, stop):
        copying = Mirror(process, cluster, mirror_settings)
        follower = Follower(process, "mirror", needs_queue=False)
        await race(
            *serve_probes(process, listen_settings), follower.run(), copying.run(), stop.wait()
        )
