import json
import re
from itertools import product

from testbed.exporter import catalogue, grafana, prometheus
from tests.machine import CHECKOUT

NAMES = {metric.name for metric in catalogue.ALL}


def named_in(text):
    return set(re.findall(r"(?<![:\w])(?:openconfig|testbed)_\w+", text))


def test_the_dashboard_and_the_rules_name_only_metrics_that_are_served():
    assert set() < named_in(json.dumps(grafana.dashboard())) <= NAMES
    assert set() < named_in(prometheus.rules()) <= NAMES


def test_every_metric_and_alert_is_documented():
    page = (CHECKOUT / "docs/reference/metrics.md").read_text()
    assert named_in(page) == NAMES
    assert [a for a in re.findall(r"alert: (\w+)", prometheus.rules()) if a not in page] == []


def test_panels_do_not_overlap_and_use_only_the_dashboards_own_variables():
    board = grafana.dashboard()
    cells = [
        cell
        for x, y, w, h in ((panel["gridPos"][key] for key in "xywh") for panel in board["panels"])
        for cell in product(range(x, x + w), range(y, y + h))
    ]
    assert len(cells) == len(set(cells))
    used = set(re.findall(r"\$\{?(\w+)", json.dumps(board["panels"])))
    assert used == {variable["name"] for variable in board["templating"]["list"]}
