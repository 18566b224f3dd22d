"""A study's sentences and tables, for both the terminal and the HTML page."""

from collections.abc import Iterator

from testbed.fleet.comparison import RemedyResult
from testbed.fleet.failures import equipment
from testbed.fleet.inputs import option
from testbed.fleet.study import Study
from testbed.fleet.values import Value, show
from testbed.text.durations import format_seconds
from testbed.text.tables import TextTable

_MAX_SENSITIVITIES = 6
_VALIDATION_TITLES = {
    "campaign": ("Against the campaign", "goodput", "Each trial's faults, played by the model."),
    "trace": ("Against the record", "second half", "Predicted from the record's first half."),
}


def finding(study: Study) -> str:
    """The study's conclusion: what restarts alone cost, and which remedy saves the most."""
    first, best = study.rows[0], max(study.rows, key=lambda row: row.saving)
    fleet = f"With restarts alone, {study.inputs.gpus:,} GPUs"
    cost = f"{money(first.annual_cost.dollars)} a year"
    opening = f"{fleet} have a goodput of {first.annual_cost.goodput:.1%}, and lose {cost}."
    if not first.makes_progress:
        every = f"a job fails every {format_seconds(first.jobs.mttf_s)}, sooner than it recovers"
        opening = f"{fleet} make no progress, since {every}, and lose all {cost}."
    if not best.makes_progress:
        return f"{opening} No remedy here changes that; try smaller jobs, with --job-gpus."
    if best.saving <= 0:
        return f"{opening} No remedy saves anything."
    return f'{opening} "{best.remedy.name}" saves the most: {money(best.saving)} a year.'


def facts(study: Study) -> dict[str, str]:
    inputs, parts, jobs = study.inputs, equipment(study.inputs), study.rows[0].jobs
    events = ", ".join(f"{name} {amount(count)}" for name, count in study.events_per_year.items())
    spares = f"{study.spare_nodes:,} nodes and {study.spare_optics:,} optics"
    return {
        "Fabric": f"{parts.links:,} links, {parts.optics:,} optics, {parts.switches:,} switches",
        "Events a year": events or "none",
        "Time between flaps": format_seconds(study.flap_gap_s),
        "Job MTTF": f"{format_seconds(jobs.mttf_s)}, for {jobs.gpus:,} GPUs",
        "Best checkpoint interval": format_seconds(study.best_checkpoint_s),
        f"Spares for a {show('risk', inputs.risk)} risk": spares,
    }


def grids(study: Study) -> list[TextTable]:
    every = (_remedies(study), _losses(study), _sensitivities(study), *_validation(study))
    return [grid for grid in every if grid.rows]


def sources(study: Study, *, defaults: bool) -> TextTable:
    """The table of inputs. Without `defaults`, it lists only those that were given or measured."""
    named = [(option(name), name, one) for name, one in study.values.items()]
    for row in (row for row in study.rows if row.remedy.name.startswith("failover + ")):
        detector = row.remedy.name.partition(" + ")[2]
        named += [(f"{detector}: {name}", name, one) for name, one in row.remedy.changes.items()]
    rows = [
        [label, _with_range(name, one), one.origin, one.source]
        for label, name, one in named
        if defaults or one.origin != "assumed"
    ]
    legend = "" if defaults else "Every other input is assumed: --sources lists them."
    return TextTable("Inputs", ["input", "value", "origin", "source"], rows, legend)


def amount(number: float) -> str:
    """A number to three digits, with a suffix such as k or M."""
    for scale, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= 0.9995 * scale:
            return f"{number / scale:.3g}{letter}"
    return f"{number:.3g}" if abs(number) >= 0.01 else "0"


def money(dollars: float) -> str:
    return f"{'-' * (dollars <= -1)}${amount(round(abs(dollars)))}"


def _remedies(study: Study) -> TextTable:
    def cells(row: RemedyResult) -> list[str]:
        mark = "" if row.closed_form_holds else "*"
        goodput = f"{row.annual_cost.goodput:.1%}{mark}" if row.makes_progress else "no progress"
        low, high = row.goodput_interval
        lost = (
            amount(row.annual_cost.lost_gpu_hours),
            amount(row.annual_cost.staff_hours),
            money(row.annual_cost.dollars),
        )
        saved = [money(row.saving), "..".join(map(money, row.saving_interval))]
        return [row.remedy.name, goodput, f"{100 * low:.0f}..{high:.0%}", *lost, *saved]

    header = ["remedy", "goodput", "90%", "GPU-h", "staff h", "cost", "saving", "90%"]
    legend = "What is lost in a year. 90%: the interval over the inputs' ranges."
    if not all(row.closed_form_holds for row in study.rows):
        legend += " *: simulated."
    return TextTable("Remedies", header, list(map(cells, study.rows)), legend, ends_in_words=False)


def _losses(study: Study) -> TextTable:
    rows = [
        [
            row.remedy.name,
            *(f"{share:.1%}" for share in row.annual_cost.losses.values()),
            f"{100 * (row.simulated.goodput - row.closed_form.goodput):+z.1f}",
        ]
        for row in study.rows
    ]
    header = [
        "remedy",
        "checkpoints",
        "lost work",
        "recovery",
        "stalls",
        "degraded",
        "spares",
        "check",
    ]
    years = amount(study.simulated_years)
    legend = f"check: goodput over {years} simulated years less the closed form's, in points."
    return TextTable("Where the rest goes", header, rows, legend, ends_in_words=False)


def _sensitivities(study: Study) -> TextTable:
    rows = [
        [option(name), _with_range(name, study.values[name]), money(at_low), money(at_high)]
        for name, at_low, at_high in study.sensitivities[:_MAX_SENSITIVITIES]
    ]
    header = ["input that matters most", "range", "cost at low", "at high"]
    return TextTable("What matters most", header, rows, "With restarts alone.", ends_in_words=False)


def _validation(study: Study) -> Iterator[TextTable]:
    for source, predictions in study.validation.items():
        title, what, legend = _VALIDATION_TITLES[source]
        rows = [
            [one.what, *map(amount, one[1:]), "-" if one.error is None else f"{one.error:+.1%}"]
            for one in predictions
        ]
        yield TextTable(
            title, [what, "predicted", "observed", "error"], rows, legend, ends_in_words=False
        )


def _with_range(name: str, one: Value) -> str:
    if not one.range:
        return show(name, one.value)
    if name == "false_alarms" and one.origin == "measured":
        return f"at most {amount(one.range[1])}"
    return f"{show(name, one.value)} ({show(name, one.range[0])}..{show(name, one.range[1])})"
