"""nova-compute, which loads drivers only from `nova.virt`, with ours added to that package."""

from pathlib import Path

from nova.cmd import compute  # isort: skip - It must choose threads before the rest is imported.
from nova import virt

virt.__path__.append(str(Path(__file__).with_name("virt")))
compute.main()
