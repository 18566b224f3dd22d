from multiprocessing import Pipe
from random import Random

from testbed.monitor.rounds import Rounds
from testbed.runtime.program import Power, Program


def test_what_is_waiting_is_taken_in_before_a_node_stops_or_resumes():
    supervisor, control = Pipe()
    stopped_then = []
    rounds = Rounds(
        Program(None, None, None, control), lambda: stopped_then.append({*rounds.stopped})
    )
    turns = rounds.every(1, 0, Random(0))
    supervisor.send(Power("h0", software=False))
    next(turns)
    assert (stopped_then, rounds.stopped) == ([set()], {"h0"})
    supervisor.send(Power("h0"))
    supervisor.close()
    assert (list(turns), stopped_then, rounds.stopped) == ([], [set(), {"h0"}], set())
