# FRR's BGP owns the routes, with and without BFD, beside the token.
# Each node runs zebra, bgpd and bfdd, as in production. It needs root and `make daemons`.
name: bgp-bfd
topology: {kind: rail, hosts: 3, rails: 2, spines: 2}
workload: {kind: allreduce, engine: ring, size: 128KiB, stall_limit: 10s}
scenarios:
  carrier-flap: {kind: flap, at: 500ms, link: "h1:rail0", duration: 4s}
  silent-flap: {kind: flap, at: 500ms, link: "h1:rail0", duration: 4s, mode: silent}
detectors:
  - {kind: frr-bgp, name: bgp-hold-3s, hold: 3s, owns_routes: true}
  - {kind: frr-bgp, name: bgp-bfd-50x3, bfd: {interval: 50ms, multiplier: 3}, owns_routes: true}
  - token
stream: 1ms
duration: 8s
