"""Imports another tool's cabling file. Nothing in it is run, and no file that it names is opened.

    file -> a reader for its format -> Inventory -> roles -> networks -> speeds -> labels -> Fabric

A reader only records what its file says. Inference comes after, and is the same for each format.
"""

from testbed.fabric.graph import Fabric
from testbed.fabric.importers.assemble import assemble
from testbed.fabric.importers.readers import read_import
from testbed.spec.topology import Import


def import_fabric(spec: Import) -> Fabric:
    return assemble(read_import(spec), spec)
