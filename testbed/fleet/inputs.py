"""Every input of the fleet model, with its default and that default's source. Times are seconds.

The command's options are built from this module, so it imports nothing that is slow.
"""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

InputKind = Literal["count", "number", "share", "time", "counts", "word", "words"]

HOUR_S, DAY_S, YEAR_S = 3600, 86_400, 365 * 86_400
CLASSES = ("flap", "link", "optic", "switch", "gpu")

_ASSUMED = "an assumption"
_CLOCKWORK = 'Clockwork, "Unflappable Fabrics"'
_HPN = "Alibaba HPN"
_OPERATORS = "operators' reports"
_OPTICS = "optics reliability guides"


class InputSpec(NamedTuple):
    """How one input is written, explained and bounded."""

    kind: InputKind
    default: str
    """As a user would write it. In a range, the likeliest value follows `@`."""
    meaning: str
    source: str = _ASSUMED
    least: float = 0
    most: float = 1e12
    choices: tuple[str, ...] = ()
    """The words allowed. For a quantity, the one word that lets the model choose it."""


def _input(*spec: Any, **options: Any) -> Any:
    return field(metadata={"spec": InputSpec(*spec, **options)})


@dataclass(frozen=True)
class Inputs:
    """One value for each input."""

    gpus: int = _input("count", "1024", "GPUs that run jobs", least=1, most=10**8)
    gpus_per_node: int = _input("count", "8", "GPUs, and NICs, in a node", least=1, most=128)
    job_gpus: tuple[int, ...] = _input(
        "counts", "all", "Job sizes, which share the GPUs equally", least=1, choices=("all",)
    )
    fabric: str = _input("word", "rail-optimized", "Or rail-only, or any topology to scale up")
    only: tuple[str, ...] = _input("words", ",".join(CLASSES), "What fails", choices=CLASSES)

    flaps_per_day_per_8k: float = _input(
        "number", "5..20@12", "Flaps a day for 8,000 GPUs", _CLOCKWORK, most=1e6
    )
    disruptive_share: float = _input("share", "15%", "Flaps that outlast the timeout", _CLOCKWORK)
    flap_length: float = _input("time", "0.5s..3.5s@2s", "A self-healing flap's length")
    disruptive_length: float = _input("time", "20min..50min@30min", "A disruptive one's mean")
    link_afr: float = _input("share", "0.68%", "Links that fail a year, optics included", _HPN)
    switch_afr: float = _input("share", "0.61%", "Switches that fail a year", _HPN)
    optic_fit: float = _input("number", "200..500@350", "An optic's FIT at 50 C", _OPTICS, most=1e6)
    optic_temp: float = _input(
        "number", "50", "Optics' temperature, C; 10 more halves their life", least=-40, most=125
    )
    gpu_mtbf: float = _input(
        "time", "8000h..15000h@10000h", "A GPU's mean time between failures", _OPERATORS, least=60
    )
    replace_share: float = _input("share", "20%", "GPU failures that need a repair", _OPERATORS)
    repeat_share: float = _input("share", "0%", "Faults that repeat a recent one", most=0.9)
    repeat_gap: float = _input("time", "1h", "The mean time to such a repeat")

    checkpoint_mode: str = _input("word", "sync", "Or async", choices=("sync", "async"))
    checkpoint_interval: float | None = _input(
        "time", "best", "Work between checkpoints", "Daly's optimum", least=1e-3, choices=("best",)
    )
    checkpoint_cost: float = _input("time", "20s", "Time to write one", _OPERATORS, least=1e-3)
    async_pause: float = _input(
        "time", "1s..2s@1.5s", "The pause for an asynchronous one", _OPERATORS, least=1e-3
    )
    stall_limit: float = _input("time", "30s", "How long a job hangs before it dies", "NCCL")
    restore_time: float = _input("time", "10min..30min@20min", "A full restart", _OPERATORS)
    swap_time: float = _input("time", "5min..8min@6.5min", "A restart onto a spare", _OPERATORS)
    regroup_time: float = _input("time", "3min", "An elastic job's pause", "Meta FTAR")
    repair_time: float = _input("time", "30min..4h@2.25h", "A repair's mean", _OPERATORS)
    spare_nodes: int | None = _input(
        "count", "auto", "Spare nodes, for the remedies with any", "from risk", choices=("auto",)
    )
    risk: float = _input("share", "1%", "The chance that no spare is left", least=1e-9, most=0.5)
    optic_lead_time: float = _input("time", "30d", "How long new optics take to arrive")

    detect_time: float = _input("time", "750ms", "Finding a dead link", "BFD at 300 ms x 3")
    resume_time: float = _input("time", "100ms", "From then until the job moves again")
    degraded_ratio: float = _input("share", "85%", "Speed with a NIC failed over", _CLOCKWORK)
    false_alarms: float = _input("number", "0", "False alarms a day on each link", most=1e9)

    price: float = _input("number", "3", "Dollars for a GPU-hour", _OPERATORS)
    staff_rate: float = _input("number", "150", "Dollars for a staff hour")
    incident_hours: float = _input("number", "8..24@15", "Staff hours for a restart", _OPERATORS)
    automated_hours: float = _input("number", "1", "Staff hours for a swap or a regrouping")
    repair_hours: float = _input("number", "1", "Staff hours for a repair")

    @property
    def job_sizes(self) -> tuple[int, ...]:
        return self.job_gpus or (self.gpus,)


INPUT_SPECS: dict[str, InputSpec] = {
    input_field.name: input_field.metadata["spec"] for input_field in fields(Inputs)
}


def option(name: str) -> str:
    """The command-line option for an input."""
    return "--" + name.replace("_", "-")
