"""What the shim adds to one scheduling call, in mode enforce on the cloud of `make cloud`.

python -m benchmarks.shim
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from tests.cloud.cloud import Cloud

_WARM_UP, _CALLS = 10, 60


def measure() -> tuple[float, float]:
    """The medians without and with the shim, in milliseconds."""
    with tempfile.TemporaryDirectory() as folder, Cloud(Path(folder)) as cloud:
        cloud.start()
        cloud.start_scheduler(topology_interval=10)  # The default. The tests' is shorter.
        cloud.start_stock_scheduler()
        script, calls = Path(__file__).with_name("scheduling_calls.py"), _WARM_UP + _CALLS
        words = cloud.moorage_url, calls, "stock", "controller"
        seconds = json.loads(cloud.run_inside_nova(script, *words))
        if cloud.log("scheduler").count("Moorage chose") != calls:
            sys.exit("Moorage did not decide each call to the scheduler with the shim")
    stock, shimmed = (1000 * statistics.median(some[_WARM_UP:]) for some in seconds.values())
    return stock, shimmed


if __name__ == "__main__":
    print(measure())
