"""A trial in virtual time. It reads no clock, does no I/O, and needs nothing of Linux.

    injector -> wires -> sessions -> nodes <-> flooding
                  |                    |
                  |                forwarding
                  v                    v
                traffic: flows, lanes and jobs  -> recorder

The detectors, policies, views, routes, responses, steering and ACK timers are the live lab's own.
Only `injector` sees the schedule. docs/explanation/simulator.md describes the model.
"""
