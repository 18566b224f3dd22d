"""The benchmarks behind `testbed bench`, all on the one harness in `harness`.

`detect`, `lab` and `failover` each compare several things within one run. `suite` holds the
single measurements.
"""
