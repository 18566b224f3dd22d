"""Thin, typed access to Linux: namespaces, netlink, tc, BPF and scheduling.

It knows nothing of faults. pyroute2 encodes and decodes netlink (`codec`), except for building a
lab and for timed work, where messages are packed by hand. Each such module says why.
"""
