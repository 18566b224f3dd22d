"""Reads the topology text of HPCC's ns-3, and of ASTRA-sim and SimAI, which grew from it.

NODES SWITCHES LINKS       SimAI: NODES GPUS_A_SERVER NVSWITCHES SWITCHES LINKS GPU_TYPE
the ids of the switches    SimAI: the NVSwitches first
A B RATE DELAY LOSS        a line for each link
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from string import ascii_lowercase
from typing import NamedTuple

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line, numbered_lines
from testbed.spec import limits

_LINK = re.compile(r"([0-9]{1,9})\s+([0-9]{1,9})\s+(\S+)\s+\S+\s+[-+.\deE]+(?:\s.*)?")

Lines = Iterator[tuple[Line, str]]


class _Header(NamedTuple):
    nodes: int
    switches: int
    links: int
    gpus_per_server: int = 0
    nvswitches: int = 0


def read(text: str, inventory: Inventory) -> None:
    lines = (item for item in numbered_lines(text) if not item[1].startswith("#"))
    first, words = next(lines, (Line(1), ""))
    header = _header(first, words, inventory)
    ids = _switch_ids(lines, header, first, inventory)
    nvswitches, switches = set(ids[: header.nvswitches]), set(ids[header.nvswitches :])
    for number in sorted(nvswitches):
        inventory.skip(f"node {number}", "an NVSwitch, which is inside a host")
    links = [_link(line, words, header, inventory) for line, words in islice(lines, header.links)]
    if len(links) < header.links:
        cause = (
            f"the header promises {header.links:,} links, and the file ends after {len(links):,}"
        )
        raise inventory.error(links[-1][0] if links else first, cause)
    # HPCC's own files end with prose, and with links that the simulator never reads.
    if surplus := sum(bool(_LINK.fullmatch(words)) for _, words in lines):
        inventory.skip(f"{surplus:,} of the links", f"past the {header.links:,} of the header")
    links = [link for link in links if nvswitches.isdisjoint(link[1])]
    degree, used = Counter(n for _, pair, _ in links for n in pair), Counter[int]()

    def end(number: int, line: Line) -> End:
        if number in switches:
            return End(inventory.add_device(f"sw{number}", line, {"role": "switch"}), "")
        server, gpu = divmod(number, header.gpus_per_server or 1)
        used[number] += 1
        letter = ascii_lowercase[(used[number] - 1) % 26] if degree[number] > 1 else ""
        host = inventory.add_device(f"h{server}", line, {"role": "host"})
        return End(host, f"gpu{gpu}{letter}" if header.gpus_per_server else "")

    for line, (a, b), rate in links:
        inventory.add_cable(end(a, line), end(b, line), line, {"rate_bps": rate})
    inventory.notes.append("the file's delays and error rates are not carried over")


def _header(line: Line, text: str, inventory: Inventory) -> _Header:
    words = text.split()
    numbers = [int(word) for word in words if re.fullmatch(r"[0-9]{1,18}", word)]
    match numbers, len(words):
        case [nodes, switches, links], 3:
            header = _Header(nodes, switches, links)
        case [nodes, switches, _, links], 4:  # ns3-datacenter counts the ToRs too
            header = _Header(nodes, switches, links)
        case [nodes, gpus, nvswitches, switches, links], 5 | 6:
            header = _Header(nodes, switches, links, gpus, nvswitches)
        case _:
            raise inventory.error(line, f"expected NODES SWITCHES LINKS, not {quote(text)}")
    if max(header) > 2 * limits.DESCRIBED_LINKS:
        raise inventory.error(line, f"past the limit of {limits.DESCRIBED_LINKS:,} nodes or links")
    return header


def _switch_ids(lines: Lines, header: _Header, line: Line, inventory: Inventory) -> list[int]:
    ids: list[str] = []
    wanted = header.switches + header.nvswitches
    while len(ids) < wanted and (item := next(lines, None)):
        line = item[0]
        ids += item[1].split()
    if len(set(ids)) != wanted or not all(re.fullmatch(r"[0-9]{1,9}", word) for word in ids):
        raise inventory.error(line, f"expected the ids of the header's {wanted:,} switches")
    return list(map(int, ids))


def _link(
    line: Line, text: str, header: _Header, inventory: Inventory
) -> tuple[Line, tuple[int, int], str]:
    if not (match := _LINK.fullmatch(text)):
        raise inventory.error(line, f"expected A B RATE DELAY LOSS, not {quote(text)}")
    if max(pair := (int(match[1]), int(match[2]))) >= header.nodes:
        raise inventory.error(line, f"node {max(pair)} is past the header's {header.nodes:,} nodes")
    return line, pair, match[3]
