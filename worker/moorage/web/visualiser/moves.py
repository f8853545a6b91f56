"""The pages of drains, rebalances and the plans that carry them out."""

from moorage.web.visualiser.pages import page_router

router = page_router()
