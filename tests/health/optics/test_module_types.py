"""What a module's type changes, and the less usual shapes of switches' output."""

import json

import pytest

from testbed.errors import InputError
from testbed.health.optics.formats import media
from testbed.health.optics.reading import Limits
from testbed.health.optics.rules import judge
from tests.health.optics.sample_dumps import dump, read, verdict_and_reasons


def nxos(port=1, kind="10Gbase-LR", celsius=40, warning=70, bias=30, tx=-2):
    return (
        f"Ethernet1/{port}\n transceiver is present\n type is {kind}\n serial number is L{port}\n"
        f" Temperature {celsius} C {warning + 5} C -5 C {warning} C 0 C\n"
        f" Current {bias} mA\n Tx Power {tx} dBm\n Rx Power -3 dBm\n"
    )


@pytest.mark.parametrize("kind", ["10Gbase-ZR", "QSFP-DD-400G-DR4", "OSFP-800G-DR8"])
def test_no_module_may_run_above_65_degrees_whatever_its_own_warning(kind):
    at, above = (read(nxos(1, kind, celsius, warning=75))[0] for celsius in (65, 65.1))
    assert (judge(at).verdict, judge(above).verdict) == ("watch", "replace")


@pytest.mark.parametrize(
    ("neighbour", "verdict"),
    [({}, "replace"), ({"warning": 85}, "healthy"), ({"bias": 0, "tx": -40}, "healthy")],
)
def test_a_neighbour_of_another_make_or_on_a_shut_port_is_no_measure(
    ports, write, neighbour, verdict
):
    assert ports(write(nxos(celsius=55) + nxos(2, **neighbour)))[0]["verdict"] == verdict


@pytest.mark.parametrize(
    ("name", "lanes"),
    [
        ("100G Ethernet: 100G Base-SR4 or 25GBase-SR", 4),
        ("QSFP-100G-CWDM4-S", 4),
        ("40GBASE-LRL4", 4),
        ("800G-2xDR4, 800GBASE-DR8", 8),
        ("100GBASE-DR", 0),
        ("100GBASE-CR4 CAUI-4", 0),
        ("SFP-ER40", 0),
    ],
)
def test_a_standards_name_gives_its_optical_lanes(name, lanes):
    assert media.least_lanes([name]) == lanes


@pytest.mark.parametrize("key", ["vendor_pn", "transceiver_type"])
def test_dead_last_lanes_are_judged_if_the_modules_type_has_them(key):
    (module,) = read(dump("ethtool.json", ('"vendor_pn": "LAMP-100"', f'"{key}": "100G-SR4"')))
    judgement = judge(module)
    assert (judgement.verdict, {it.lane for it in judgement.reasons}) == ("watch", {3, 4})


def test_eos_may_give_a_dark_modules_total_power_as_minus_infinity():
    document = json.loads(dump("eos-dom.json"))
    parameters = document["interfaces"]["Ethernet5/1"]["parameters"]
    parameters["rxPower"]["channels"] = {"1": -30.0, "2": -30.0}
    parameters["aggrRxPwr"] = {"channels": {"-": float("-inf")}, "unit": "dBm"}
    totals = "   Aggregate TX power  4.16 dBm\n   Aggregate RX power  -inf dBm\n   SNR\n"
    (module,) = read(json.dumps(document))
    assert (module.rx_dbm, judge(module).verdict) == ({1: -30, 2: -30}, "watch")
    from_text = read(dump("eos-dom.txt", ("   SNR\n", totals)))[0]
    assert from_text.other_monitors[0][:3] == ("Aggregate TX power", None, 4.16)


@pytest.mark.parametrize(("more", "rx"), [({}, -27), ({"rxPower": -9}, -9)])
def test_a_coherent_modules_total_rx_power_is_judged(more, rx):
    fields = {"vendorSn": "LAMP7", "mediaType": "400GBASE-ZR", "temperature": 50} | more
    fields |= {"totalRxPower": -27, "details": {"totalRxPower": {"lowAlarm": -25}}}
    (module,) = read(json.dumps({"interfaces": {"Ethernet5/2": fields}}))
    verdict, reasons = verdict_and_reasons(module)
    assert (module.rx_dbm, verdict) == ({1: rx}, "replace")
    assert "below the module's low alarm, -25" in reasons


def test_eos_rows_with_no_heading_are_read_only_under_the_summarys_command():
    rows = "Et9/1 41.50 3.27 6.20 0.60 -1.10 0:00:02 ago\nEt10 N/A N/A N/A N/A N/A N/A\n"
    module, empty = read(f"leaf7#sh int transceiver | inc Et\n{rows}")
    assert (module.temperature_c, module.voltage_v, module.bias_ma) == (41.5, 3.27, {1: 6.2})
    assert (module.tx_dbm, module.rx_dbm, judge(empty).verdict) == ({1: 0.6}, {1: -1.1}, "unknown")
    for command in ("", "leaf7#sh int transceiver detail | inc Et\n"):
        with pytest.raises(InputError, match="cannot read this reading"):
            read(command + rows)


def test_nxos_with_fibre_channel_nests_its_json_deeper():
    def table(name, *rows):
        return {f"TABLE_{name}": {f"ROW_{name}": list(rows)}}

    def port(name, state, detail):
        module = {"sfp": state, "serialnum": f"LAMP{name[-1]} "}
        nested = table("calibration", table("detail", detail))
        return {"interface_sfp": name} | table("calib", module | nested)

    in_words = {"temperature": "33.5 C", "rx_pwr": "-18.00 dBm", "rx_pwr_alrm_lo": "-17.00 dBm"}
    by_lane = table("lane", {"temperature": 30, "rx_pwr": -2.5})
    rows = (
        port("fc1/1", "sfp is present", in_words | {"tx_faults": 2}),
        port("Ethernet1/2", "present", by_lane),
        port("fc1/3", "sfp is not present", {}),
    )
    dim, sound, empty = read(json.dumps(table("interface_trans", *rows)))
    assert (dim.port, dim.serial, dim.rx_dbm) == ("fc1/1", "LAMP1", {1: -18})
    assert dim.limits == {"rx_dbm": Limits(-17)}
    assert "transmit fault count of 2" in verdict_and_reasons(dim)[1]
    assert (sound.rx_dbm, judge(sound).verdict) == ({1: -2.5}, "healthy")
    assert empty.missing == ("no module is plugged in",)
