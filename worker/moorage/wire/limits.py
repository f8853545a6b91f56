"""Bounds on input. Each is far above what a real cloud sends."""

MESSAGE_BYTES = 8 * 2**20  # A Nova body with 10,000 hosts has about 1.3 MiB.
MESSAGE_PARTS = 1_000_000  # Commas and opening brackets. That body has under 100,000.
RESULT_BYTES = 15 * 2**20  # RabbitMQ 4 takes 16 MiB by default.
NESTING = 200  # The JSON parser's own limit.
LIST_LENGTH = 100_000
SHORT_LIST_LENGTH = 1_000  # Extra specs, aggregates, reservation types.
NAME_LENGTH = 255
TEXT_LENGTH = 4_096
VCPUS = 65_536
MEMORY_MB = 2**30  # 1 PiB
WEIGHT = 1e100
QUANTITY = 2**60
FILE_BYTES = 2**30
COUNT = 2**31 - 1  # Of a resource, as in Placement.
USAGE = 2**48
ALLOCATION_RATIO = 10**6
CPUS_IN_CELL = 4_096
