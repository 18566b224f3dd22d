"""The folder of cabling files, and summaries of a fabric for tests to compare."""

from collections import Counter
from pathlib import Path

FIXTURES = Path(__file__).with_name("cabling")


def roles(fabric):
    return dict(Counter(node.role for node in fabric.nodes.values()))


def cables(fabric):
    return {(*map(str, link.ends), fabric.speed_of(link)) for link in fabric.links}


def skip_reasons(fabric):
    return dict(Counter(what.rpartition(": ")[2] for what in fabric.skipped))
