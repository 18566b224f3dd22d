"""`testbed topo`"""

from collections import Counter

import click

from testbed.cli.output import (
    count,
    json_option,
    print_columns,
    print_json,
    set_option,
    warn_of_skipped,
)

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

    TOPOLOGY is a library name, a file, or the thing itself: '{kind: rail, hosts: 8}'.
    """
    from testbed.fabric.generators import generate
    from testbed.spec.load import load_topology
    from testbed.spec.units import RATE

    fabric = generate(load_topology(topology, settings))
    roles = Counter(node.role for node in fabric.nodes.values())
    if as_json:
        cables = [
            {"name": link.name, "ends": list(map(str, link.ends)), "rate_bps": link.rate_bps}
            for link in fabric.links
        ]
        sizes = {"nodes": len(fabric.nodes), "links": len(fabric.links), "rails": fabric.nics}
        print_json({**sizes, "roles": roles, "skipped": fabric.skipped, "cables": cables})
        return

    warn_of_skipped(fabric.skipped)
    tiers = Counter((fabric.is_access(link), link.rate_bps) for link in fabric.links)
    click.echo(", ".join(count(number, role) for role, number in roles.items()))
    for (access, rate_bps), number in tiers.items():
        tier = "link" if fabric.is_mesh else "access link" if access else "fabric link"
        click.echo(f"{count(number, tier)} at {RATE.show(rate_bps)}")
    rows: list[tuple[object, ...]] = [("node", "pod", "rail", "ports")]
    for node in list(fabric.nodes.values())[:_MOST_NODES_SHOWN]:
        leads = [f"{port.name}>{port.neighbour}" for port in fabric.ports[node.name]]
        if len(leads) > 6 and not fabric.is_mesh:
            leads[3:-2] = ["..."]
        labels = ("-" if label is None else label for label in (node.pod, node.rail))
        rows.append((node.name, *labels, " ".join(leads)))
    click.echo()
    print_columns(rows)
    if len(fabric.nodes) > _MOST_NODES_SHOWN:
        click.echo(f"and {len(fabric.nodes) - _MOST_NODES_SHOWN:,} more; --json has every cable")


@command.command()
@click.argument("topology")
@set_option
@click.option("--format", "form", type=click.Choice(["mininet"]), required=True)
def export(topology: str, settings: tuple[str, ...], form: str) -> None:
    """Print a fabric for another tool: `mininet` gives a file for `mn --custom`."""
    from testbed.fabric.generators import generate
    from testbed.lab.topo import custom_file, left_out
    from testbed.spec.load import load_topology

    fabric = generate(load_topology(topology, settings))
    warn_of_skipped([*fabric.skipped, *left_out(fabric)])
    click.echo(custom_file(fabric), nl=False)
