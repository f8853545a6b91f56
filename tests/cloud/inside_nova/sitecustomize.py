"""Python runs this first in each of the cloud's Nova and Placement processes."""

import gc

# Nova imports and allocates so much that the default threshold slows it down.
gc.set_threshold(50_000)
