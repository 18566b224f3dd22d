"""The limits on a record of real faults, and the length given to a fault that was not timed.

It imports nothing, since `--help` needs it.
"""

RECORD_BYTES = 2 << 30  # unpacked
RECORD_LINES = 20_000_000
LINE_BYTES = 1 << 20
JSON_BYTES = 64 << 20  # a JSON record is read whole
REPORTS = 2_000_000  # lines or rows that say that something went down or came up
YEARS = (1970, 2200)

INSTANT_NS = 100_000_000
"""An assumption: the length of a fault that began and ended within one tick of its log's clock."""
