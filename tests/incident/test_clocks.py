"""Which clock is corrected, when a link's two ends disagree."""

import re

import pytest

from tests.incident.logs import T_S, error, nic_flap, port_flap

DEATH_S = 10 + 8 * T_S


def corrected(result):
    return re.findall(r"The clocks disagree: (\S+)", " ".join(result.data["notes"]))


@pytest.mark.parametrize(
    "more",
    [[*port_flap(-500, 2.5), *nic_flap(-453, 2.5)], error(47 + DEATH_S, "gpu-a03")],
    ids=["an earlier flap", "its own error"],
)
def test_a_host_s_clock_is_the_wrong_one_if_the_switch_s_fits_another_host_s_error(explain, more):
    result = explain(port_flap(10, 12), nic_flap(57, 12), error(DEATH_S), more)
    assert (corrected(result), result.verdict) == (["gpu-a03"], "pass")
    assert result.data["cause"]["time"] == "2026-12-22T03:00:10.000000+00:00"


def test_two_ends_may_differ_in_length_by_the_time_that_a_link_takes_to_train(explain):
    result = explain(port_flap(16, 11.2), nic_flap(10, 12.1), error(DEATH_S))
    assert (corrected(result), result.verdict) == (["sjc1-lf01"], "pass")


@pytest.mark.parametrize("switch_ahead_s", [3600, 3640])
def test_the_shift_that_is_printed_works_and_no_correction_undoes_it(explain, switch_ahead_s):
    lines = port_flap(10 + switch_ahead_s, 9.2), nic_flap(3610, 9.2), error(DEATH_S)
    node, shift = re.search(
        r"--shift (\S+)=(\S+)\.", explain(*lines).data["answer"]["cause"]
    ).groups()
    result = explain(*lines, shift={node: shift})
    assert result.data["cause"]["time"] == "2026-12-22T03:00:10.000000+00:00"
    assert node not in corrected(result)
