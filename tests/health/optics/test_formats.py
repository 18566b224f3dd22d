"""Optics output as each tool prints it, and as it looks after being copied, paged or cut."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.health.optics.reading import Limits
from testbed.health.optics.rules import judge
from tests.health.optics.sample_dumps import NAMES, dump, read, verdict_and_reasons


def test_an_sfp_is_healthy_in_what_ethtool_carries_and_the_rest_is_named():
    (sfp,) = read(dump("sfp.txt"))
    assert (sfp.serial, sfp.temperature_c, sfp.voltage_v) == ("LAMP0001", 41.5, 3.29)
    assert (sfp.rx_dbm, sfp.tx_dbm, sfp.bias_ma) == ({1: -3.1}, {1: -1.5}, {1: 30})
    assert sfp.limits["rx_dbm"] == Limits(-13, -11, 4, 5)
    assert judge(sfp).verdict == "healthy"
    assert {"ber", "flaps", "rx-power-drift"} <= judge(sfp).not_judged.keys()


@pytest.mark.parametrize("name", ["qsfp.txt", "cmis.txt"])
def test_a_module_of_four_lanes_has_four_however_many_ethtool_prints(name):
    (module,) = read(dump(name))
    assert module.rx_dbm == {1: 0.5, 2: 0.25, 3: -0.25, 4: -0.5}
    assert verdict_and_reasons(module) == ("healthy", "")


def test_mlxlinks_text_and_json_read_alike():
    (module,) = read(dump("mlxlink.json"))
    assert read(dump("mlxlink.txt")) == [module]
    assert module.ber == {0: 2e-11, 1: 3e-9, 2: 6e-11, 3: 0}
    assert (module.voltage_v, module.rated_bps, module.fec_histogram[1]) == (3.27, 400e9, 1848000)
    assert verdict_and_reasons(module) == ("healthy", "")


@pytest.mark.parametrize(
    ("name", "change", "verdict", "why"),
    [
        ("sfp.txt", ("-3.10 dBm", "-12.00 dBm"), "watch", "low warning, -11"),
        ("sfp.txt", ("-3.10 dBm", "-inf dBm"), "watch", "receives no light"),
        ("sfp.txt", ("0.4898 mW / -3.10 dBm", "0.0100 mW"), "replace", "-20 dBm"),
        ("sfp.txt", (": Off", ": On"), "watch", "high alarm is flagged, though Rx power reads"),
        ("sfp.txt", ("41.50 degrees C / 106.70", "167.00"), "replace", "module at 75 °C"),
        ("sfp.txt", ("30.000 mA", "0.000 mA"), "unknown", "no reading of bias"),
        ("sfp.txt", ("3.2900 V", "0.0000 V"), "unknown", "no reading of voltage"),
        ("qsfp.txt", ("0.9441 mW / -0.25 dBm", "N/A"), "unknown", "Rx power on lane 3"),
        ("qsfp.txt", (": None", ": [ No, Yes, No, No ]"), "watch", "lane 2 Tx fault"),
        ("copper.txt", ("WIRE", "WIRE"), "unknown", "copper"),
        ("copper.txt", ("Copper cable", "850 nm"), "unknown", "no diagnostics"),
        ("eos.txt", ("-2.60", "-30.00"), "watch", "no light"),
        ("eos-detail.txt", ("-2.60", "-12.00"), "watch", "low warning"),
        ("eos-detail.txt", ("-2.60", "-14.00 (-13.90) --"), "replace", "low alarm is flagged"),
        ("mlxlink.json", ("3E-9", "3E-5"), "replace", "lane 1 BER 3e-5"),
        ("mlxlink.json", ("3E-9", "N/A"), "unknown", "BER on lane 1"),
        ("mlxlink.json", ("1800000", "9000000000"), "watch", "symbol errors"),
        ("mlxlink.json", ('Errors": "0"', 'Errors": "4"'), "replace", "4 uncorrectable"),
        ("mlxlink.json", ('"400G"', '"200G"'), "replace", "200G, rated 400G"),
        ("mlxlink.json", ('"4x"', '"2x"'), "replace", "2 of 4 lanes"),
        ("mlxlink.json", ("Active", "Polling"), "unknown", "not up"),
        ("mlxlink.txt", ("47 [", "N/A ["), "unknown", "temperature"),
        ("mlxlink.txt", ("3270 [", "2800 ["), "replace", "voltage 2.8 V"),
        ("mlxlink.txt", (": 0,0,0,0", ": 0,0,1,0"), "watch", "lane 2 Tx Fault"),
    ],
)
def test_what_is_wrong_or_missing_in_a_dump_is_named(name, change, verdict, why):
    found, reasons = verdict_and_reasons(read(dump(name, change))[0])
    assert found == verdict
    assert why in reasons


@pytest.mark.parametrize(
    ("line", "verdict", "why"),
    [
        ("Module State : Ready state", "healthy", ""),
        ("Module State : N/A", "healthy", ""),
        ("Module State : Fault state", "replace", "module state Fault"),
        ("Module State : LowPwr state", "watch", "module state LowPwr"),
        ("DataPath state [per lane] : DPActivated,N/A", "healthy", ""),
        ("DataPath state [per lane] : DPActivated,DPDeactivated", "watch", "lane 1 data path"),
        ("Effective Physical BER : 15E-255", "healthy", ""),
        ("Effective Physical BER : 1E-12", "watch", "BER after FEC 1e-12"),
        ("Effective Physical BER : 1E-9", "replace", "BER after FEC 1e-9"),
        ("Effective Physical BER : N/A", "unknown", "BER after FEC"),
        ("Link Error Recovery Counter : 0", "healthy", ""),
        ("Link Error Recovery Counter : 40", "watch", "retrained after errors 40 times"),
    ],
)
def test_mlxlinks_states_and_errors_after_correction_are_judged(line, verdict, why):
    found, reasons = verdict_and_reasons(
        read(dump("mlxlink.txt", ("Cable Type", f"{line}\nCable Type")))[0]
    )
    assert found == verdict
    assert why in reasons


@pytest.mark.parametrize(
    ("section", "option"), [("Module Info", "-m"), ("Physical Counters and BER Info", "-c")]
)
def test_mlxlink_without_a_section_is_unknown_and_told_which_option_adds_it(section, option):
    document = json.loads(dump("mlxlink.json"))
    del document["result"]["output"][section]
    verdict, reasons = verdict_and_reasons(read(json.dumps(document))[0])
    assert (verdict, reasons[-15:]) == ("unknown", f"mlxlink with {option}")


@pytest.mark.parametrize(
    ("width", "verdict"), [("4x", "healthy"), ("2x", "watch"), ("1x", "replace")]
)
def test_an_infiniband_port_is_not_rated_wider_than_a_port_can_be(width, verdict):
    cable = ("Cable Type", "IB Cable Width : 1x,2x,4x,8x\nCable Type")
    changes = (("400G_4X,200G_2X", "NDR"), (": 400G", ": IB-NDR"), (": 4x", f": {width}"), cable)
    assert verdict_and_reasons(read(dump("mlxlink.txt", *changes))[0])[0] == verdict


def test_a_rate_that_port_and_cable_offer_on_different_lanes_is_not_shared():
    cable = ("Cable Speed (Ext.)    : 0x00011000 (400G_4X", "Cable Speed (Ext.) : 0x9000 (400G_8X")
    (link,) = read(dump("mlxlink.txt", cable, (": 400G", ": 200G"), (": 4x", ": 2x")))
    assert verdict_and_reasons(link) == ("healthy", "")


def test_a_module_state_of_fault_counts_in_ethtool_too():
    (module,) = read(
        dump("cmis.txt", ("Vendor SN", "Module State : 0x05 (ModuleFault)\nVendor SN"))
    )
    assert verdict_and_reasons(module) == ("replace", "module state Fault is flagged")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "sfp.txt",
            [("-3.10 dBm", "-inf dBm"), ("low alarm                  : Off", "low alarm: On")],
        ),
        ("sfp.txt", [("-1.50 dBm", "-inf dBm"), ("30.000 mA", "0.000 mA")]),
        ("eos-detail.txt", [("-2.60", "-30.00 --")]),
        ("mlxlink.txt", [("0.5,0.25", "-40,0.25"), ("23.1,", "3,")]),
    ],
)
def test_no_light_is_only_watched_whatever_the_thresholds_flags_and_day_one(name, changes):
    verdict, reasons = verdict_and_reasons(read(dump(name, *changes))[0], read(dump(name))[:1])
    assert verdict == "watch"
    assert "no light" in reasons


def test_an_infiniband_link_is_rated_at_the_best_that_port_and_cable_share():
    offers = ("400G_4X,200G_2X", "NDR,HDR,EDR")
    (slow,) = read(dump("mlxlink.txt", offers, (": 400G", ": IB-HDR")))
    assert verdict_and_reasons(slow) == ("replace", "runs at 200G, rated 400G")
    (sound,) = read(dump("mlxlink.txt", offers, (": 400G", ": IB-NDR")))
    assert verdict_and_reasons(sound) == ("healthy", "")


@pytest.mark.parametrize(
    ("running", "offered", "gbps", "expected"),
    [
        ("FDR10", "FDR10,QDR", 40, []),
        ("FDR10", "FDR,FDR10,QDR", 40, ["runs at 40G, rated 56G"]),
        ("QDR", "FDR10,QDR", 40, ["runs at QDR, rated FDR10"]),
        ("QDR", "QDR,DDR", 40, []),
        ("FDR", "FDR,FDR10", 56, []),
    ],
)
def test_fdr10_has_the_nominal_rate_of_qdr_and_outranks_it(running, offered, gbps, expected):
    (link,) = read(dump("mlxlink.txt", ("400G_4X,200G_2X", offered), (": 400G", f": IB-{running}")))
    assert link.speed_bps == gbps * 10**9
    assert [reason.text for reason in judge(link).reasons if reason.rule == "speed"] == expected


def test_the_zeros_that_mlxlink_prints_for_copper_are_not_good_light():
    zeros = ("47 [", "3270 [", "50,51,52,53 [", "0.5,0.25,-0.25,-0.5 [")
    kind = ("Optical Module (separated)", "Passive copper cable")
    (cable,) = read(dump("mlxlink.txt", kind, *((it, "0 [") for it in zeros)))
    assert verdict_and_reasons(cable) == (
        "unknown",
        "a copper cable, which has no optical readings",
    )


def test_an_eos_port_with_any_value_missing_is_unknown():
    summary = [(it.device, it.port, verdict_and_reasons(it)[0]) for it in read(dump("eos.txt"))]
    assert summary == [
        ("leaf7", "Et1", "healthy"),
        ("leaf7", "Et2", "unknown"),
        ("leaf7", "Et3", "unknown"),
        ("leaf7", "Et49/1", "healthy"),
        ("leaf7", "Et49/2", "healthy"),
    ]
    whole, partly_listed = read(dump("eos-detail.txt"))
    assert whole.limits["rx_dbm"] == Limits(-13, -11, 1, 2)
    assert [verdict_and_reasons(whole), verdict_and_reasons(partly_listed)] == [
        ("healthy", ""),
        ("unknown", "no reading of bias"),
    ]


def test_eos_ports_of_one_module_are_compared_as_lanes_and_those_of_a_line_card_are_not():
    dim = ("-0.40", "-2.40")
    assert verdict_and_reasons(read(dump("eos.txt", dim))[-1])[0] == "watch"
    assert (
        verdict_and_reasons(read(dump("eos.txt", dim, ("Et49/2", "Et49/20")))[-1])[0] == "healthy"
    )


def test_eos_json_joins_the_ports_that_share_a_serial():
    empty, module = read(dump("eos.json"))
    assert verdict_and_reasons(empty)[0] == "unknown"
    assert (module.port, module.serial) == ("Ethernet49/1-2", "LAMP0049")
    assert module.rx_dbm == {1: 0.3, 2: -0.4}


def test_a_transcript_names_its_hosts_and_ports_and_keeps_the_empty_cages():
    transcript = (
        f"root@h1:~# ethtool -m eth0\n{dump('sfp.txt')}"
        "root@h1:~# ethtool -m eth1\nCannot get module EEPROM information: Input/output error\n"
        f"[me@h2 ~]$ sudo mlxlink -d /dev/mst/mt0 -p 2 -m -c --json\n{dump('mlxlink.json')}"
        "[me@h2 ~]$ mlxlink -d mlx5_9 -m\n-E- Failed to open device\n"
        "[me@h2 ~]$ for i in 0 1 2; do echo == swp$i ==; ethtool -m swp$i; done\n"
        f"== swp0 ==\n{dump('qsfp.txt')}== swp1 ==\nnetlink error: No such device\n"
        f"== swp2 ==\n{dump('cmis.txt')}[me@h2 ~]$ "
    )
    assert [(it.device, it.port, verdict_and_reasons(it)[0]) for it in read(transcript)] == [
        ("h1", "eth0", "healthy"),
        ("h1", "eth1", "unknown"),
        ("h2", "mt0/2", "healthy"),
        ("h2", "mlx5_9", "unknown"),
        ("h2", "swp0", "healthy"),
        ("h2", "swp1", "unknown"),
        ("h2", "swp2", "healthy"),
    ]


@pytest.mark.parametrize("name", ["sfp.txt", "mlxlink.json", "eos.json"])
def test_files_joined_without_a_newline_lose_no_module(name):
    assert len(read(dump("qsfp.txt").strip() + dump(name).rstrip() * 2)) == 1 + 2 * len(
        read(dump(name))
    )


@pytest.mark.parametrize("name", NAMES)
def test_encodings_line_ends_colours_and_pagers_change_nothing(name):
    text = dump(name)
    paged = text.replace("\n", "\n\x1b[7m--More--\x1b[0m\b\b\x1b[K", 9)
    windows = text.replace("\n", "\r\n")
    for data in (windows.encode("utf-16"), windows.encode("utf-8-sig"), paged):
        assert read(data) == read(text)


@given(st.lists(st.sampled_from(["sfp.txt", "cmis.txt", "copper.txt", "mlxlink.txt"]), min_size=1))
def test_modules_in_one_file_read_as_they_do_alone(names):
    def nameless(readings):
        return sorted(repr(replace(reading, port="", cage=None)) for reading in readings)

    assert nameless(read("".join(map(dump, names)))) == nameless(read(dump(it))[0] for it in names)


@given(st.integers(-2999, 499))
def test_a_power_survives_every_format(hundredths):
    text = f"{hundredths / 100:.2f}"
    drift_lanes = {"sfp.txt": "-3.10", "eos.txt": "-2.60", "eos-detail.txt": "-2.60"}
    for name, old in drift_lanes.items():
        assert read(dump(name, (old, text)))[0].rx_dbm == {1: float(text)}
    assert read(dump("mlxlink.json", (",-0.25,", f",{text},")))[0].rx_dbm[2] == float(text)


@given(st.sampled_from(NAMES), st.data())
def test_a_damaged_dump_is_read_or_refused_and_what_is_healthy_has_every_monitor(name, data):
    text = dump(name)
    start = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.text("0123456789-+.,:[]{}eEN/A \n²", max_size=8) | st.text(max_size=8))
    with suppress(InputError):
        for it in read(text[:start] + junk + text[start + data.draw(st.integers(0, 400)) :]):
            if judge(it).verdict == "healthy":
                assert it.rx_dbm
                assert it.temperature_c is not None
                for by_lane in (it.tx_dbm, it.bias_ma):
                    assert by_lane.keys() in (it.rx_dbm.keys(), set())
                if it.format in ("ethtool", "mlxlink", "eos"):  # these always print all five
                    assert all((it.tx_dbm, it.bias_ma, it.voltage_v))


KEYS = st.sampled_from(["values", "Temperature [C]", "Bin 1", "Speed", "rxPower", "details"])
JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@given(JSON)
def test_json_of_the_wrong_shape_is_never_healthy(value):
    for document in (
        {"result": {"output": {"Module Info": value}}},
        {"interfaces": {"Et1": value}},
    ):
        with suppress(InputError):
            assert "healthy" not in [
                verdict_and_reasons(it)[0] for it in read(json.dumps(document))
            ]


def test_modules_keep_their_own_serials_when_grep_took_their_identifiers():
    lines = (dump("sfp.txt") + dump("qsfp.txt")).splitlines()
    grepped = "\n".join(line for line in lines if "Identifier" not in line)
    assert [module.serial for module in read(grepped)] == ["LAMP0001", "LAMP0004"]
