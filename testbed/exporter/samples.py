"""Turns a lab's state into samples. An unknown value is left out, and never given as zero."""

from collections.abc import Iterator
from typing import NamedTuple

from testbed import journal
from testbed.exporter import catalogue as m
from testbed.exporter.lab_state import Job, LabState
from testbed.journal.telemetry import PortReading

_MODELLED = {"modelled": "true"}


class Sample(NamedTuple):
    metric: m.Metric
    labels: dict[str, str]
    value: float


def samples(lab_state: LabState, now_ns: int) -> Iterator[Sample]:
    for counters in lab_state.fresh(lab_state.counters.values(), now_ns):
        yield from _port(counters)
    for optics in lab_state.fresh(lab_state.optics.values(), now_ns):
        yield from _module(optics, lab_state.day_one[optics.node, optics.port])
    for node in lab_state.last_reading_ns:
        yield Sample(m.REPORTING, {"node": node}, not lab_state.is_silent(node, now_ns))
    for node, corrected in lab_state.ecc.items():
        if not lab_state.is_silent(node, now_ns):
            yield Sample(m.ECC, {"node": node} | _MODELLED, corrected)
    for (method, culprit), count in lab_state.alarms.items():
        yield Sample(m.ALARMS, {"method": method, "culprit": culprit}, count)
    for (policy, target, outcome), count in lab_state.remedies.items():
        yield Sample(m.REMEDIES, {"policy": policy, "target": target, "outcome": outcome}, count)
    for name, job in lab_state.jobs.items():
        yield from _job(name, job, now_ns)


def _port_labels(reading: PortReading) -> dict[str, str]:
    return {"node": reading.node, "port": reading.port, "link": reading.link}


def _port(reading: journal.Counters) -> Iterator[Sample]:
    values = {
        m.OPER_STATUS: reading.carrier,
        m.FLAPS: reading.flaps,
        m.IN_PKTS: reading.rx_frames,
        m.IN_OCTETS: reading.rx_bytes,
        m.OUT_PKTS: reading.tx_frames,
        m.OUT_OCTETS: reading.tx_bytes,
        m.DROPS: reading.drops,
        m.QUEUED: reading.queued_bytes,
    }
    return (Sample(metric, _port_labels(reading), value) for metric, value in values.items())


def _module(reading: journal.Optics, first: journal.Optics) -> Iterator[Sample]:
    labels = _port_labels(reading) | _MODELLED
    yield Sample(m.SERIAL, labels | {"serial_no": reading.serial}, 1)
    yield Sample(m.SPEED, labels, reading.speed_bps)
    yield Sample(m.FIRST_SPEED, labels, first.speed_bps)
    yield Sample(m.TEMPERATURE, labels, reading.temperature_c)
    yield Sample(m.UNCORRECTABLES, labels, reading.uncorrectables)
    by_lane = (
        (m.BER, reading.ber),
        (m.SYMBOL_ERRORS, reading.symbol_errors),
        (m.ESNR, reading.esnr_db),
        (m.RX_POWER, reading.rx_dbm),
        (m.FIRST_RX_POWER, first.rx_dbm),
        (m.BIAS, [ma / 1000 for ma in reading.bias_ma]),
        (m.FIRST_BIAS, [ma / 1000 for ma in first.bias_ma]),
    )
    for metric, values in by_lane:
        for lane, value in enumerate(values):
            yield Sample(metric, labels | {"lane": str(lane)}, value)


def _job(name: str, job: Job, now_ns: int) -> Iterator[Sample]:
    labels = {"workload": name}  # Prometheus keeps `job` for itself
    if job.state:
        yield Sample(m.RUNNING, labels, job.state in ("start", "restarted"))
    if job.last_step_ns is not None and job.state != "end":
        yield Sample(m.STEP_AGE, labels, max(0, now_ns - job.last_step_ns) / 1e9)
    for number, host in enumerate(job.hosts):
        yield Sample(m.RANK_HOST, labels | {"rank": str(number), "node": host}, 1)
    for number, rank in job.ranks.items():
        yield Sample(m.STEPS, rank_labels := labels | {"rank": str(number)}, rank.steps)
        times = {m.STEP_TIME: rank.step_ns, m.COMPUTE: rank.compute_ns, m.WAIT: rank.wait_ns}
        yield from (
            Sample(metric, rank_labels, ns / 1e9) for metric, ns in times.items() if ns is not None
        )
