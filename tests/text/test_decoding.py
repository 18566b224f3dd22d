"""Users' files become the same text, whichever encoding saved them and whichever reader asks."""

import gzip
import tracemalloc
from collections import Counter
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
    assert decode(SAVED[encoding](text), "file") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode(), "file") == text


def test_every_character_of_windows_1252_is_read():
    text = " ".join(bytes(range(256)).decode("cp1252", "ignore"))
    assert decode(text.encode("cp1252"), "file") == text


@pytest.mark.parametrize("encoding", SAVED)
def test_a_file_of_many_megabytes_is_decoded_like_a_small_one(encoding):
    text = NOISE * 200_000 + "Škoda"  # the library takes another path from 10 MB on
    assert decode(SAVED[encoding](text), "file") == text


def test_an_encoding_that_the_text_mentions_does_not_overrule_its_bytes():
    text = '<?xml version="1.0" encoding="windows-1252"?><node id="München"/>'
    assert decode(text.encode(), "file") == text


@pytest.mark.parametrize("noise", [b"\xff", b"\xc3", b"\xe2\x80", b"\x81\x9d"])
def test_line_noise_in_a_log_loses_no_fault_and_is_warned_of(save, caplog, noise):
    log = save("log", FLAP.format("sw1").encode() + noise + b"\n" + FLAP.format("sw2").encode())
    assert [fault.node for fault in read_record(log).faults] == ["sw1", "sw2"]
    (warning,) = caplog.messages
    assert warning.startswith(f"{log}: not valid UTF-8")


@pytest.mark.parametrize("noise", [b"\xff", b"\x81\x9d"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("name", ["sw1", "orléans1", "città1", "Škoda", "東京1", "Łódź1"])
def test_a_stray_byte_in_a_utf_8_file_changes_no_name_and_no_fault(save, name, mark, noise):
    def spoilt(text):
        return save("file", (mark + text).encode() + b"# " + noise + b"\n")

    log = FLAP.format(name) + FLAP.format("gävle1").replace("Mar  4", "Mar\xa0 5")
    faults = read_record(spoilt(log)).faults
    assert [(it.node, it.duration_ns) for it in faults] == [(name, 2e9), ("gävle1", 2e9)]
    prompted = read_record(spoilt(f"{name}#show logging\n" + FLAP.format("")))
    assert [fault.node for fault in prompted.faults] == [name]
    dump = spoilt(f"admin@{name}:~$ ethtool -m eth0\n{DUMP}")
    assert [reading.device for reading in read_file(str(dump))] == [name]
    assert name in generate(load_topology(spoilt(f'graph {{\n"{name}" -- leaf0\n}}\n'))).nodes


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("read", [load_topology, read_record, lambda path: read_file(str(path))])
def test_a_utf_16_file_that_is_cut_within_a_character_is_refused(save, read, encoding):
    path = save("cut", SAVED[encoding](FLAP.format("東京1"))[:-1])
    with pytest.raises(InputError) as refusal:
        read(path)
    assert str(refusal.value) == f"{path}: this UTF-16 file is damaged or cut short"


def test_a_name_with_its_accents_stored_apart_is_still_a_hosts_name(save):
    name = "orle\u0301ans1"
    (fault,) = read_record(save("log", FLAP.format(name).encode())).faults
    assert (fault.node, fault.duration_ns) == (name, 2e9)
    dump = save("dump", f"admin@{name}:~$ ethtool -m eth0\n{DUMP}".encode())
    assert [reading.device for reading in read_file(str(dump))] == [name]


def test_a_character_at_the_edge_of_the_format_checks_sample_is_still_read(save):
    for padding in range(3):
        comment = "#" * (1 + padding) + "東" * 50_000
        dot = f'graph {{\n{comment}\n"東京":eth0 -- leaf0:swp1\n}}'
        assert generate(load_topology(save("cabling", dot.encode()))).hosts == ["東京"]


@pytest.mark.parametrize("encoding", SAVED)
@pytest.mark.parametrize(
    ("read", "text"),
    [
        (lambda path: generate(load_topology(path)), CABLING.format("café")),
        (lambda path: generate(Import(file=str(path))), 'graph {\n"café" -- leaf0\n}\n'),
        (document.read, "name: café\n"),
        (read_record, FLAP.format("café")),
        (lambda path: read_file(str(path)), f"admin@café:~$ ethtool -m eth0\n{DUMP}"),
    ],
    ids=["table", "dot", "campaign", "log", "optics"],
)
def test_only_a_guessed_encoding_is_warned_of_and_only_once(save, caplog, read, text, encoding):
    path = save("file", SAVED[encoding](text))
    read(path)
    warning = f"{path}: not valid UTF-8, so read as cp1252; if names look wrong, save it as UTF-8"
    assert caplog.messages == ([warning] if encoding == "cp1252" else [])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_long_log_is_read_as_a_stream(save, ending):
    data = ("x" * 999 + "ü" + ending).encode() * 20_000
    path = save("log", gzip.compress(data, 1))
    tracemalloc.start()
    try:
        with open_text(path) as text:
            assert Counter(text.lines()) == {"x" * 999 + "ü": 20_000}
        assert tracemalloc.get_traced_memory()[1] < 0.5 * len(data)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", SAVED)
def test_a_log_of_several_parts_keeps_its_names_and_line_numbers(save, encoding, ending):
    text = (NOISE * 40_000 + FLAP.format("café")).replace("\n", ending)
    with open_text(save("log", SAVED[encoding](text))) as stream:
        assert list(stream.lines()) == text.splitlines()
