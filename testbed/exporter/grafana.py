"""The Grafana dashboard: a row each for alerts, jobs, links and modules."""

from itertools import count
from typing import Any, NamedTuple

from testbed.exporter import catalogue as m

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_LAB, _NODE = 'lab=~"$lab"', 'lab=~"$lab", node=~"$node"'
_PORT = "{{node}}:{{port}}"
_LANE, _RANK = _PORT + " lane {{lane}}", "{{workload}} rank {{rank}}"
_COLUMNS, _WIDTH, _HEIGHT = 3, 8, 7


class _Chart(NamedTuple):
    title: str
    query: str
    legend: str
    unit: str = "short"
    logarithmic: bool = False


def _series(metric: m.Metric, selector: str = _NODE) -> str:
    return f"{metric.name}{{{selector}}}"


def _rate(metric: m.Metric, selector: str = _NODE) -> str:
    return f"rate({_series(metric, selector)}[$window])"


def _per_step(metric: m.Metric) -> str:
    return f"{_rate(metric, _LAB)} / ({_rate(m.STEPS, _LAB)} > 0)"


def _worst_lane(aggregation: str, by_lane: str) -> str:
    return f"{aggregation} without (lane) ({by_lane})"


_FIRING = f'count by (alertname) (ALERTS{{{_LAB}, alertstate="firing"}})'
_ROWS = {
    "Alerts": [
        _Chart("Firing", _FIRING, "{{alertname}}"),
        _Chart("Alarms", _series(m.ALARMS, _LAB), "{{method}}: {{culprit}}"),
        _Chart("Remedies", _series(m.REMEDIES, _LAB), "{{policy}} {{target}}: {{outcome}}"),
    ],
    "Jobs and hosts": [
        _Chart("Step time", _per_step(m.STEP_TIME), _RANK, "s"),
        _Chart("Compute time per step", _per_step(m.COMPUTE), _RANK, "s"),
        _Chart("Wait time per step", _per_step(m.WAIT), _RANK, "s"),
        _Chart("Since the last step", _series(m.STEP_AGE, _LAB), "{{workload}}", "s"),
        _Chart("Corrected memory errors (modelled)", _series(m.ECC), "{{node}}"),
        _Chart("Silent nodes", f"1 - {_series(m.REPORTING)}", "{{node}}"),
    ],
    "Links": [
        _Chart("Sent", f"8 * {_rate(m.OUT_OCTETS)}", _PORT, "bps"),
        _Chart("Queued", _series(m.QUEUED), _PORT, "bytes"),
        _Chart("Queue drops", _rate(m.DROPS), _PORT, "pps"),
        _Chart("Without carrier", f"1 - {_series(m.OPER_STATUS)}", _PORT),
        _Chart("Flaps", _series(m.FLAPS), _PORT),
        _Chart("Speed", _series(m.SPEED), _PORT, "bps"),
    ],
    "Modules (modelled)": [
        _Chart("Pre-FEC BER", _series(m.BER), _LANE, "sci", logarithmic=True),
        _Chart("Uncorrectable codewords", _series(m.UNCORRECTABLES), _PORT),
        _Chart("eSNR, worst lane", _worst_lane("min", _series(m.ESNR)), _PORT, "dB"),
        _Chart(
            "Rx power against day one, worst lane",
            _worst_lane("min", f"{_series(m.RX_POWER)} - {_series(m.FIRST_RX_POWER)}"),
            _PORT,
            "dB",
        ),
        _Chart(
            "Tx bias against day one, worst lane",
            _worst_lane("max", f"{_series(m.BIAS)} / {_series(m.FIRST_BIAS)} - 1"),
            _PORT,
            "percentunit",
        ),
        _Chart("Temperature", _series(m.TEMPERATURE), _PORT, "celsius"),
    ],
}


def dashboard() -> dict[str, Any]:
    return {
        "uid": "flap-testbed",
        "title": "flap-testbed",
        "schemaVersion": 39,
        "time": {"from": "now-5m", "to": "now"},
        "refresh": "5s",
        "graphTooltip": 1,
        "templating": {"list": _variables()},
        "panels": _panels(),
    }


def _variables() -> list[dict[str, Any]]:
    source = {"name": "datasource", "type": "datasource", "query": "prometheus"}
    window = {
        "name": "window",
        "type": "custom",
        "query": "5s,15s,1m,10m",
        "current": {"text": "5s", "value": "5s"},
    }
    return [source, _label_variable("lab"), _label_variable("node"), window]


def _label_variable(label: str) -> dict[str, Any]:
    return {
        "name": label,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({m.REPORTING.name}, {label})",
        "refresh": 2,  # with the time range, as trials come and go
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def _panels() -> list[dict[str, Any]]:
    panels, ids, top = [], count(1), 0
    for title, charts in _ROWS.items():
        place = {"x": 0, "y": top, "w": _COLUMNS * _WIDTH, "h": 1}
        panels.append({"id": next(ids), "type": "row", "title": title, "gridPos": place})
        for number, chart in enumerate(charts):
            line, column = divmod(number, _COLUMNS)
            place = {"x": column * _WIDTH, "y": top + 1 + line * _HEIGHT, "w": _WIDTH, "h": _HEIGHT}
            panels.append({"id": next(ids), "gridPos": place} | _panel(chart))
        top = place["y"] + _HEIGHT
    return panels


def _panel(chart: _Chart) -> dict[str, Any]:
    scale = {"type": "log", "log": 10} if chart.logarithmic else {"type": "linear"}
    return {
        "type": "timeseries",
        "title": chart.title,
        "datasource": _SOURCE,
        "interval": "1s",  # or Grafana's 15 s would step over whole trials
        "targets": [{"refId": "A", "expr": chart.query, "legendFormat": chart.legend}],
        "fieldConfig": {
            "defaults": {"unit": chart.unit, "custom": {"scaleDistribution": scale}},
            "overrides": [],
        },
        "options": {"legend": {"showLegend": not chart.legend.startswith(_PORT)}},
    }
