"""How old what a page shows is, and why it may be out of date."""

from moorage.services.follower import RESULTS_PART
from moorage.services.freshness import Freshness, freshness
from moorage.web.context import WebContext


async def page_freshness(web: WebContext) -> Freshness:
    found = await freshness(web.process)
    if fault := web.process.health.warnings.get(RESULTS_PART):
        found.warnings.append(f"The broker cannot be reached, so news is late: {fault}")
    return found
