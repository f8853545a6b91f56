"""Print the installed Moorage's surface: python -m tests.released.surface RELEASE SCRATCH."""

import json
import sys
from pathlib import Path

from tests.released.surface import describe

release, scratch = map(Path, sys.argv[1:])
names = json.loads((release / "surface.json").read_text())["python"]
print(json.dumps(describe(release, names, scratch)))
