"""Local repair by the `detour` response, and the ledger's atomic transfers that depend on it."""

from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings, flapping, run

# One pod's rails never cross a spine, so the uplink is cut on a fabric of two.
_CUTS = (("rail-4x4", "h1:rail0"), ("two-pods", "leaf0--spine0"), ("mesh-3x3", "h4--h5"))
_AUDIT = "items lost duplicated altered doubted settled_detour settled_rejoin in_doubt"


def outage(small: bool) -> Findings:
    """From the later end's verdict until a stream's datagrams arrive again, both ways."""
    for topology, link in _CUTS[: 1 if small else None]:
        for workload in ("none",) if small else ("none", "ring"):
            tables = yield from run(
                topology=topology,
                workload=workload,
                detectors="token",
                responses=["detour"] if small else ["reroute", "detour"],
                stream="200us",
                **flapping("silent", 60, 137.13, 2 if small else 50, link),
            )
            faults = tables.faults
            lags_ms = faults["outage_ms"] - faults["agree_ms"]
            for response, lag_ms in lags_ms.groupby(faults["response"], sort=False):
                case = f"{topology} {link}, workload {workload}, {response}"
                target_ms = 2 if response == "detour" else None
                yield Figure(f"{case}, median ms", lag_ms.median(), at_most=target_ms)
                yield (
                    f"{case}: p95 {lag_ms.quantile(0.95):.2f} ms, "
                    f"worst {lag_ms.max():.2f}, over {lag_ms.count()} of {len(lag_ms)} flaps"
                )


def ledger(small: bool) -> Findings:
    """Random cuts of all three modes, which overlap, and which all end before the trial does."""
    seconds = 1 if small else 95
    lengths = {"mix": {"self-healing": 1}, "durations": {"self-healing": ["20ms", "200ms"]}}
    cuts = [
        {"kind": "random", "rate": "3.9/s", "mode": mode, "until": f"{seconds}s", **lengths}
        for mode in ("silent", "one-way", "carrier")
    ]
    for response in ("detour",) if small else ("detour", "none"):
        tables = yield from run(
            topology="mesh-3x3",
            workload={"kind": "ledger", "round": "2ms"},
            faults=cuts,
            detectors="token",
            responses=response,
            duration=f"{seconds + 0.5}s",
        )
        trial = tables.trials.iloc[0]
        for protocol in ("ledger", "retry"):
            counts = (f"{count} {trial[f'{protocol}_{count}']}" for count in _AUDIT.split())
            yield f"{response}, {len(tables.faults)} cuts, {protocol}: {', '.join(counts)}"
