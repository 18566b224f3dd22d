"""One reading of one module. A value that the source does not give is None, or empty."""

from dataclasses import dataclass, field
from typing import NamedTuple

DARK_DBM = -40.0
"""A module counts light in steps of 0.1 µW, so this is the least that it can report."""
NO_LIGHT_DBM = -30
"""What EOS prints for darkness. Other tools print less."""
OFF_MA, OFF_DBM = 1, -10
"""No laser works below this bias. One that is off may report some light, but less than this."""

BY_LANE = ("ber", "symbol_errors", "rx_dbm", "tx_dbm", "bias_ma", "esnr_db")
NAMES = {
    "temperature_c": "temperature",
    "voltage_v": "voltage",
    "bias_ma": "bias",
    "tx_dbm": "Tx power",
    "rx_dbm": "Rx power",
    "ber": "BER",
    "symbol_errors": "symbol errors",
    "esnr_db": "eSNR",
    "uncorrectables": "uncorrectable codewords",
    "flaps": "flap count",
    "effective_ber": "BER after FEC",
    "recoveries": "link error recoveries",
}
UNITS = {
    "temperature_c": "°C",
    "voltage_v": "V",
    "bias_ma": "mA",
    "tx_dbm": "dBm",
    "rx_dbm": "dBm",
}
"""The quantities that a module with diagnostics measures. Every format can carry them."""


def dark_lanes(dbm: dict[int, float]) -> set[int]:
    return {lane for lane, value in dbm.items() if value <= NO_LIGHT_DBM}


class Limits(NamedTuple):
    """A module's own thresholds for one quantity."""

    low_alarm: float | None = None
    low_warning: float | None = None
    high_warning: float | None = None
    high_alarm: float | None = None

    def usable(self) -> "Limits":
        """These without a pair that leaves no room, as the zeros of a module with no thresholds."""
        low_alarm, low_warning, high_warning, high_alarm = self
        if low_alarm is not None and high_alarm is not None and low_alarm >= high_alarm:
            low_alarm = high_alarm = None
        if low_warning is not None and high_warning is not None and low_warning >= high_warning:
            low_warning = high_warning = None
        return Limits(low_alarm, low_warning, high_warning, high_alarm)


class Flag(NamedTuple):
    """An alarm or a warning that the module itself raises."""

    name: str
    is_alarm: bool
    lane: int | None = None
    quantity: str | None = None
    """The field whose reading would bear the flag out."""
    level: str | None = None
    """The threshold that it says was crossed, such as `low_alarm`. A fault has none."""


class Monitor(NamedTuple):
    """A reading with no rule of its own, such as a laser's temperature. Its thresholds judge it."""

    name: str
    lane: int | None
    value: float
    limits: Limits = Limits()


@dataclass(frozen=True)
class Reading:
    port: str
    serial: str | None = None
    temperature_c: float | None = None
    ber: dict[int, float] = field(default_factory=dict)
    """The pre-FEC BER. This and the next four fields are by lane."""
    symbol_errors: dict[int, int] = field(default_factory=dict)
    rx_dbm: dict[int, float] = field(default_factory=dict)
    bias_ma: dict[int, float] = field(default_factory=dict)
    esnr_db: dict[int, float] = field(default_factory=dict)
    uncorrectables: int | None = None
    flaps: int | None = None
    speed_bps: int | None = None
    rated_bps: int | None = None
    width: int | None = None
    rated_width: int | None = None
    tx_dbm: dict[int, float] = field(default_factory=dict)
    voltage_v: float | None = None
    link_ber: float | None = None
    """The pre-FEC BER over all lanes."""
    effective_ber: float | None = None
    """The post-FEC BER."""
    recoveries: int | None = None
    """How often the link retrained after errors, without going down."""
    counted_s: float | None = None
    """How long the counters have run."""
    fec_histogram: dict[int, int] = field(default_factory=dict)
    """Codewords, by how many of their symbols were corrected."""
    limits: dict[str, Limits] = field(default_factory=dict)
    """The module's thresholds, by the name of the field that they apply to."""
    flags: tuple[Flag, ...] = ()
    other_monitors: tuple[Monitor, ...] = ()
    missing: tuple[str, ...] = ()
    """A sentence for each value that the format can carry and this reading lacks."""
    sibling_rx_dbm: tuple[float, ...] = ()
    """The Rx power of the module's other lanes, if the source lists each as a port."""
    cage: str | None = None
    """The name that the ports of one module share, as `Et3` for `Et3/1` and `Et3/2`."""
    device: str | None = None
    part: str | None = None
    format: str | None = None
    first_lane: int = 0
    """Lanes keep the numbers that their source gives them, and some sources count from 1."""
    unused_lanes: tuple[int, ...] = ()
    generation: str | None = None
    """The InfiniBand generation that the link runs at, such as `HDR`."""
    rated_generation: str | None = None
