"""Small journals, told in milliseconds, whose metrics can be worked out by hand.

The fabric: hosts h0 and h1, each cabled to the switches s0 and s1. The trial lasts 10 s, the
detector's stated worst case is 100 ms, and a healthy step takes 100 ms.
"""

import pandas as pd

from testbed import journal
from testbed.analysis.tables import analyse
from testbed.campaign.manifest import Manifest
from testbed.campaign.plan import slug
from testbed.campaign.results import Folder

MS = 10**6
LINKS = {f"{h}-{s}": (h, s, 10**7) for h in ("h0", "h1") for s in ("s0", "s1")}
NODES = ("h0", "h1", "s0", "s1")


class Story:
    def __init__(
        self,
        job=True,
        detector="token",
        scenario="flaps",
        response="reroute",
        seed=1,
        warmup_ms=1000,
        **more,
    ):
        jobs = {"job": {"ranks": 2, "size_bytes": 250_000, "ideal_step_ns": 95 * MS}} if job else {}
        point = "".join(f"-{slug(str(value))}" for value in more.get("sweep", {}).values())
        which = (
            slug(f"{scenario}-{detector}") + f"-{response}-{seed}" + point,
            scenario,
            detector,
            response,
            seed,
        )
        header = journal.Trial(
            -(warmup_ms + 1000) * MS,
            *which,
            10_000 * MS,
            warmup_ms * MS,
            100 * MS,
            LINKS,
            jobs,
            **more,
        )
        self.events = [header, journal.End(10_050 * MS)]
        self.now_ms, self.step, self._faults = -1000, 0, 0
        if job:
            self.job("start", -1000).steps(*[100] * 10)

    def add(self, *events):
        self.events += events
        return self

    def fault(self, links, at, until=None, nodes=(), effect="dead", late_ms=0, **details):
        fault_class = "hard" if until is None else "self-healing"
        usual = {"mode": "silent", "fault_class": fault_class, "late_ns": int(late_ms * MS)}
        for phase, ms in (("start", at), ("end", until)):
            if ms is not None:
                what = (self._faults, phase, links.split(), list(nodes), effect)
                self.add(journal.Fault(ms * MS, *what, **usual | details))
        self._faults += 1
        return self

    def carry(self, link, at, sent_bytes):
        """What the link carried in the second before `at`."""
        counts = ((at - 1000, 0), (at, sent_bytes))
        return self.add(*(journal.Traffic(ms * MS, {link: (sent, 0)}) for ms, sent in counts))

    def say(self, link, state, **at):
        """Each end's verdict, and with it its view."""
        self.add(*(journal.Verdict(ms * MS, node, link, state) for node, ms in at.items()))
        return self.believe(link, state, **at)

    def believe(self, link, state, **at):
        return self.add(*(journal.View(ms * MS, node, link, state) for node, ms in at.items()))

    def route(self, link, state, **at):
        return self.add(*(journal.Route(ms * MS, node, link, state) for node, ms in at.items()))

    def all_learn(self, link, state, ms):
        ends = LINKS[link][:2]
        self.say(link, state, **dict.fromkeys(ends, ms))
        return self.believe(link, state, **{node: ms for node in NODES if node not in ends})

    def steps(self, *lengths_ms, ok=True):
        """Rank 0 finishes each step 5 ms before rank 1."""
        for length_ms in lengths_ms:
            start_ns, self.now_ms = self.now_ms * MS, self.now_ms + length_ms
            for rank, end_ms in enumerate((self.now_ms - 5, self.now_ms)):
                self.add(
                    journal.Step(end_ms * MS, "job", rank, self.step, start_ns, ok or rank == 1)
                )
            self.step += 1
        return self

    def steps_to_the_end(self, length_ms=100):
        return self.steps(*[length_ms] * ((10_000 - self.now_ms) // length_ms))

    def job(self, state, ms, from_step=None):
        self.now_ms, self.step = ms, self.step if from_step is None else from_step
        return self.add(journal.Job(ms * MS, "job", state))

    @property
    def faults(self):
        return _records(analyse([self.events]).faults)

    @property
    def trial(self):
        (row,) = _records(analyse([self.events]).trials)
        return row


def _records(table):
    return [{k: None if pd.isna(v) else v for k, v in r.items()} for r in table.to_dict("records")]


def check(row, **expected):
    assert {column: row[column] for column in expected} == expected


def survives(detect_ms, late_ms=0, **which):
    story = Story(**which).fault("h0-s0", at=1000, late_ms=late_ms)
    story.all_learn("h0-s0", "down", 1000 + detect_ms)
    return story.steps(*[100] * 10, 100 + detect_ms).steps_to_the_end().events


def dies(**which):
    return Story(**which).fault("h0-s0", at=1000).steps(*[100] * 10).job("died", 4000).events


def keep(path, journals, expect=(), planned=None, name="story"):
    """A results folder of these journals, as a run would have left it."""
    folder, counts = Folder(path), {"planned": planned or len(journals), "finished": len(journals)}
    campaign = {"name": name, "expect": list(expect)}
    manifest = Manifest.parse({"format": 1, "campaign": campaign, "trials": counts})
    with folder.locked():
        for header, *events in journals:
            folder.write_journal(header.trial, [header, *sorted(events, key=lambda e: e.t_ns)])
        folder.write_manifest(manifest)
        folder.write_report(folder.digest(manifest), manifest)
    return path
