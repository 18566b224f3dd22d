"""What switches print of their optics, and ethtool's JSON. One module is in all of the dumps."""

import json

import pytest

from testbed.health.optics.reading import Limits
from testbed.health.optics.rules import judge
from tests.health.optics.sample_dumps import DUMPS, dump, read, verdict_and_reasons

HEALTHY, UNKNOWN = "healthy", "unknown"
PORTS = {
    "sonic.txt": {
        "Ethernet0": HEALTHY,
        "Ethernet8": HEALTHY,
        "Ethernet16": UNKNOWN,
        "Ethernet24": UNKNOWN,
    },
    "junos.txt": {"et-0/0/1": HEALTHY, "xe-0/0/2": HEALTHY, "xe-0/0/3": UNKNOWN},
    "junos.xml": {"et-0/0/1": HEALTHY},
    "junos.json": {"et-0/0/1": HEALTHY},
    "nxos.txt": {
        "Ethernet1/1": HEALTHY,
        "Ethernet1/2": UNKNOWN,
        "Ethernet1/3": "watch",
        "Ethernet1/4": UNKNOWN,
    },
    "nxos.json": {"Ethernet1/1": HEALTHY, "Ethernet1/2": UNKNOWN},
    "ios-detail.txt": {"Hu1/0/49": HEALTHY, "Te1/1/1": HEALTHY},
    "eos-dom.txt": {"Ethernet5/1": HEALTHY, "Ethernet6": HEALTHY, "Port 7": UNKNOWN},
    "eos-dom-thresholds.txt": {"Ethernet5/1": HEALTHY},
    "eos-dom.json": {"Ethernet5/1": HEALTHY},
    "ethtool.json": {"dump": HEALTHY},
}


@pytest.mark.parametrize("name", PORTS)
def test_every_format_gives_the_same_module_the_same_readings(name):
    module, *_ = ports = read(dump(name))
    assert {port.port: judge(port).verdict for port in ports} == PORTS[name]
    one, two = (0, 1) if name.startswith("junos") else (1, 2)
    assert (module.temperature_c, module.voltage_v, module.first_lane) == (47, 3.27, one)
    assert module.bias_ma == {one: 50, two: 51}
    assert module.tx_dbm == {one: 1.1, two: 1.2}
    assert module.rx_dbm == {one: 0.5, two: 0.25}
    if name != "eos-dom.txt":
        assert module.limits["rx_dbm"] == Limits(-13, -11, 4, 5)


@pytest.mark.parametrize("name", ["sonic.txt", "junos.txt", "ios-detail.txt", "eos-dom.txt"])
def test_an_sfp_has_one_lane(name):
    sfp = read(dump(name))[1]
    lane = sfp.first_lane
    assert (sfp.bias_ma, sfp.tx_dbm, sfp.rx_dbm) == ({lane: 30}, {lane: -1.5}, {lane: -3.1})


def test_all_the_formats_can_follow_each_other_in_one_file():
    found = read("".join(f"ops@jump:~$ cat {name}\n{dump(name)}" for name in PORTS))
    expected = [pair for ports in PORTS.values() for pair in ports.items()]
    assert [(port.port, judge(port).verdict) for port in found] == expected
    assert {port.device for port in found} == {"jump", "leaf2", "spine1", "leaf3", "core1", "leaf7"}


@pytest.mark.parametrize("name", PORTS)
def test_a_dump_with_no_prompt_after_it_does_not_swallow_the_next(name):
    ports = read(dump(name) + dump("sfp.txt"))
    assert len(ports) == len(PORTS[name]) + 1
    assert [port.rx_dbm for port in ports if port.serial == "LAMP0001"] == [{1: -3.1}]


@pytest.mark.parametrize(
    ("name", "change", "verdict", "why"),
    [
        ("sonic.txt", ("0.2500dBm", "-14.0dBm"), "replace", "lane 2 Rx power -14 dBm is below"),
        ("sonic.txt", ("0.2500dBm", "-infdBm"), "watch", "lane 2 receives no light"),
        ("sonic.txt", ("0.2500dBm", "N/A"), "unknown", "Rx power on lane 2"),
        ("sonic.txt", ("Lane Count: 2", "Lane Count: 4"), "watch", "lane 3 receives no light"),
        ("sonic.txt", ("3.2700Volts", "2.8Volts"), "replace", "voltage 2.8 V is below"),
        ("junos.txt", ("1.059 mW / 0.25", "0.000 mW / - Inf"), "watch", "lane 1 receives no"),
        ("junos.txt", ("45 degrees C", "59 degrees C"), "replace", "lane 1 laser temperature 59"),
        ("junos.txt", ("signal alarm                   :  Off", "signal alarm : On"), "watch", "1"),
        (
            "junos.txt",
            ("fault alarm                        :  Off", "fault alarm: On"),
            "replace",
            "",
        ),
        ("junos.xml", (">0.25<", ">-12.00<"), "watch", "low warning, -11"),
        ("junos.xml", (">off<", ">on<"), "watch", "lane 0 Rx power low warning is flagged"),
        ("nxos.txt", (" 0.25 dBm   ", "-13.00 dBm --"), "replace", "lane 2 Rx power low alarm"),
        ("nxos.txt", (" 0.25 dBm   ", "4.00 dBm +"), "watch", "lane 2 Rx power high warning"),
        ("nxos.txt", (" 0.25 dBm   ", "N/A"), "watch", "lane 2 receives no light"),
        ("nxos.txt", ("1.20 dBm", "N/A"), "unknown", "Tx power on lane 2"),
        ("nxos.txt", ("Count = 0", "Count = 3"), "watch", "transmit fault count of 3"),
        (
            "nxos.txt",
            ("Transmit Fault Count = 0", "SNR 9 dB 40 dB 12 dB 39 dB 13 dB"),
            "replace",
            "",
        ),
        ("nxos.json", ('"0.25"', '"-14.00"'), "replace", "lane 2 Rx power -14"),
        ("ios-detail.txt", (" 0.25   ", "-13.0 --"), "replace", "lane 2 Rx power low alarm"),
        ("ios-detail.txt", ("Hu1/0/49   2     51.0", "2 95.0 ++"), "replace", "lane 2 bias 95"),
        ("eos-dom.txt", ("47.00 C", "78.00 C"), "replace", "module at 78 °C"),
        ("eos-dom-thresholds.txt", ("0.25 ", "-12.00 "), "watch", "low warning, -11"),
        ("eos-dom-thresholds.txt", ("2.90       V", "2.90 V ALARM"), "watch", "Voltage alarm"),
        ("ethtool.json", ("1.0593", "0.01"), "replace", "lane 2 Rx power -20 dBm is below"),
        ("ethtool.json", ('temperature": 47', 'temperature_measurement": 79'), "replace", ", 78"),
        ("ethtool.json", ("1.2882,1.3183", "0,0"), "unknown", "no reading of Tx power"),
    ],
)
def test_what_is_wrong_on_a_switchs_port_is_named(name, change, verdict, why):
    found, reasons = verdict_and_reasons(read(dump(name, change))[0])
    assert found == verdict
    assert why in reasons


def test_a_port_with_no_readings_says_why():
    whys = [port.missing for name in ("sonic.txt", "nxos.txt") for port in read(dump(name))]
    empty, copper = ("no module is plugged in",), ("a copper cable, which has no optical readings",)
    assert [why for why in whys if why] == [empty, copper] * 2
    (brief,) = read(dump("sonic.txt").partition("ChannelMonitorValues")[0])
    assert "eeprom --dom" in brief.missing[0]


@pytest.mark.parametrize("bias", ["0.30 mA --", "N/A"])
def test_a_shut_port_is_watched_whatever_its_low_alarms(bias):
    assert verdict_and_reasons(read(dump("nxos.txt", ("0.30 mA --", bias)))[2]) == (
        "watch",
        "lane 1 sends no light: its laser is off, as on a port that is shut",
    )


def test_an_active_copper_cable_is_not_dark_and_can_still_be_too_hot():
    lanes = "ChannelMonitorValues:\nRX1Power: -infdBm\nTX1Bias: 0.0mA\n        ModuleMon"
    cable = dump("sonic.txt", ("ChannelMonitorValues:\n        ModuleMon", lanes))
    for celsius, verdict in ((40, "unknown"), (78, "replace")):
        port = read(cable.replace("Temperature: 0.0C", f"Temperature: {celsius}C"))[-1]
        assert verdict_and_reasons(port)[0] == verdict


def test_a_monitor_with_no_rule_or_threshold_is_listed_as_not_judged():
    module = read(dump("eos-dom.txt"))[0]
    assert [monitor[:3] for monitor in module.other_monitors] == [("SNR", 1, 22.1)]
    assert judge(module).not_judged["SNR"] == "no rule or threshold"


@pytest.mark.parametrize(
    ("change", "verdict", "why"),
    [
        (("Ready", "Ready"), "healthy", ""),
        (("media lane 2: False", "media lane 2: True"), "watch", "lane 2 Rx loss of signal is"),
        (("on lane 2: False", "on lane 2: True"), "watch", "though Rx power reads 0.25"),
        (("ModuleReady", "ModuleFault"), "replace", "module state Fault"),
        (("2.0E-04", "2.0E-02"), "replace", "mean Pre-FEC BER 0.02 is above"),
    ],
)
def test_sonics_status_and_pm_join_the_ports_readings(change, verdict, why):
    ports = read(dump("sonic-status.txt", change) + dump("sonic.txt"))
    assert [port.port for port in ports] == list(PORTS["sonic.txt"])
    found, reasons = verdict_and_reasons(ports[0])
    assert (found, why in reasons) == (verdict, True)


def test_sonics_status_alone_is_never_healthy():
    (port,) = read(dump("sonic-status.txt", ("True", "False")))
    assert verdict_and_reasons(port)[0] == "unknown"


def test_an_nxos_breakout_is_one_module_with_a_lane_from_each_port():
    head, *lanes = dump("nxos.txt").partition("Ethernet1/2")[0].split("Lane Number")
    text = "".join(
        head.replace("Ethernet1/1", f"Ethernet1/1/{n}").partition("\n")[2] + f"Lane Number{lane}"
        for n, lane in enumerate(lanes, 1)
    )
    for spelling in (text, text.replace("Lane Number", "")):
        (module,) = read(spelling)
        assert (module.port, module.rx_dbm) == ("Ethernet1/1/1-2", {1: 0.5, 2: 0.25})


def test_the_interfaces_of_one_eos_port_are_compared_as_its_lanes():
    second = "Ethernet6/2\nTX bias current 30 mA\nOptical TX power -1 dBm\nOptical RX power -6 dBm"
    ports = read(dump("eos-dom.txt", ("\nPort 7", f"{second}\nPort 7")))
    assert (ports[2].port, ports[2].temperature_c) == ("Ethernet6/2", 31.5)
    assert "2.9 dB below the brightest lane" in verdict_and_reasons(ports[2])[1]


def test_an_ios_table_may_lack_bias_be_run_twice_or_have_a_log_line_in_it():
    table = (DUMPS.with_name("cases") / "ios-table.txt").read_text()
    log = "*Mar  1 00:01:02: %SFF8472-5-THRESHOLD_VIOLATION: Te1/0/6: Operating value: -24.0 dBm"
    assert read(table.replace("Te1/0/6", f"{log}\nTe1/0/6")) == read(table)
    assert read(table * 2) == read(table) * 2
    for column in ("Current", "(mA)", "7.0", "7.1"):
        table = table.replace(column, "")
    assert [(judge(port).verdict, port.tx_dbm) for port in read(table)] == [
        ("healthy", {1: -2.0}),
        ("replace", {1: -2.1}),
    ]


def test_junos_output_that_match_cut_down_is_named_by_its_command():
    lines = [line for line in dump("junos.txt").splitlines()[-7:] if "dBm" in line]
    command = "ops@spine1> show interfaces diagnostics optics xe-0/0/2 | match dBm"
    (port,) = read("\n".join([command, *lines]))
    assert (port.port, port.rx_dbm, judge(port).verdict) == ("xe-0/0/2", {0: -3.1}, "unknown")


@pytest.mark.parametrize("name", ["nxos.json", "eos.json"])
def test_json_is_found_inside_an_apis_reply(name):
    reply = {"jsonrpc": "2.0", "result": [{"body": json.loads(dump(name))}], "id": 1}
    assert read(json.dumps(reply)) == read(dump(name))
