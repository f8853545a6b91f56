"""`moorage mirror`."""

from moorage.cli.command import command
from moorage.cli.process import running, serve_probes
from moorage.services.mirror.mirror import Mirror
from moorage.services.tasks import race
from moorage.settings.connection import Scope, Servers
from moorage.settings.kubernetes import Cluster, Mirroring
from moorage.settings.serving import Listening, Logging
from moorage.sources.kubernetes.login import check_cluster


@command
async def mirror(
    cluster: Cluster,
    mirroring: Mirroring,
    servers: Servers,
    scope: Scope,
    listening: Listening,
    logging: Logging,
) -> None:
    """Mirror decisions, reservations and capacity into Kubernetes objects.

    It reads the database alone, so placement never waits for it. Run one for each scope.
    """
    check_cluster(cluster)
    async with running(servers, scope, logging) as (node, stop):
        copying = Mirror(node, cluster, mirroring)
        await race(*serve_probes(node, listening), copying.run(), stop.wait())
