"""Parses `show interfaces transceiver [detail]` from Cisco's IOS and IOS XE."""

import re
from collections.abc import Iterator

from testbed.health.optics.formats import port_table
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.reading import UNITS, Reading

_PORT = re.compile(r"(?:Fa|Gi|Tw|Fi|Te|Fo|Hu|Ap)[A-Za-z]{0,24}[0-9]{1,4}(?:/[0-9]{1,4}){0,4}")


def read(output: CommandOutput) -> Iterator[Reading]:
    for drafts in port_table.runs(output, _PORT, "ios"):
        prints_bias = any("bias_ma" in draft.cells for draft in drafts)  # some switches never do
        for draft in drafts:
            draft.expected = [name for name in UNITS if prints_bias or name != "bias_ma"]
            yield draft.reading()
