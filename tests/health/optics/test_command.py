"""`testbed optics`, as its user meets it."""

import json
import sqlite3
from contextlib import closing

import pytest

from testbed.health.optics.formats.files import MAX_BYTES
from tests.health.optics.sample_dumps import DUMPS, dump
from tests.samples import sample

SFP = DUMPS / "sfp.txt"
DIMMED = ("-3.10 dBm", "-5.60 dBm")


def test_check_says_why_and_exits_with_0_unless_asked_to_fail(optics, write):
    warm = write(dump("sfp.txt", ("41.50", "61.00")), "eth0.txt")
    status, printed = optics("check", warm)
    assert status == 0
    assert "watch: module at 61 °C" in printed
    assert "not judged, no reading: ber" in printed
    levels = ("unknown", "watch", "replace")
    assert [optics("check", warm, "--fail-on", level)[0] for level in levels] == [1, 1, 0]


def test_standard_input_is_read_and_control_characters_are_not_obeyed(testbed):
    done = testbed("optics", "check", "-", input=dump("sfp.txt", ("LAMP0001", "A\x1bcB")))
    assert "stdin  A\\x1bcB  healthy" in done.stdout


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "is empty"),
        (bytes(range(256)), "has no module in it"),
        (b'{"other": 1}', "has no module in it"),
        (b'\n{"result": {\n"output', "line 3: its JSON is damaged"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (b"x" * (MAX_BYTES + 1), "limit of 16 MiB"),
        (b"\n" * 600_000, "limit of 500,000 lines"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_name_and_nothing_is_stored(optics, write, tmp_path, content, why):
    status, printed = optics("baseline", SFP, write(content, "bad.txt"))
    assert status == 2
    assert "bad.txt: " in printed
    assert why in printed
    assert not (tmp_path / "optics.db").exists()


def test_neighbours_are_the_other_modules_of_one_file_or_of_all_if_told(ports, write):
    hot = write(dump("sfp.txt", ("41.50", "59.00"), ("LAMP0001", "LAMP0002")), "eth0.txt")
    assert ports(hot, SFP)[0]["verdict"] == "healthy"
    assert ports(hot, SFP, "--one-device")[0]["verdict"] == "replace"
    assert ports(hot, DUMPS / "qsfp.txt", "--one-device")[0]["verdict"] == "healthy"


def test_with_no_parts_named_neighbours_have_as_many_lanes_and_only_draw_a_watch(ports, write):
    warm = dump("eos.txt", ("38.40", "48.40"))
    assert [it["reasons"] for it in ports(write(warm))[-2:]] == [[], []]
    beside = "".join(f"Et50/{n} 38.40 3.26 41.00 0.70 0.30 0:00:02 ago\n" for n in (1, 2))
    lanes = ports(write(warm + beside))[-4:-2]
    assert [it["verdict"] for it in lanes] == ["watch"] * 2
    assert [it["reasons"] for it in lanes] == [["module at 48.4 °C, 10 above its neighbours"]] * 2


def test_a_breakouts_ports_share_one_history(optics, ports, write):
    module = dump("sonic.txt").partition("Ethernet8")[0]
    both = write(module + module.replace("Ethernet0", "Ethernet4"))
    outcomes = [it["outcome"] for it in ports(both, verb="baseline")]
    assert outcomes == ["stored as day one", "already stored"]
    far_end = module.replace("Ethernet0", "Ethernet4").replace("0.2500dBm", "1.2500dBm")
    assert "its serial is on another port too" in optics("baseline", write(module + far_end))[1]


@pytest.mark.parametrize(
    ("name", "verdicts", "lanes"),
    [
        ("ndr-4x-on-8x-cable.txt", {"mlx5_2": "healthy"}, set()),
        ("copper-lane-flags.txt", {"copper-lane-flags": "unknown"}, {None}),
        ("cmis-lane1-dark.txt", {"cmis-lane1-dark": "watch"}, {1}),
        ("sonic-dom-hot.txt", {"Ethernet24": "replace"}, {None, 2}),
        ("junos-two-lanes.txt", {"et-0/0/7": "replace"}, {1}),
        ("nxos-details.txt", {"Ethernet1/9": "healthy"}, set()),
        ("ios-table.txt", {"Te1/0/5": "healthy", "Te1/0/6": "replace"}, {1}),
        ("ethtool-option-value.txt", {"ens5": "healthy"}, set()),
    ],
)
def test_a_verdict_falls_on_the_right_port_and_lane(ports, name, verdicts, lanes):
    judged = ports(DUMPS.with_name("cases") / name)
    assert {port["port"]: port["verdict"] for port in judged} == verdicts
    assert {finding["lane"] for port in judged for finding in port["findings"]} == lanes


def test_a_module_is_judged_by_its_own_day_one_wherever_it_goes(ports, write):
    ports(write(dump("sfp.txt"), "eth0.txt"), verb="baseline")
    (moved,) = ports(write(dump("sfp.txt", DIMMED), "bench.txt"))
    assert moved["verdict"] == "replace"
    assert moved["reasons"] == ["lane 1 Rx power is 2.5 dB below day one"]
    (swapped,) = ports(write(dump("sfp.txt", DIMMED, ("LAMP0001", "LAMP0002")), "eth0.txt"))
    assert (swapped["verdict"], swapped["day_one"]) == ("healthy", None)


def test_lanes_line_up_between_tools_that_count_them_differently(ports, write):
    ports(DUMPS / "mlxlink.json", verb="baseline")
    assert ports(DUMPS / "qsfp.txt")[0]["verdict"] == "healthy"
    tired = write(dump("qsfp.txt", ("50.000", "60.000")))
    assert ports(tired)[0]["reasons"] == ["lane 1 bias is 20% above day one"]


def test_history_accumulates_and_only_reset_moves_day_one(optics, ports, write):
    dim = write(dump("sfp.txt", DIMMED), "later.txt")
    outcomes = [ports(file, verb="baseline")[0]["outcome"] for file in (SFP, SFP, dim)]
    assert outcomes == ["stored as day one", "already stored", "added to its history"]
    assert ports(dim)[0]["verdict"] == "replace"
    optics("baseline", "--reset", dim)
    assert ports(dim)[0]["verdict"] == "healthy"
    (module,) = json.loads(optics("history", "LAMP0001", "--json")[1])["modules"]
    assert [it["is_day_one"] for it in module["history"]] == [True, False, True]
    assert "LAMP0001  3" in optics("history")[1]
    assert "Rx -5.60 dBm" in optics("history", "LAMP0001")[1]
    assert 'did you mean "LAMP0001"' in optics("history", "LAMP001")[1]


def test_a_dark_lane_has_no_day_one_until_it_is_lit_and_then_keeps_it(ports, write):
    def store(dbm):
        return ports(write(dump("sfp.txt", ("-3.10 dBm", f"{dbm} dBm"))), verb="baseline")[0]

    assert store("-inf")["outcome"].endswith("dark, so no day one yet for Rx power on lane 1")
    (lit,) = ports(SFP)
    assert lit["verdict"] == "healthy"
    assert lit["not_judged"]["rx-power-drift"] == "dark when stored, so no day one"
    assert store(-3.1)["outcome"] == "added to its history; day one for Rx power on lane 1"
    *_, last = map(store, (-4, -5, -6, -7, -8, -8.1))
    assert last["reasons"] == ["lane 1 Rx power is 5 dB below day one"]
    assert last["day_one"]["rx_dbm"] == {"1": -3.1}


def test_a_return_to_earlier_values_is_recorded(ports, write):
    dim = write(dump("sfp.txt", DIMMED))
    outcomes = [ports(file, verb="baseline")[0]["outcome"] for file in (SFP, dim, SFP, SFP)]
    assert outcomes[2:] == ["added to its history", "already stored"]


@pytest.mark.parametrize("options", [(), ("--reset",)])
def test_a_command_with_several_readings_of_a_module_adds_nothing_twice(optics, write, options):
    good, dim = dump("sfp.txt"), dump("sfp.txt", DIMMED)
    texts = (good, dim, dim, good)
    files = [write(f"== eth0 ==\n{text}", f"{n}.txt") for n, text in enumerate(texts)]
    for _ in range(2):
        assert "warning" not in optics("baseline", *options, *files)[1]
        assert "LAMP0001  3" in optics("history")[1]


def test_one_serial_on_the_ports_of_two_files_is_stored_with_a_warning(optics, write):
    masked = dump("sfp.txt", ("LAMP0001", "S00XXX000000"))
    files = write(masked, "eth0.txt"), write(masked.replace(*DIMMED), "eth1.txt")
    for verb in ("check", "baseline"):
        status, printed = optics(verb, *files)
        assert status == 0
        assert "warning: serial S00XXX000000 is on eth0 in " in printed
    assert "S00XXX000000  2" in optics("history")[1]


def test_a_reading_that_cannot_be_traced_to_one_module_is_not_stored(optics, ports, write):
    assert optics("baseline", DUMPS / "eos.txt")[0] == 2
    assert optics("baseline", write(dump("sfp.txt", ("LAMP0001", "<redacted>"))))[0] == 2
    both_ends = write(dump("sfp.txt") * 2 + dump("qsfp.txt"))
    outcomes = [it["outcome"] for it in ports(both_ends, verb="baseline")]
    assert outcomes == ["not stored: its serial is on another port too"] * 2 + ["stored as day one"]


def test_check_neither_creates_nor_changes_the_database(optics, tmp_path):
    optics("check", SFP)
    assert "does not exist" in optics("check", SFP, "--db", "typo.db")[1]
    assert list(tmp_path.iterdir()) == []
    optics("baseline", SFP, "--db", "a?b.db")
    before = (tmp_path / "a?b.db").read_bytes()
    optics("check", DUMPS / "qsfp.txt", "--db", "a?b.db")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("harm", "why"),
    [
        ("PRAGMA user_version = 2", "has format 2"),
        ("PRAGMA application_id = 7", "not a database of optics baselines"),
        ("DROP TABLE measurements", "cannot be used"),
        ("UPDATE measurements SET value = 'x'", "is damaged"),
        (lambda data: data[:5000], "is damaged"),
        (lambda data: b"notes", "not a database of optics baselines"),
    ],
)
def test_a_newer_foreign_or_damaged_database_is_refused_and_left_alone(optics, tmp_path, harm, why):
    optics("baseline", SFP)
    path = tmp_path / "optics.db"
    if callable(harm):
        path.write_bytes(harm(path.read_bytes()))
    else:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(harm)
    before = path.read_bytes()
    for arguments in (("check", SFP), ("baseline", DUMPS / "qsfp.txt", SFP), ("history",)):
        status, printed = optics(*arguments)
        assert (status, why in printed) == (2, True), printed
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        ("ethtool-m-sfp-10g-sr.txt", ["healthy"]),
        ("eos-show-interfaces-transceiver.txt", ["unknown", *["healthy"] * 3, "unknown"]),
        ("eos-show-interfaces-transceiver-detail.txt", ["unknown"] * 9),
        ("mlxlink-400g-dr4.json", ["watch"]),
        ("mlxlink-400g-fec-serdes.json", ["watch"]),
    ],
)
def test_real_dumps_are_judged(ports, name, verdicts):
    assert [port["verdict"] for port in ports(sample(f"optics/{name}"))] == verdicts
