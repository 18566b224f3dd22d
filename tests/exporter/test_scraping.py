"""Real labs, scraped while they run."""

import json
import subprocess
import sys
from string import Template

import pytest
from click.testing import CliRunner

from testbed import api
from testbed.campaign import live_trial
from testbed.cli import run
from testbed.exporter import catalogue as m
from tests.exporter import prometheus
from tests.machine import eventually

pytestmark = [pytest.mark.live, pytest.mark.system]

SMALL = "{kind: rail, hosts: 2, rails: 1, spines: 0}"
CAMPAIGN = f"""\
topology: {SMALL}
workload: {{kind: allreduce, size: 64KiB}}
scenarios: {{secret: [{{kind: ber, at: 0s, link: "h0:rail0", ber: 1e-4}}]}}
detectors: none
seeds: [1, 2]
warmup: 300ms
duration: 200ms
"""


def test_prometheus_scrapes_a_lab_alerts_on_a_dirty_lane_and_answers_the_dashboard(testbed, write):
    write(testbed("metrics", "rules").stdout, "rules.yaml")
    panels = json.loads(testbed("metrics", "dashboard").stdout)["panels"]
    with prometheus.reserved_port() as port:
        config = write(testbed("metrics", "config", port).stdout, "prometheus.yaml")
        prometheus.promtool("check", "config", config)
        with (
            prometheus.running(config) as query,
            api.open_lab(SMALL, metrics=port) as lab,
        ):
            assert lab.metrics_url == f"http://127.0.0.1:{port}/metrics"
            dirt = {"kind": "ber", "ber": 1e-4, "lane": 2, "direction": "rx"}
            lab.inject(dirt | {"link": "h0:rail0"})
            firing = 'ALERTS{alertname="PreFecBerHigh", alertstate="firing"}'
            (alert,) = eventually(lambda: query(firing))
            chosen = {"lab": lab.name, "node": ".*", "window": "5s"}
            answers = {
                panel["title"]: query(Template(target["expr"]).substitute(chosen))
                for panel in panels
                for target in panel.get("targets", ())
            }
    blamed = {"node": "h0", "port": "rail0", "lane": "2", "modelled": "true", "lab": lab.name}
    assert alert.items() > blamed.items()
    assert (len(answers["Pre-FEC BER"]), len(answers["Temperature"])) == (16, 4)
    assert answers["Firing"]


def test_one_endpoint_serves_every_trial_of_a_run_and_names_none(write, tmp_path, monkeypatch):
    scrapes, run_in = [], live_trial.run_in

    def run_and_scrape(*arguments):
        result = run_in(*arguments)
        scrapes.append(prometheus.scrape(url))
        return result

    monkeypatch.setattr(live_trial, "run_in", run_and_scrape)
    with prometheus.reserved_port() as port:
        url = f"http://127.0.0.1:{port}/metrics"
        arguments = [write(CAMPAIGN), "--out", tmp_path / "out", "--metrics", port]
        done = CliRunner().invoke(run.command, list(map(str, arguments)))
    assert (done.exit_code, url in done.stderr) == (0, True), done.output
    first, second = ({it.labels["lab"] for it in found} for found in scrapes)
    assert len(first) == len(second) == len(first | second) - 1
    for found in scrapes:
        assert {it.name for it in found} > {m.STEPS.name, m.RANK_HOST.name, m.REPORTING.name}
        assert "secret" not in repr(found)


def test_a_live_lab_has_read_every_port_when_it_says_where_its_metrics_are():
    command = [sys.executable, "-m", "testbed", "lab", SMALL, "--metrics", "0", "--", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as lab:
        found = prometheus.scrape(lab.stderr.readline().split()[-1])
    assert lab.returncode == 0
    assert [it.value for it in found if it.name == m.OPER_STATUS.name] == [1] * 4
