"""Builds small journals of telemetry, from a made-up trial that a test degrades step by step.

Four hosts are each cabled to two leaves, in one pod or two. Every port is read every 100 ms, and a
healthy step takes 50 ms and keeps the hosts' links 60% full. Times are in milliseconds.
"""

from collections import defaultdict
from dataclasses import replace

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.scoring.trial import score_trial
from testbed.fabric.generators import generate
from testbed.fabric.physical import Wear
from testbed.monitor.sensor import Sensor
from testbed.spec.topology import Rail

MS, RATE_BPS, TOKEN_BYTES = 10**6, 8_000_000, 50
BYTES_A_ROUND = RATE_BPS // 8 // 10


class FakeTrial:
    def __init__(self, pods=1, ring=("h0", "h1", "h2", "h3"), seed=1, scenario="fake"):
        self.fabric = generate(Rail(hosts=4, rails=2, pods=pods, spines=1, rate=f"{RATE_BPS}bit"))
        self.ports = [port for link in self.fabric.links for port in self.fabric.ends(link)]
        links = {k.name: (k.ends[0].node, k.ends[1].node, k.rate_bps) for k in self.fabric.links}
        used = [k.name for k in self.fabric.links if pods > 1 or self.fabric.is_access(k)]
        self.header = journal.Trial(
            *(
                -2000 * MS,
                f"{seed}-{scenario}",
                scenario,
                "token",
                "reroute",
                seed,
                0,
                1000 * MS,
                0,
            ),
            links,
            {"job": {"ranks": 1, "size_bytes": 1000, "ideal_step_ns": 50 * MS}},
            hosts={host: [] for host in self.fabric.hosts},
            job_hosts={"job": list(ring)},
            job_links={"job": used},
        )
        self.step_ms, self.now_ms, self.silent = 50, -1000, set()
        self.share = {port: 0.6 * (port.link.name in used) for port in self.ports}
        self.cross_traffic, self.loss, self.queue, self.flaps = (defaultdict(int) for _ in range(4))
        self.wear, self.speed = defaultdict(Wear), defaultdict(lambda: RATE_BPS)
        self._sent, self._arrived, self._tokens = defaultdict(int), defaultdict(int), 0
        self._sensors = {port: Sensor(port, seed) for port in self.ports}
        self._events, self._steps, self._stepped_ms = (
            [journal.Job(-1000 * MS, "job", "start")],
            0,
            -1000,
        )

    def port(self, name):
        return self.fabric.port(name)

    def far(self, name):
        return self.fabric.peer(self.port(name))

    def add(self, kind, /, *fields, **more):
        self._events.append(kind(self.now_ms * MS, *fields, **more))
        return self

    def injected(self, kind, link=None, node=None, effect="degraded", **more):
        """Journal a fault as injected, without applying its effect."""
        what = (len(self._events), "start", [link] * bool(link), [node] * bool(node), effect)
        return self.add(journal.Fault, *what, kind=kind, target=link or node, **more)

    def down(self, link):
        for end in self.port(link).link.ends:
            self.add(journal.Verdict, end.node, link, "down")
        return self

    def until(self, ms):
        while self.now_ms < ms:
            self.now_ms, self._tokens = self.now_ms + 100, self._tokens + 100
            for port in self.ports:
                load = self.share[port] * 50 / self.step_ms + self.cross_traffic[port]
                self._sent[port] += (size := round(load * BYTES_A_ROUND))
                self._arrived[self.fabric.peer(port)] += round(size * (1 - self.loss[port]))
            for port in self.ports:
                self._read(port)
            self.add(journal.Overhead, "counters", MS).add(journal.Overhead, "optics", 2 * MS)
            while (end_ms := self._stepped_ms + self.step_ms) <= self.now_ms:
                step = ("job", 0, self._steps, self._stepped_ms * MS, True)
                self._events.append(journal.Step(end_ms * MS, *step))
                self._steps, self._stepped_ms = self._steps + 1, end_ms
        return self

    def _read(self, port):
        """Journal a port's readings. Token frames are counted only on arrival, as in the kernel."""
        if port.node not in self.silent:
            sent, arrived, tokens = self._sent[port], self._arrived[port], self._tokens
            counts = (sent // 4000, sent, arrived // 4000 + tokens, arrived + tokens * TOKEN_BYTES)
            which = (port.node, port.name, port.link.name)
            self.add(journal.Counters, *which, True, self.flaps[port], *counts, 0, self.queue[port])
            state = (self.wear[port], True, self.speed[port])
            self._events.append(self._sensors[port].read(self.now_ms * MS, *state))

    @property
    def events(self):
        header = replace(self.header, duration_ns=self.now_ms * MS)
        return [
            header,
            *sorted(self._events, key=lambda it: it.t_ns),
            journal.End(self.now_ms * MS),
        ]

    @property
    def card(self):
        return score_trial(Record(self.events))

    @property
    def accused(self):
        return [(finding.culprit, finding.trouble) for finding in self.card.accusations]
