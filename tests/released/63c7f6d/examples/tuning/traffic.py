"""Prints an invented day of requests and deletions: small VMs, and now and then a database."""

import json
import random

SIZES = {(1, 2): 8, (2, 4): 6, (4, 8): 4, (8, 16): 2, (16, 112): 1}
draw = random.Random(1)
messages = []
for number in range(600):
    at, instance = number * 144, f"vm-{number}"
    vcpus, gib = draw.choices(list(SIZES), list(SIZES.values()))[0]
    messages.append(
        (at, {"instance": instance, "flavor": {"vcpus": vcpus, "memory_mb": gib * 1024}})
    )
    if (end := at + round(draw.expovariate(1 / 16_000)) + 60) < 86_400:
        messages.append((end, {"type": "vm.deleted", "instance": instance}))
for at, body in sorted(messages, key=lambda message: message[0]):
    print(json.dumps({"at": at, "body": body}))
