"""Which VMs have failover cover, and why the others have none."""

from moorage.web.visualiser.pages import page_router

router = page_router()
