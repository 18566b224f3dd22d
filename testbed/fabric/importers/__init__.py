"""Imports another tool's cabling file. Nothing in it is run, and no file that it names is opened.

    file -> a reader for its format -> Inventory -> roles -> cables -> speeds -> labels -> Fabric

A reader only records what its file says. Inference comes after, and is the same for each format.
"""

from importlib import import_module
from pathlib import Path
from typing import get_args

from testbed.fabric.graph import Fabric
from testbed.fabric.importers import tables
from testbed.fabric.importers.assemble import assemble
from testbed.fabric.importers.inventory import Inventory
from testbed.spec import cabling
from testbed.spec.topology import Import


def import_fabric(spec: Import) -> Fabric:
    inventory, data = Inventory(spec.file), cabling.read(Path(spec.file))
    form = spec.format or ("csv" if spec.columns else cabling.recognise(data, spec.file))
    if form is None:
        known = ", ".join(get_args(cabling.Format))
        raise inventory.error(None, f"not a topology in YAML, nor recognised as any of {known}")
    if form in ("csv", "xlsx"):
        tables.read_cables(data, inventory, spec.columns)
    else:
        import_module(f"{__name__}.{form}").read(cabling.as_text(data, spec.file), inventory)
    if spec.devices:
        tables.read_devices(Path(spec.devices), inventory)
    return assemble(inventory, spec)
