"""Reads a folder of configurations: each node runs `NODE.conf`, or else `ROLE.conf.j2`."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from testbed.configs import lines, port_addresses, statements
from testbed.configs.lines import Config, Line
from testbed.errors import InputError, printable
from testbed.fabric.addressing import Addressing
from testbed.fabric.graph import Fabric
from testbed.fabric.names import interface_names
from testbed.spec import limits
from testbed.text.decoding import decode
from testbed.text.wording import first_few

_ENDINGS = (".conf", ".j2")
_MOST_NAMED = 8


@dataclass(frozen=True)
class Configs:
    """A folder's configurations, as they are to run on one fabric."""

    by_node: dict[str, Config]
    addressing: Addressing
    peers: dict[str, int | None]
    """The addresses that they give to ports and loopbacks, each with its port's id, if any."""
    notes: tuple[str, ...]
    """What a user should know of how they were fitted to the fabric."""

    @property
    def digest(self) -> str:
        texts = [(node, lines.as_text(config)) for node, config in self.by_node.items()]
        return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]


def read(folder: Path, fabric: Fabric) -> Configs:
    sources, names = _sources(folder), interface_names(fabric)
    files = {node: _file_for(node, fabric, sources) for node in fabric.nodes}
    chosen = {node: file for node, file in files.items() if file}
    if not chosen:
        *_, last = fabric.nodes.values()
        wanted = f"such as {last.name}.conf or {last.role}.conf.j2"
        raise InputError(printable(f"{folder} has no file for any node, {wanted}"))
    if len(chosen) > limits.DAEMON_NODES:
        raise InputError(f"FRR on {len(chosen)} nodes is past the limit of {limits.DAEMON_NODES}")
    by_node, renamed = {}, {}
    for node, written in _written(folder, sources, chosen, fabric):
        ports = {port.link.ends[port.side]: names[port] for port in fabric.ports[node]}
        other_names = {end.port: name for end, name in ports.items()}
        other_names |= {
            fabric.aliases[end]: it for end, it in ports.items() if end in fabric.aliases
        }
        if not (config := lines.commands(written)):
            raise InputError(printable(f"{folder / chosen[node]} has no configuration in it"))
        other_names = dict.fromkeys(statements.loopbacks(config), "lo") | other_names
        renamed[node] = {theirs: ours for theirs, ours in other_names.items() if theirs != ours}
        by_node[node] = lines.with_port_names(config, renamed[node])
        statements.daemons(config)
    notes = _notes(fabric, by_node, renamed, _unused(sources, chosen.values()))
    addressing = port_addresses.addressing(fabric, by_node)
    return Configs(by_node, addressing, port_addresses.owners(fabric, by_node), tuple(notes))


def _sources(folder: Path) -> dict[str, str]:
    """The text of each configuration and template in the folder, by its name."""
    sources = {}
    try:
        paths = sorted(path for path in folder.iterdir() if path.name.endswith(_ENDINGS))
        if len(paths) > limits.CONFIG_FILES:
            raise InputError(f"it has more files than the limit of {limits.CONFIG_FILES:,}")
        for path in filter(Path.is_file, paths):
            with path.open("rb") as file:
                data = file.read(limits.CONFIG_BYTES + 1)
            if len(data) > limits.CONFIG_BYTES:
                limit = f"{limits.CONFIG_BYTES >> 20} MiB"
                raise InputError(f"{printable(str(path))} is larger than the limit of {limit}")
            text = decode(data, path).replace("\r\n", "\n").replace("\r", "\n")
            if "\0" in text:
                raise InputError(f"{printable(str(path))} is not text")
            sources[path.name] = text.replace("\xa0", " ")
    except NotADirectoryError:
        message = "is a file; give the folder that holds NODE.conf and ROLE.conf.j2"
        raise InputError(f"{printable(str(folder))} {message}") from None
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        where, why = getattr(error, "filename", folder), getattr(error, "strerror", error)
        raise InputError(printable(f"{where} cannot be read: {why}")) from None
    return sources


def _file_for(node: str, fabric: Fabric, sources: dict[str, str]) -> str | None:
    wanted = (f"{node}.conf", f"{fabric.nodes[node].role}.conf.j2")
    return next((name for name in wanted if name in sources), None)


def _written(
    folder: Path, sources: dict[str, str], chosen: dict[str, str], fabric: Fabric
) -> Iterator[tuple[str, list[Line]]]:
    from testbed.configs.templates import Templates  # a lab's processes start faster without Jinja
    from testbed.configs.variables import variables_by_node

    templates, variables = Templates(str(folder), sources), variables_by_node(fabric)
    for node, name in chosen.items():
        if name.endswith(".j2"):
            yield node, templates.render(name, node, variables[node])
        else:
            numbered = enumerate(sources[name].split("\n"), 1)
            yield node, [Line(text, str(folder / name), number) for number, text in numbered]


def _unused(sources: dict[str, str], chosen: Iterable[str]) -> list[str]:
    """The files that no node runs, and that no template names."""
    templates = [text for name, text in sources.items() if name.endswith(".j2")]
    unchosen = sorted(sources.keys() - set(chosen))
    quoted = ((name, (f'"{name}"', f"'{name}'")) for name in unchosen)
    return [name for name, forms in quoted if not any(f in t for f in forms for t in templates)]


def _notes(
    fabric: Fabric,
    by_node: dict[str, Config],
    renamed: dict[str, dict[str, str]],
    unused: list[str],
) -> Iterator[str]:
    names = interface_names(fabric)
    if plain := [node for node in fabric.nodes if fabric.forwards(node) and node not in by_node]:
        yield f"with no file, these run no daemon and keep the lab's routes: {_some(plain)}"
    if unused:
        yield f"no node runs {_some(unused)}"
    for node, config in by_node.items():
        if pairs := renamed[node].items():
            yield f"on {node}, {', '.join(f'{theirs} is {ours}' for theirs, ours in pairs)}"
        yield from (f"on {node}, {what}" for what in statements.undefined(config))
        cabled = {"lo", *(names[port] for port in fabric.ports[node])}
        if uncabled := sorted(statements.interfaces(config) - cabled):
            yield f"on {node}, no cable is in {_some(uncabled)}"


def _some(names: list[str]) -> str:
    return first_few(names, _MOST_NAMED)
