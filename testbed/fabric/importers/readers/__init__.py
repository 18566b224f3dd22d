"""The readers of cabling files: a module for each format, named after it.

A module has `read(text, inventory)`, which records what the file says. An entry that it sees and
cannot read is an error, and one that is no cable goes to `inventory.skip`. `spec/cabling.py`
recognises the format. `tables` takes bytes in place of text, and `lldp` also reads folders.
"""

from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path

from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers import lldp, tables
from testbed.spec import cabling
from testbed.spec.topology import Import
from testbed.text.terminal import without_noise, without_prompts


def read_import(spec: Import) -> Inventory:
    """Read a file, or a folder of LLDP tables."""
    inventory, path = Inventory(spec.file), Path(spec.file)
    if path.is_dir():
        lldp.read_files(lldp.files_in(path), inventory)
    else:
        _read_file(spec, cabling.read(path), inventory)
    if spec.devices:
        tables.read_devices(Path(spec.devices), inventory)
    return inventory


def read_observations(paths: Sequence[Path], planned: Collection[str]) -> list[Inventory]:
    """Read what was seen of the `planned` devices. All the LLDP tables make one inventory."""
    inventories: list[Inventory] = []
    heard: list[tuple[Path, bytes]] = []
    for path in paths:
        if path.is_dir():
            heard += lldp.files_in(path)
        elif cabling.recognise(data := cabling.read(path), path) == "lldp":
            heard.append((path, data))
        else:
            inventories.append(Inventory(str(path), planned))
            _read_file(Import(file=str(path)), data, inventories[-1])
    if heard:
        inventories.append(Inventory(str(heard[0][0]), planned))
        lldp.read_files(heard, inventories[-1])
    return inventories


def _read_file(spec: Import, data: bytes, inventory: Inventory) -> None:
    form = spec.format or ("csv" if spec.columns else cabling.recognise(data, spec.file))
    if form is None:
        raise inventory.error(None, cabling.why_unread(data, spec.file))
    if form in ("csv", "xlsx"):
        tables.read_cables(data, inventory, spec.columns)
        return
    text = without_noise(cabling.as_text(data, spec.file))
    reader = import_module(f"{__name__}.{form.replace('-', '_')}")
    reader.read(text if form == "lldp" else without_prompts(text), inventory)
