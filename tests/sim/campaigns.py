"""Simulated trials for the tests: one from its keys, or a varied one from a seed."""

import json
from random import Random

from testbed.analysis.tables import analyse
from testbed.campaign.plan import make_plan
from testbed.campaign.sim_trial import run_simulated
from testbed.fabric.generators import generate
from testbed.spec.collectives import COLLECTIVES
from testbed.spec.load import load_campaign, load_topology
from testbed.spec.responses import RESPONSE_KINDS

T_MS = 4096 * 2**16 / 1e6
REAL = {"kind": "rail", "hosts": 4, "rails": 4, "rate": "400Gbit"}
TWO_PODS = REAL | {"rails": 2, "pods": 2, "spines": 1}


def job(**more):
    return {"kind": "allreduce", "size": "1GiB", "stall_limit": {"ib_timeout": 16}} | more


def flap(duration, link="h1:rail0", **more):
    return {"kind": "flap", "at": "1s", "link": link, "duration": duration, "mode": "silent"} | more


def plan_of(**keys):
    usual = {"topology": REAL, "workload": job(), "detectors": "token", "duration": "5s"}
    return make_plan(load_campaign(json.dumps(usual | keys)), simulated=True)


def journals(skips=True, **keys):
    plan = plan_of(**keys)
    found = [run_simulated(plan, trial, skips=skips).events for trial in plan.trials]
    assert [events[-1].error for events in found] == [None] * len(found)
    return found


def tables(**keys):
    return analyse(journals(**keys))


def varied(seed):
    """A short campaign that mixes all that the simulator covers."""
    pick = (stream := Random(seed)).choice
    rate, size = pick([("20Mbit", 192 << 10), ("400Gbit", 3 << 30)])
    topology = pick(
        [
            {"kind": "rail", "hosts": 3, "rails": 2},
            {"kind": "rail", "hosts": 4, "rails": 2, "pods": 2},
            {"kind": "rail", "hosts": 3, "rails": 1, "tors": 2},
            {"kind": "leaf-spine"},
            {"kind": "mesh", "rows": 2, "columns": 2},
        ]
    ) | {"rate": rate, "debounce": pick(["0s", "30ms"]), "training": pick(["0s", "40ms"])}
    fabric = generate(load_topology(json.dumps(topology)))

    def one_job():
        return {
            "kind": pick(list(COLLECTIVES)),
            "size": f"{size // pick([1, 2])}B",
            "compute": pick(["0s", "7ms"]),
            "qps": pick([1, 2]),
            "pinned": pick([True, True, False]),
            "retransmit": pick(["fixed", "adaptive"]),
            "stall_limit": {"ib_timeout": 17, "ib_retry_cnt": pick([0, 1, 7, 7])},
        }

    def one_fault():
        link, node = pick(fabric.links).name, pick(list(fabric.nodes))
        mode = pick(["carrier", "silent", "one-way", "one-end"])
        kinds = [
            *[{"kind": "flap", "link": link, "mode": mode}] * 4,
            {"kind": "partition", "nodes": [node], "mode": mode},
            {"kind": "pause", "node": node, "scope": pick(["software", "node"])},
            {"kind": "slow", "link": link, "rate": rate.replace("20", "12").replace("400", "150")},
            {"kind": "loss", "link": link, "ratio": pick(["0.01%", "2%"]), "burst": pick([1, 5])},
            {"kind": "ber", "link": link, "ber": 4e-4, "to": 1.3e-3},
            *[{"kind": "reboot", "node": node, "programming": "50ms"}] * (not fabric.is_host(node)),
        ]
        times = {"at": f"{stream.randrange(1500)}ms", "duration": f"{pick([3, 90, 400, 1200])}ms"}
        return pick(kinds) | times

    detector = pick(
        [
            {"kind": "none"},
            {"kind": "carrier"},
            {"kind": "token", "interval": "5ms"},
            {"kind": "token", "interval": "7ms", "runtime": "user", "carrier": False},
            {"kind": "token", "interval": "4ms", "runtime": "hardware"},
            {"kind": "heartbeat", "interval": "20ms"},
            {"kind": "heartbeat", "interval": "10ms", "runtime": "hardware", "multiplier": 1},
            {"kind": "phi", "interval": "5ms"},
        ]
    ) | pick([{}, {}, {"policy": {"kind": "hold-down", "time": "200ms"}}, {"policy": "dampening"}])
    return {
        "topology": topology,
        "workload": pick(
            [one_job(), one_job(), {"kind": "shared", "jobs": {"a": one_job(), "b": one_job()}}]
        ),
        "faults": [one_fault() for _ in range(pick([1, 2, 4]))],
        "detectors": [detector],
        "responses": [pick([*RESPONSE_KINDS, "failover"])],
        "duration": "4s",
        "seeds": [seed],
    }
