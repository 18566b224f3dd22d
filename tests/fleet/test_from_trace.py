"""What a fleet takes from a log's events."""

from pathlib import Path

import pytest

from testbed.fleet.from_trace import TraceFit
from tests.faults.test_events import RAIL, junos, timed
from tests.faults.test_silent import flap, lost
from tests.faults.test_whole_logs import five_flaps_and_a_dead_switch


def test_a_fleet_takes_the_silent_share_and_counts_flaps_of_unknown_length(write, inputs_of):
    lines = [line for n in range(3) for line in flap("a", "Et1", 200 * n, 200 * n + 4)]
    file = write(timed([*lines, junos(700, "et-0/0/1"), *lost("a", "Et2", 861, 864)]), "a.log")
    record, inputs = TraceFit(file, gpus=8000), inputs_of(link_afr=0)
    found = {name: one.value for name, one in record.values(inputs).items()}
    assert found["silent_share"] == 1 / 5
    assert found["flaps_per_day_per_8k"] == pytest.approx(500)
    assert (found["disruptive_share"], record.flaps(inputs).longest_s) == (0, 4)
    assert "no up was logged for 1 flap" in " ".join(record.notes)


def test_with_no_length_known_a_fleet_keeps_its_assumed_lengths(write, inputs_of):
    file = write(timed(junos(216 * n, "et-0/0/1") for n in range(5)), "a.log")
    record = TraceFit(file, gpus=8000)
    found = record.values(inputs_of())
    assert found["flaps_per_day_per_8k"].value == pytest.approx(500)
    assert record.flaps(inputs_of()) is None
    assert not {"disruptive_share", "flap_length", "disruptive_length"} & found.keys()


def test_a_month_has_ninety_flaps_whether_one_end_logs_or_both(write, inputs_of):
    switches = Path(__file__).with_name("month-switch.log")
    hosts = []
    for line in switches.read_text().splitlines():
        time, leaf, *_, port, _, _, _, _, _, _, state = line.split()
        hosts.append(f"{time} {leaf}-{port} kernel: mlx5_core 0000:18:00.0 ens1: Link {state}")
    both = [switches, write("\n".join(hosts), "hosts.log")]
    one, two = (TraceFit(files, gpus=2048).values(inputs_of()) for files in (switches, both))
    assert one == two
    assert two["flaps_per_day_per_8k"].source.startswith("90 faults")


def test_with_the_cabling_two_links_that_flap_alike_count_twice(write, inputs_of):
    ports = ("leaf0", "swp5"), ("spine0", "swp2")
    lines = (line for n in range(5) for port in ports for line in flap(*port, 99 * n, 99 * n + 1))
    file = write(timed(lines), "a.log")
    fits = (TraceFit(file, 8, fabric).values(inputs_of()) for fabric in (None, RAIL))
    assert [it["flaps_per_day_per_8k"].source.split()[0] for it in fits] == ["5", "10"]


def test_a_dead_switch_counts_as_one_flap(write, inputs_of):
    record = TraceFit(write(five_flaps_and_a_dead_switch(), "a.log"), gpus=8000)
    rate = record.values(inputs_of(link_afr=0))["flaps_per_day_per_8k"].value
    assert rate == pytest.approx(6 * 86400 / 865)
    assert "12 faults are 1 event" in " ".join(record.notes)
