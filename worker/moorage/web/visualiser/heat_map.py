"""The fleet as a heat map, on which hosts can be chosen for a drain."""

from moorage.web.visualiser.pages import page_router

router = page_router()
