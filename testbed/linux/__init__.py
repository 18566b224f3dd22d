"""Thin, typed access to Linux: namespaces, netlink and scheduling. It knows nothing of faults."""
