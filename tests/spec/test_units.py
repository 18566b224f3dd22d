import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.spec.units import FREQUENCY, RATE, SIZE, TIME

DIMENSIONS = st.sampled_from([TIME, RATE, SIZE, FREQUENCY])


@pytest.mark.parametrize(
    ("dimension", "spellings", "amount"),
    [
        (RATE, ["100 Mbps", "100mbit", "100Mbit/s", "100 Mb/s", "0.1G", "12.5MB/s"], 10**8),
        (TIME, ["0.5s", "500ms", ".5 sec", "500000 µs", "500 MS", "5e2ms"], 5 * 10**8),
        (TIME, ["2min", "2 minutes", "120s"], 120 * 10**9),
        (SIZE, ["256KiB", "256 kib", "0.25MiB", "262144 bytes"], 262_144),
        (SIZE, ["1MB", "1000kB", "1000 KB"], 10**6),
        (FREQUENCY, ["6/min", "6 per minute", "360/h", "0.1/s", "6 / min"], 8640),
    ],
)
def test_ordinary_spellings_mean_the_same(dimension, spellings, amount):
    assert [dimension.parse(text) for text in spellings] == [amount] * len(spellings)


@pytest.mark.parametrize(
    ("dimension", "text", "cause"),
    [
        (TIME, 5, "5 needs a unit"),
        (TIME, "0.5", "0.5 needs a unit"),
        (TIME, "-1s", "negative"),
        (TIME, "1,5s", "is not a duration"),
        (TIME, True, "is not a duration"),
        (TIME, "500m", "write ms or min"),
        (TIME, "5 mss", 'did you mean "ms"'),
        (RATE, "20Mbitt", 'did you mean "Mbit"'),
        (SIZE, "256K", "not a unit of size"),
    ],
)
def test_what_is_not_a_quantity_is_refused_with_the_cause(dimension, text, cause):
    with pytest.raises(ValueError, match=cause):
        dimension.parse(text)


@given(st.sampled_from([RATE, SIZE, FREQUENCY]), st.integers(0, 10**14))
def test_a_quantity_reads_back_as_it_was_written(dimension, amount):
    assert dimension.parse(dimension.show(amount)) == amount


@given(DIMENSIONS, st.text() | st.from_regex(r"[-+]?[\d.]{0,9}(e-?\d{0,9})? ?[a-zA-Z/]{0,4}"))
def test_any_text_is_either_a_quantity_or_refused(dimension, text):
    try:
        amount = dimension.parse(text)
    except ValueError:
        return
    assert amount >= 0
