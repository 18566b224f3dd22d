"""A reading that cannot be read is an error, and a file of another kind is told what it is."""

import re

import pytest

from testbed.errors import InputError
from tests.health.optics.sample_dumps import NAMES, dump, read


def refusal(text):
    with pytest.raises(InputError) as caught:
        read(text)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("sfp.txt", "41.50 degrees", "41,50 degrees", "is not a value of temperature"),
        ("sfp.txt", "30.000 mA", "nan mA", '"nan mA" is not a value of bias'),
        ("sfp.txt", "30.000 mA", "30.000 V", "is not a value of bias"),
        ("sfp.txt", "/ -13.00 dBm", "/ -13.00", "is not a value of Rx power"),
        ("sfp.txt", "low alarm                  : Off", "low alarm : O", "not a value of a flag"),
        ("sfp.txt", "Receiver signal", "Received signal", "cannot read this reading"),
        ("eos.txt", "7.20", "", "5 columns of values, and this row 4"),
        ("eos.txt", "-2.60 ", "*Mar 1 00:01:02: %LINK-3-UPDOWN: ", "columns of values"),
        ("eos.txt", "Et2 ", "Po2 ", "not named like the others"),
        ("eos-detail.txt", "-2.70", "low", '"low" is not a value of Rx power'),
        ("mlxlink.txt", "50,51,", "50,5l,", '"5l" is not a value of bias'),
        ("mlxlink.txt", "[-13..5]", "[-13..", "is not a value of Rx Power Current"),
        ("mlxlink.txt", "3E-9", "3E9", "is not a value of Raw Physical BER Per Lane"),
        ("mlxlink.txt", "Counter               : 0", "Counter : many", '"many" is not a value'),
        ("sonic.txt", "0.2500dBm", "0,2500dBm", "is not a value of Rx power"),
        ("sonic.txt", "RX2Power", "RX2Pwr", "not a power that this format is known to have"),
        ("sonic.txt", "TX2Bias: 51", "TX1Bias: 51", "a second bias"),
        ("sonic-status.txt", "1.05  ", "", "not a row of"),
        ("junos.txt", "Lane 1", "Lane one", '"one" is not a lane'),
        ("nxos.txt", "0.25 dBm", "", "expected a value and four thresholds"),
        ("nxos.txt", "Low         High", "High Warn  Low", "not NX-OS's columns"),
        ("ios-detail.txt", "2     51.0", "B     51.0", '"B" is not a lane'),
        ("eos-dom.txt", "-3.10 dBm", "faint", "this row has no value"),
        ("eos-dom-thresholds.txt", "0.25      5.00", "0.25", "a value and four thresholds"),
    ],
)
def test_the_error_quotes_the_line_that_cannot_be_read(name, old, new, why):
    text = dump(name, (old, new))
    pairs = zip(dump(name).splitlines(), text.splitlines(), strict=True)
    number, line = next((n, now) for n, (was, now) in enumerate(pairs, 1) if was != now)
    message = refusal(text)
    assert message.startswith(f'line {number}: "{" ".join(line.split())[:70]}')
    assert why in message


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("ethtool.json", "1.0593", '"dim"', '"dim" is not a value of Rx power'),
        ("ethtool.json", '"rx_power"', '"rx_power_mw"', "not a key that ethtool is known"),
        ("eos.json", "-0.4", "[]", 'port "Ethernet49/2": "[]" is not a value'),
        ("nxos.json", '"0.25"', '"0,25"', 'port "Ethernet1/1": "0,25" is not a value'),
        ("junos.xml", "</rpc-reply>", "", "its XML is cut short"),
        ("junos.xml", "</name>", "", "its XML is damaged"),
        ("mlxlink.json", "3E-9", "bad", '"bad" is not a value'),
        ("mlxlink.json", "Rx Power Current", "Rx OMA", "not a power that mlxlink is known"),
    ],
)
def test_the_error_names_the_value_that_cannot_be_read_in_json_or_xml(name, old, new, why):
    assert why in refusal(dump(name, (old, new)))


@pytest.mark.parametrize("name", NAMES)
def test_no_number_in_a_dump_can_be_garbled_unnoticed(name):
    """Each line that has a number with a point is damaged in turn, so none of them is skipped."""
    lines = dump(name).splitlines()
    unread = ("xmlns", "junos:celsius", "Supported Max", "Tx Power  ", "Pre-FEC BER  ")
    for n, line in enumerate(lines):
        has_dbm_twin = line.split(">")[0] + "-dbm>" in lines[(n + 1) % len(lines)]
        if re.search(r"\d\.\d", line) and not has_dbm_twin and not any(x in line for x in unread):
            garbled = re.sub(r"(\d)\.(\d)", r"\1..\2", line, count=1)
            refusal("\n".join([*lines[:n], garbled, *lines[n + 1 :]]))


def test_readings_in_an_unknown_format_are_refused_even_beside_known_ones():
    other = "sw1#display transceiver verbose\n  Current Rx Power(dBM) :-2.31\n"
    assert 'line 2: "Current Rx Power(dBM) :-2.31"' in refusal(other + dump("eos.txt"))
    assert "cannot read this reading" in refusal(f"{dump('eos.txt')}leaf7#\nEt9 30.0 3.3 7.0 -2.0")
    assert "input_power" in refusal(dump("sfp.txt") + '{"Et1": {"input_power": {"instant": -3}}}')


def test_other_commands_in_a_transcript_are_passed_over():
    other = "leaf7#show interfaces status\nPort Name Status\nEt1 connected 10G\nleaf7#\n"
    assert read(other + dump("eos.txt") + other) == read(dump("eos.txt"))


@pytest.mark.parametrize(
    ("text", "seems"),
    [
        ("10GE1/0/1 transceiver information:\n  Vendor SN : X1\n", "Huawei"),
        ("SFP 5 Rx Power       = -2.3 dBm\n", "Dell"),
        ("Port  Rx Power\n      (mW/dBm)\n1/1/1 0.08, -10.96\n", "Aruba"),
        ("Offset  Values\n0x0000:  03 04 07 10\n", "a raw EEPROM"),
        ("Lane 0\nLaser receiver power : 0.5 mW / -3.01 dBm\n", "Junos"),
        ("RX1Power: -1.1dBm\n", "SONiC"),
        ("Settings for eth0:\n\tSpeed: 10000Mb/s\n", "`ethtool` without"),
        ("Jan  2 10:00:00 h1 kernel: mlx5_core eth0: Link down\n", "a log"),
        ('graph G {\n"a":"swp1" -- "b":"swp1"\n}\n', "a cabling file"),
        ("from,to\nleaf0,spine0\n", "a CSV table"),
    ],
)
def test_a_file_of_another_kind_is_told_what_it_seems_to_be(text, seems):
    assert f"it seems to be {seems}" in refusal(text)


def test_more_ports_than_can_be_are_refused():
    rows = "".join(f"Et{n // 99}/{n % 99} 30 3.3 7 -2 -3\n" for n in range(10_001))
    assert "limit of 10,000 ports" in refusal(dump("eos.txt") + rows)
    assert "Port 7 has over 16 interfaces" in refusal(dump("eos-dom.txt") + "Ethernet7\n" * 17)


def test_ethtools_raw_eeprom_is_not_taken_for_an_empty_cage():
    assert "raw EEPROM" in refusal("$ ethtool -m eth0 hex on\nOffset  Values\n0x0000:  03 04\n")
