"""Users' files become the same text, whichever encoding saved them and whichever reader asks."""

import gzip
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.fabric.generators import generate
from testbed.faults.traces.read import read_record
from testbed.faults.traces.text import open_text
from testbed.health.optics.formats.files import read_file
from testbed.spec import document
from testbed.spec.load import load_topology
from testbed.spec.topology import Import
from testbed.text.decoding import decode

SAVED = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
}
FLAP = (
    "Mar  4 10:00:00 {0} %LINK-3-UPDOWN: Interface Et1, changed state to down\n"
    "Mar  4 10:00:02 {0} %LINK-3-UPDOWN: Interface Et1, changed state to up\n"
)
NOISE = "Mar  4 10:00:00 sw1 sshd[7]: Accepted publickey for admin\n"
CABLING = "A-Node,A-Port,Z-Node,Z-Port\n{0},eth0,leaf0,swp1\nh1,eth0,leaf0,swp2\n"
CAMPAIGN = "topology: {{kind: import, file: cabling, slice: [h1, {0}]}}\n"
DUMP = (Path(__file__).parents[1] / "health/optics/dumps/sfp.txt").read_text()


@pytest.fixture
def save(tmp_path):
    def save(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("encoding", SAVED)
@pytest.mark.parametrize("name", ["München", "café", "Škoda-Straße"])
def test_a_name_is_spelt_the_same_from_every_kind_of_file(save, name, encoding):
    saved = SAVED[encoding]
    cabling = save("cabling", saved(CABLING.format(name)))
    campaign = save("campaign", saved(CAMPAIGN.format(name)))
    log = save("log", saved(FLAP.format(name)))
    dump = save("dump", saved(f"admin@{name}:~$ ethtool -m eth0\n{DUMP}"))
    assert set(generate(load_topology(cabling)).hosts) == {"h1", name}
    assert load_topology(campaign).slice.hosts == ("h1", name)
    assert [fault.node for fault in read_record(log).faults] == [name]
    assert [reading.device for reading in read_file(str(dump))] == [name]


@pytest.mark.parametrize("encoding", SAVED)
@pytest.mark.parametrize("word", ["café", "5µs", "4×100G", "41 °C", "\xa0\xa0a\xa0b", "…€"])
@pytest.mark.parametrize(
    "around",
    ["{}", "{}\n" + NOISE * 99, NOISE * 40_000 + "{}", "\x1b[1m{}\x1b[m\b\b\0\r\r\n"],
    ids=["alone", "early", "after megabytes", "among escape codes"],
)
def test_one_word_that_is_not_ascii_survives_wherever_it_stands(around, word, encoding):
    text = around.format(word)
    assert decode(SAVED[encoding](text)) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text


def test_every_character_of_windows_1252_is_read():
    text = " ".join(bytes(range(256)).decode("cp1252", "ignore"))
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize("damage", [b"\xff", b"\xc3", b"\xe2\x80"])
def test_a_damaged_or_cut_character_changes_no_name_in_a_log(save, damage):
    data = FLAP.format("München").encode().replace(b"down\n", b"down " + damage + b"\n")
    record = read_record(save("log", data + FLAP.format("café").encode() + b"caf" + damage))
    assert [fault.node for fault in record.faults] == ["München", "café"]


def test_a_character_that_the_format_check_cuts_in_two_is_still_read(save):
    for padding in range(3):
        comment = "#" * (1 + padding) + "東" * 50_000
        dot = f'graph {{\n{comment}\n"東京":eth0 -- leaf0:swp1\n}}'
        assert generate(load_topology(save("cabling", dot.encode()))).hosts == ["東京"]


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (load_topology, CABLING.format("h0")),
        (lambda path: generate(Import(file=str(path), format="csv")), CABLING.format("h0")),
        (lambda path: generate(Import(file=str(path), format="dot")), "graph {\na -- b\n}\n"),
        (document.read, "a: 1\nb: 2\nc: 3\n"),
        (read_record, NOISE * 3),
        (lambda path: read_file(str(path)), "a\nb\nc\n"),
    ],
    ids=["recognising", "table", "dot", "campaign", "log", "optics"],
)
def test_bytes_of_no_known_encoding_are_refused_by_file_and_line(save, read, text):
    path = save("file", text.encode() + b"a\x81b\n")
    with pytest.raises(InputError, match=rf"{re.escape(str(path))}:( line )?4: not text in UTF-8"):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_a_packed_log_is_never_held_whole(save, encoding):
    data = SAVED[encoding](("x" * 999 + "ü\n") * 20_000)
    path = save("log", gzip.compress(data, 1))
    tracemalloc.start()
    try:
        with open_text(path) as text:
            assert sum(line.endswith("xü\n") for line in text) == 20_000
        assert tracemalloc.get_traced_memory()[1] < len(data) / 2
    finally:
        tracemalloc.stop()
