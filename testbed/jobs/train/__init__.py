"""The `train` workload: data-parallel training that recovers from a hang and checks its hosts.

The `coordinator` runs outside the fabric, and talks to an `agent` on each host. An agent starts a
`worker` (a rank) or, on a spare, a `shadow_worker`. A *generation* is one set of ranks, from one
start until the next halt.
"""
