"""Reading steps from the output of a user's program."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.jobs.command.output import StepParser
from testbed.spec.command import Command

DEFAULT_PATTERN = Command(run="true").step_pattern


@pytest.mark.parametrize(
    ("pattern", "printed", "steps"),
    [
        (DEFAULT_PATTERN, "loading\r\nstep 1\r\nstep 2 wrong\r\nstep 3 loss=0.1\r\nstep 4", "+-+"),
        (DEFAULT_PATTERN, "\x1b[32mstep 1\x1b[0m\nnext step 2\nsteps 3\n", "+"),
        (r"it (\d+)/", "it 1/2\rit 1/2\rit 2/2\nit 1/2\r", "+++"),
        (r"loss", "loss 3\nloss 3\n", "++"),
        (r"loss (?:(?P<wrong>nan)|\d)", "loss 3\nloss nan\nloss nan\n", "+--"),
    ],
)
def test_each_matching_line_is_a_step_unless_it_repeats_a_number(pattern, printed, steps):
    assert "".join("-+"[ok] for ok in StepParser(pattern).feed(printed.encode())) == steps


@given(st.lists(st.integers(0, 9000), max_size=6), st.binary(max_size=20))
def test_steps_do_not_depend_on_how_the_output_is_cut_up(cuts, noise):
    printed = b"step 1\n\xff" + noise + b"x" * 8000 + b"\nstep 2 wrong\nstep 3\n"
    output, edges = StepParser(DEFAULT_PATTERN), [0, *sorted(cuts), None]
    pieces = (printed[start:end] for start, end in pairwise(edges))
    assert [ok for piece in pieces for ok in output.feed(piece)] == [True, False, True]
