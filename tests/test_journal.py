import json

import pytest

from testbed import journal
from testbed.analysis.tables import analyse
from testbed.errors import InputError
from tests.analysis.story import Story


@pytest.fixture
def events():
    return Story().fault("h0-s0", 10, 500).all_learn("h0-s0", "down", 20).steps_to_the_end().events


def test_a_stored_journal_gives_the_same_tables(events, write):
    stored, live = analyse([journal.load(write(journal.dump(events)))]), analyse([events])
    assert stored.faults.equals(live.faults)
    assert stored.trials.equals(live.trials)


def test_every_time_in_an_event_moves_with_time_zero():
    moved = json.loads(journal.Step(150, "job", 0, 7, 120, True).since(100).to_json())
    assert (moved["type"], moved["t_ns"], moved["start_ns"], moved["step"]) == ("step", 50, 20, 7)


def test_events_and_fields_of_a_later_release_are_passed_over():
    lines = [b'{"t_ns": 1, "type": "telemetry"}', b'{"t_ns": 2, "type": "end", "new": 1}']
    assert journal.parse(lines) == [journal.End(2)]


@pytest.mark.parametrize("line", ['{"t_ns": 5, "ty', '{"t_ns": 5, "type": "step"}', "[1]"])
def test_a_damaged_line_is_named(events, write, line):
    path = write(journal.dump(events[:2]) + line + "\n")
    with pytest.raises(InputError, match=f"{path}:3: not a journal event"):
        journal.load(path)


def test_a_newer_format_is_refused(events, write):
    with pytest.raises(InputError, match="format 2 needs a newer"):
        journal.load(write(journal.dump(events).replace('"format": 1', '"format": 2')))
