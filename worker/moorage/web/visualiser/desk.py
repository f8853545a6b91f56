"""What the visualiser keeps between requests."""

from typing import Annotated

from fastapi import Depends

from moorage.services.explainer import Explainer
from moorage.web.context import CurrentSite, Site
from moorage.web.visualiser.pulse import Pulse
from moorage.web.visualiser.refusals import Refusals


class Desk:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.explainer = Explainer(site.node)
        self.refusals = Refusals(self.explainer.decisions)
        self.pulse = Pulse(site.transport, site.node.scope)


# A process has one site.
_desks: list[Desk] = []


def desk_of(site: Site) -> Desk:
    if not _desks or _desks[0].site is not site:
        _desks[:] = [Desk(site)]
    return _desks[0]


async def _desk(site: CurrentSite) -> Desk:
    return desk_of(site)


CurrentDesk = Annotated[Desk, Depends(_desk)]
