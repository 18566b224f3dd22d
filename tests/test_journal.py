import json

import pytest

from testbed import journal
from testbed.analysis.tables import analyse
from testbed.errors import InputError
from testbed.journal import stored
from tests.analysis.story import Story


@pytest.fixture
def events():
    return Story().fault("h0-s0", 10, 500).all_learn("h0-s0", "down", 20).steps_to_the_end().events


def test_a_stored_journal_gives_the_same_tables(events, write):
    reread, live = analyse([stored.load(write(stored.dump(events)))]), analyse([events])
    assert reread.faults.equals(live.faults)
    assert reread.trials.equals(live.trials)


def test_every_time_in_an_event_moves_with_time_zero():
    moved = json.loads(journal.Step(150, "job", 0, 7, 120, True).since(100).to_json())
    assert (moved["type"], moved["t_ns"], moved["start_ns"], moved["step"]) == ("step", 50, 20, 7)


def test_events_and_fields_of_a_later_release_are_passed_over(events, write):
    later = '{"t_ns": 1, "type": "telemetry"}\n{"t_ns": 2, "type": "end", "new": 1}\n'
    assert stored.load(write(stored.dump(events[:1]) + later)) == [events[0], journal.End(2)]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"link": "h0-s0"', '"link": "h9"', 'no link "h9"'),
        ('"links": ["h0-s0"]', '"links": ["h9"]', 'no link "h9"'),
        ('"format": 1', '"format": "1"', "not a journal event"),
        ('"duration_ns": 10000000000', '"duration_ns": 0', "must all have a size"),
        ('"ranks"', '"rank"', "must all have a size"),
        ('"down"', '"DOWN"', "state: input should be"),
        ('"ok": true', '"ok": "false"', "ok: input should be"),
        ('"type": "trial"', '"type": "other"', 'does not open with a "trial"'),
    ],
)
def test_a_damaged_value_is_refused_and_never_misread(events, write, old, new, says):
    with pytest.raises(InputError, match=rf"flaps.yaml:\d+: .*{says}"):
        stored.load(write(stored.dump(events).replace(old, new, 1)))


@pytest.mark.parametrize("line", ['{"t_ns": 5, "ty', '{"t_ns": 5, "type": "step"}', "[1]"])
def test_a_damaged_line_is_named(events, write, line):
    path = write(stored.dump(events[:2]) + line + "\n")
    with pytest.raises(InputError, match=f"{path}:3: not a journal event"):
        stored.load(path)


def test_a_newer_format_is_refused(events, write):
    with pytest.raises(InputError, match="format 3 needs a newer"):
        stored.load(write(stored.dump(events).replace('"format": 1', '"format": 3')))


def test_bytes_that_are_not_text_are_named_even_in_a_field_that_is_passed_over(events, write):
    path = write(stored.dump(events[:1]))
    path.write_bytes(path.read_bytes() + b'{"t_ns": 2, "type": "end", "later": "\xff"}\n')
    with pytest.raises(InputError, match=":2: "):
        stored.load(path)


def test_a_line_with_its_keys_in_another_order_is_read(events, write):
    path = write(stored.dump(events[:1]) + '{"type":"end","t_ns":2}\n')
    assert stored.load(path) == [events[0], journal.End(2)]
