"""Fabrics from files, three tiers and slices, under a real job."""

import json

import pytest

from testbed.api import open_lab
from tests.fabric.summaries import FIXTURES
from tests.samples import sample

pytestmark = pytest.mark.live


def survives(run, topology, link):
    """The flap is silent, so that it shows even where the job can spare that link.

    The trial outlasts TCP's back-off, so the job is seen to run again.
    """
    flap = {"kind": "flap", "at": "100ms", "link": link, "duration": "400ms", "mode": "silent"}
    tables = run(
        topology=json.dumps(topology),
        workload="{kind: allreduce, engine: ring, size: 16KiB}",
        faults=json.dumps(flap),
        detectors="{kind: heartbeat, interval: 50ms}",
        duration="2.2s",
        expect="[]",
    )
    (trial,), (fault,) = tables.trials.itertuples(), tables.faults.itertuples()
    assert (trial.steps > 0, trial.wrong_steps) == (True, 0)
    assert fault.carried_bytes > 0
    assert (fault.detected, fault.outcome) == ("yes", "absorbed")
    assert "outcome" not in str(fault.censored)


@pytest.mark.parametrize(
    ("name", "options", "link"),
    [
        ("clos02.clab.yml", {}, "client1:eth1"),
        ("srv6-2p-4x8.clab.yaml", {}, "green-host00:eth1"),
        (
            "ibnetdiscover-example.out",
            {"slice": "a06-*-c0[2-3],b05-*-c04"},
            "b05-p1-dgx-05-c04:HCA-1",
        ),
    ],
)
def test_an_all_reduce_survives_a_flap_on_a_real_file(run, name, options, link):
    file = str(sample(f"topologies/{name}"))
    survives(run, {"kind": "import", "file": file, "rate": "2Mbit", "mtu": 1500, **options}, link)


@pytest.mark.parametrize(
    ("topology", "link"),
    [(str(FIXTURES / "pair.ibnet"), "beta:HCA-1/2"), ("three-tiers", "h1:rail0")],
    ids=["imported", "three tiers"],
)
def test_an_all_reduce_survives_a_flap(run, topology, link):
    survives(run, topology, link)


def test_a_whole_infiniband_fabric_comes_up_and_its_odd_hosts_reach_each_other():
    with open_lab(sample("topologies/ibnetdiscover-example.out")) as lab:
        assert len(lab.fabric.links) == 1074
        odd = {lab.fabric.rails_of(host): host for host in lab.fabric.hosts}
        for host in odd.values():
            for other in ("a05-p1-dgx-01-c09", "b08-p1-dgx-08-c01-rail3"):
                assert lab.exec(host, ["ping", "-c1", "-W5", other]).returncode == 0
