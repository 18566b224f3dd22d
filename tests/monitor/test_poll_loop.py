from multiprocessing import Pipe
from random import Random

from testbed.monitor.poll_loop import PollLoop
from testbed.runtime.program import Power, Program


def test_pending_input_is_read_before_a_node_stops_or_resumes():
    supervisor, control = Pipe()
    stopped_then = []
    loop = PollLoop(
        Program(None, None, None, control), lambda: stopped_then.append({*loop.stopped})
    )
    polls = loop.every(1, 0, Random(0))
    supervisor.send(Power("h0", software=False))
    next(polls)
    assert (stopped_then, loop.stopped) == ([set()], {"h0"})
    supervisor.send(Power("h0"))
    supervisor.close()
    assert (list(polls), stopped_then, loop.stopped) == ([], [set(), {"h0"}], set())
