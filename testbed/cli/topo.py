"""`testbed topo` and `testbed topo show`"""

from collections import Counter

import click

from testbed.cli import export, risk, topo_diff
from testbed.cli.output import json_option, print_columns, print_json, set_option, warn_of_skipped
from testbed.text.wording import counted

_MOST_NODES_SHOWN = 48


@click.group("topo")
def command() -> None:
    """Inspect a fabric."""


@command.command()
@click.argument("topology")
@set_option
@json_option
def show(topology: str, settings: tuple[str, ...], as_json: bool) -> None:
    """Show a fabric's nodes, and where each port leads.

    TOPOLOGY is a library name, a file, or inline YAML: '{kind: rail, hosts: 8}'. A file may be
    CSV, XLSX, containerlab or netlab YAML, NVIDIA Air JSON, DOT, GraphML, ns-3 text, Slurm's
    topology.conf or topology.yaml, the output of ibnetdiscover or iblinkinfo, LLDP neighbour
    tables (or a folder of them), or a Mininet .py file, which is run.
    """
    from testbed.fabric import listing
    from testbed.fabric.generators import generate
    from testbed.spec.load import load_topology
    from testbed.spec.units import RATE

    fabric = generate(load_topology(topology, settings))
    roles = Counter(node.role for node in fabric.nodes.values())
    if as_json:
        cables = [
            {"name": link.name, "ends": list(map(str, link.ends)), "rate_bps": link.rate_bps}
            | {"speed_bps": fabric.speed_of(link)}
            for link in fabric.links
        ]
        sizes = {"nodes": len(fabric.nodes), "links": len(fabric.links), "rails": fabric.nics}
        about = {"scale": fabric.scale, "skipped": fabric.skipped, "notes": fabric.notes}
        labels = {name: node.labels for name, node in fabric.nodes.items()}
        rest = {
            "islands": listing.islands(fabric),
            "other_networks": listing.other_networks(fabric),
        }
        print_json({**sizes, "roles": roles, **about, "labels": labels, "cables": cables, **rest})
        return

    warn_of_skipped(fabric.skipped)
    tiers = Counter(
        (fabric.is_access(link), link.rate_bps, fabric.speed_of(link)) for link in fabric.links
    )
    click.echo(", ".join(counted(number, role) for role, number in roles.items()))
    for (access, rate_bps, speed_bps), number in tiers.items():
        tier = "link" if fabric.is_mesh else "access link" if access else "fabric link"
        real = f", for a real {RATE.show(speed_bps)}" * (fabric.scale != 1)
        click.echo(f"{counted(number, tier)} at {RATE.show(rate_bps)}{real}")
    if fabric.scale != 1:
        click.echo(f"scale 1:{fabric.scale:,.6g}")
    for line in filter(
        None, [listing.describe_islands(fabric), *listing.describe_other_networks(fabric)]
    ):
        click.echo(line)
    for note in fabric.notes:
        click.echo(f"note: {note}")
    shown = dict.fromkeys(key for node in fabric.nodes.values() for key in node.labels)
    rows: list[tuple[object, ...]] = [("node", *shown, "ports")]
    for node in list(fabric.nodes.values())[:_MOST_NODES_SHOWN]:
        leads = [f"{port.name}>{port.neighbour}" for port in fabric.ports[node.name]]
        if len(leads) > 6 and not fabric.is_mesh:
            leads[3:-2] = ["..."]
        rows.append((node.name, *(node.labels.get(key, "-") for key in shown), " ".join(leads)))
    click.echo()
    print_columns(rows)
    if len(fabric.nodes) > _MOST_NODES_SHOWN:
        click.echo(f"and {len(fabric.nodes) - _MOST_NODES_SHOWN:,} more; --json has every cable")


for verb in (export.export, export.draw, risk.command, topo_diff.command):
    command.add_command(verb)
