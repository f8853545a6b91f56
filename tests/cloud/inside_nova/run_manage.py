"""run_manage.py COMMANDS FLAG...: several nova-manage commands for the price of one import."""

import json
import os
import sys

from nova.cmd import manage

commands, flags = json.loads(sys.argv[1]), sys.argv[2:]
for command in commands:
    # nova-manage configures itself once per process.
    if not os.fork():
        sys.argv = ["nova-manage", *flags, *command]
        sys.exit(manage.main())
    if os.wait()[1]:
        sys.exit(f"nova-manage {' '.join(command[:2])} failed")
