"""The readings of a modelled optical module: its factory values, plus its wear, plus noise."""

import math
from random import Random
from statistics import NormalDist

from testbed import journal
from testbed.fabric.graph import Port
from testbed.fabric.physical import Wear
from testbed.spec.limits import LANES

_LANE_BPS = 100e9
_NOISE_DECADES, _NOISE_DB, _NOISE_BIAS, _NOISE_C = 0.12, 0.05, 0.003, 0.2
_PAM4_WORST_BER = 0.37


class Sensor:
    def __init__(self, port: Port, seed: int) -> None:
        self._port, self._stream = port, (stream := Random(f"{seed}/module/{port.id}"))
        self._serial = f"MODEL{stream.getrandbits(40):010X}"
        self._temperature_c, power_dbm = stream.uniform(44, 50), stream.uniform(-1, 2)
        self._ber = [10 ** stream.uniform(-11, -8.5) for _ in range(LANES)]
        self._rx_dbm = [power_dbm + stream.uniform(-0.5, 0.5) for _ in range(LANES)]
        self._bias_ma = [stream.uniform(60, 75) for _ in range(LANES)]
        self._symbol_errors, self._uncorrectables = [0.0] * LANES, stream.random()
        self._read_ns: int | None = None

    def read(self, t_ns: int, wear: Wear, carrier: bool, speed_bps: int) -> journal.Optics:
        noise, port = self._stream.gauss, self._port
        locked_s = carrier * (t_ns - (self._read_ns or t_ns)) / 1e9
        self._read_ns = t_ns
        self._uncorrectables += wear.uncorrectables_per_s * locked_s
        ber, rx_dbm, bias_ma = [], [], []
        for n in range(LANES):
            ber.append(min(0.5, (self._ber[n] + wear.ber[n]) * 10 ** noise(0, _NOISE_DECADES)))
            rx_dbm.append(round(noise(self._rx_dbm[n] - wear.dimming_db[n], _NOISE_DB), 2))
            bias_ma.append(round(self._bias_ma[n] * noise(1 + wear.extra_bias[n], _NOISE_BIAS), 1))
            self._symbol_errors[n] += ber[n] * _LANE_BPS * locked_s
        return journal.Optics(
            t_ns,
            port.node,
            port.name,
            port.link.name,
            self._serial,
            speed_bps,
            temperature_c=round(noise(self._temperature_c + wear.heat_c, _NOISE_C), 1),
            uncorrectables=int(self._uncorrectables),
            symbol_errors=list(map(int, self._symbol_errors)),
            ber=[float(f"{lane:.1e}") for lane in ber if carrier],
            rx_dbm=rx_dbm,
            bias_ma=bias_ma,
            esnr_db=[round(noise(_snr_db(lane), _NOISE_DB), 1) for lane in ber if carrier],
        )


def _snr_db(ber: float) -> float:
    """Inverts BER = 3/4 Q(sqrt(SNR / 5)), which holds for Gray-coded PAM4 in Gaussian noise."""
    return 10 * math.log10(5 * NormalDist().inv_cdf(min(ber, _PAM4_WORST_BER) / 0.75) ** 2)
