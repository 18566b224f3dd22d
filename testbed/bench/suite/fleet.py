"""The fleet model: how long a year of a very large fleet takes, and how well its methods agree."""

import json
import subprocess
import sys
import time

from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings


def fleet(small: bool) -> Findings:
    """The time of the whole command with every remedy, and its simulation against its formula."""
    for options in ["--gpus 1024"] if small else _FLEETS:
        began_s = time.monotonic()
        command = [sys.executable, "-m", "testbed", "fleet", "--json", *options.split()]
        found = json.loads(subprocess.check_output(command))
        took_s, years = time.monotonic() - began_s, found["simulated_years"]
        yield f"{options}: {took_s:.1f} s for {years:.3g} years"
        rows = [row for row in found["remedies"] if row["progress"]]
        gaps = [abs(row["goodput_simulated"] / row["goodput_closed_form"] - 1) for row in rows]
        if gaps:
            yield Figure(f"{options}, most % between the methods", 100 * max(gaps), at_most=2)


_FLEETS = [
    *(f"--gpus {gpus}" for gpus in (256, 1024, 8192, 32_768, 3_000_000)),
    "--gpus 3000000 --job-gpus 16384",
]
