"""`testbed topo risk`"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import click

from testbed.cli.output import json_option, print_columns, print_json, set_option, warn_of_skipped
from testbed.fabric.cost import Prices
from testbed.text.wording import counted

_MOST_ROWS = 8
_DEFAULT_PRICES = Prices()
_DOLLARS = click.IntRange(0, 10**9)

Json = dict[str, Any]


@click.command("risk")
@click.argument("topology")
@set_option
@click.option(
    "--port-price",
    type=_DOLLARS,
    default=_DEFAULT_PRICES.switch_port,
    show_default=True,
    help="Dollars for a switch's port.",
)
@click.option(
    "--optic-price",
    type=_DOLLARS,
    default=_DEFAULT_PRICES.optic,
    show_default=True,
    help="Dollars for an end of a cable.",
)
@click.option(
    "--radix",
    type=click.IntRange(4, 4096),
    default=_DEFAULT_PRICES.radix,
    show_default=True,
    help="The ports on a switch.",
)
@json_option
def command(
    topology: str,
    settings: tuple[str, ...],
    port_price: int,
    optic_price: int,
    radix: int,
    as_json: bool,
) -> None:
    """Find a fabric's weak points, and count its parts. Nothing is emulated."""
    from testbed.fabric.generators import generate
    from testbed.fabric.listing import describe_other_networks
    from testbed.fabric.risk import assess
    from testbed.spec.load import load_topology

    fabric = generate(load_topology(topology, settings))
    risk = assess(fabric, Prices(port_price, optic_price, radix))
    if as_json:
        print_json(risk)
        return
    warn_of_skipped(fabric.skipped)
    counts = risk["counts"]
    nouns = {"hosts": "host", "switches": "switch", "cables": "cable", "optics": "optic"}
    islands = f", in {counts['islands']} separate islands" * (counts["islands"] > 1)
    click.echo(", ".join(counted(counts[key], noun) for key, noun in nouns.items()) + islands)
    for line in [*describe_other_networks(fabric), *(f"note: {note}" for note in fabric.notes)]:
        click.echo(line)
    _print_list(
        "Single points of failure",
        [
            (x["name"], f"cuts off {counted(x['hosts_lost'], 'host')}")
            for x in risk["single_points_of_failure"]
        ],
    )
    _show_losses(risk)
    for role, ratio in risk["oversubscription"].items():
        worst = f"at worst {ratio['worst']:.3g}:1, on {ratio['worst_switch']}"
        click.echo(f"Oversubscription of the {role} tier: {ratio['overall']:.3g}:1; {worst}")
    _print_list(
        "Cables that break the rail pattern", [tuple(x.values()) for x in risk["rail_violations"]]
    )
    short = [(host, counted(fabric.rails_of(host), "port")) for host in risk["incomplete_hosts"]]
    _print_list("Hosts with fewer ports than usual", short)
    _show_costs(risk["cost"])


def _print_list(title: str, rows: Sequence[Sequence[str]]) -> None:
    click.echo(f"\n{title}: {len(rows):,}" if rows else f"\n{title}: none")
    print_columns(rows[:_MOST_ROWS], indent="  ")
    if len(rows) > _MOST_ROWS:
        click.echo(f"  and {len(rows) - _MOST_ROWS:,} more; --json has them all")


def _show_losses(risk: Json) -> None:
    from testbed.spec.units import RATE, percent

    kinds = defaultdict(list)
    for key, suffix in (("switches", ""), ("links", " link")):
        for loss in risk[key]:
            kinds[loss["kind"] + suffix].append(loss)
    rows = [("one fails", "of", "hosts lost", "bandwidth lost", "share lost below", "worst")]
    for kind, losses in kinds.items():
        spans = []
        for key, show in (
            ("hosts_lost", str),
            ("bandwidth_lost_bps", RATE.show),
            ("worst_share", percent),
        ):
            least, *_, most = sorted(2 * [loss[key] for loss in losses])
            spans.append(show(most) if least == most else f"{show(least)} to {show(most)}")
        worst = max(losses, key=lambda loss: (loss["hosts_lost"], loss["worst_share"]))
        rows.append((kind, f"{len(losses):,}", spans[0], spans[1], spans[2], worst["name"]))
    click.echo()
    print_columns(rows)


def _show_costs(cost: Json) -> None:
    designs = {
        "as_cabled": "as cabled",
        "rail_optimized": "rail-optimized",
        "rail_only": "rail-only",
    }
    keys = ("switches", "cables", "optics", "dollars")
    rows = [
        (name, *(f"{cost[d][key]:,.0f}" for key in keys))
        for d, name in designs.items()
        if d in cost
    ]
    click.echo()
    print_columns([("design", *keys), *rows])
    prices = "Assumed: ${switch_port:,} a switch port, ${optic:,} an optic, {radix} ports a switch."
    if "rail_only_saves" in cost:
        click.echo(f"Rail-only costs {cost['rail_only_saves']:.0%} less than rail-optimized.")
    click.echo(prices.format(**cost["assumed"]))
