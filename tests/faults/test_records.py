"""Reading fault records. The files under records/ were written for these tests."""

import bz2
import gzip
import lzma
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.faults.traces.log_headers import read_header
from testbed.faults.traces.read import read_record
from testbed.faults.traces.systems.catalog import find_message
from testbed.faults.traces.systems.form import Link
from testbed.faults.traces.timestamps import DAY_NS
from testbed.faults.traces.window import between, select
from testbed.spec import replay as limits
from testbed.spec.units import MS, S
from tests.samples import sample

RECORDS = Path(__file__).with_name("records")
DAY = 86_400
quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


def seconds(outages):
    return [
        (o.location, o.start_ns / S, None if o.duration_ns is None else o.duration_ns / S)
        for o in outages
    ]


def link(head, state, port="Ethernet1"):
    return f"{head} %LINK-3-UPDOWN: Interface {port}, changed state to {state}\n"


@pytest.fixture
def read(write):
    return lambda text, **how: read_record(write(text, "sw9.log"), **how)


FAULTS = {
    "eos.log": [("leaf1:Ethernet1/49/1", 0, 3), ("leaf1:Ethernet7", 1200, None)],
    "ios.log": [("access-3:GigabitEthernet1/0/2", 0, 0.3), ("access-3:Te1/1/1", 600, 300)],
    "iosxr.log": [("core1:HundredGigE0/3/0/9", 0, 2.5)],
    "nxos.log": [("n9k-1:Ethernet1/5", 0, 6)],
    "junos.log": [("qfx1:et-0/0/4:1", 0, 1.25)],
    "sonic.log": [("t0-1:Ethernet0", 0, 0.75)],
    "huawei.log": [("ce1:GigabitEthernet0/0/1", 0, 9), ("ce1:100GE1/0/1", 300, 0)],
    "netiron.log": [("mlx1:ethernet 1/1", 0, 12)],
    "dmesg.log": [("dmesg:enp24s0np0", 0, 0.875), ("dmesg:eno2np1", 200, 4)],
    "journal.log": [("gpu7:ens1f0", 0, 0.25)],
    "events.csv": [("leaf0:swp1", 0, 0.25), ("leaf0:swp2", 3600, None)],
    "faults.csv": [
        ("leaf0:swp1", 0, 0.25),
        ("h1:rail1", 9000, 12.5),
        ("leaf0:swp1", DAY, 1.5),
        ("spine0", 2 * DAY, None),
    ],
    "servers.json": [("a", 0, DAY), ("a", DAY / 4, DAY / 4), ("b", 2 * DAY, None)],
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_format_gives_its_faults_and_keeps_shut_ports_apart(name):
    record = read_record(RECORDS / name)
    assert seconds(record.faults) == FAULTS[name]
    none_shut = ("eos.log", "dmesg.log", "faults.csv", "servers.json")
    assert len(record.admin_downs) == (name not in none_shut)


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", ["ios.log", "faults.csv", "servers.json"])
def test_a_file_reads_the_same_however_it_was_saved(name, how, write):
    saved = write(SAVED[how]((RECORDS / name).read_text()), name)
    assert replace(read_record(saved), files=()) == replace(read_record(RECORDS / name), files=())


@pytest.mark.parametrize(
    "noise",
    [
        " --More-- " + "\b" * 9 + " " * 9 + "\b" * 9,
        "\x1b[7m--More--\x1b[m\x1b[K",
        "---(more 45%)---",
    ],
)
@pytest.mark.parametrize("name", ["ios.log", "nxos.log", "dmesg.log"])
def test_what_a_pager_leaves_changes_nothing(name, noise, write):
    lines = (RECORDS / name).read_text().splitlines(keepends=True)
    paged = write(lines[0] + "".join(noise + line for line in lines[1:]), name)
    assert replace(read_record(paged), files=()) == replace(read_record(RECORDS / name), files=())


def test_the_multivendor_sample_has_each_line_accounted_for():
    record = read_record(sample("traces/link-events-multivendor.log"))
    assert {f.line: (f.location, f.duration_ns) for f in record.faults} == {
        1: ("veos01:Ethernet28", None),
        4: ("test-switch1:FastEthernet0/2", 2719_390 * MS),
        9: ("gw2.acy1:TenGigE0/2/0/4", None),
        11: ("nexus-switch:Ethernet1/33", 31 * S),
        14: ("sw01.test:Ethernet1/3", None),
        18: ("ss12.00.lab:Ethernet28", None),
        20: ("my-awesome-huawei-switch:Ethernet0/0/8", None),
        22: ("HOSTNAME:ethernet 1/1/36", None),
        23: ("HOSTNAME:ethernet 3/8", None),
    }
    assert {f.line: f.cause for f in record.faults}.items() >= {
        (11, "Link failure"),
        (23, "remote fault"),
    }
    shut = [outage.line for outage in record.admin_downs]
    unused = [line for lines in record.unused.values() for line in lines]
    closing = [5, 13, 16]
    assert {6, 7, 15} <= set(shut)
    assert sorted([*(f.line for f in record.faults), *shut, *unused, *closing]) == [*range(1, 27)]
    assert list(record.unused["not a link event"]) == [25, 26]


def test_the_infinitehbd_sample_has_its_published_counts():
    record = read_record(sample("traces/fault_trace.json"))
    days = [fault.duration_ns / DAY_NS for fault in record.faults]
    assert (len(days), days.count(0), record.unused) == (584, 14, {})
    assert (median(days), max(days)) == pytest.approx((0.84955, 130.9636))
    assert record.span_ns / DAY_NS == pytest.approx(348.9798 - 3.8955)
    by_node = Counter(fault.node for fault in record.faults)
    assert (len(by_node), max(by_node.values())) == (231, 14)
    levels = Counter(fault.category.partition("/")[0] for fault in record.faults)
    assert levels == {"Hardware Failure": 298, "Software Failure": 24, "Other Failure": 262}
    assert sum(fault.scope == "link" for fault in record.faults) == 40 + 30
    assert len(select(record, causes=["parameter plane cable"]).faults) == 40


@pytest.mark.parametrize(
    ("head", "node", "time"),
    [
        ("Mar  4 10:00:00 10.0.0.9 45: sw1: *Mar  4 09:59:59.5 UTC: %", "sw1", "09:59:59.500000"),
        ("Mar  4 10:00:00 10.0.0.9 45: *Jan  1 00:07:00.5: %", "10.0.0.9", "10:00:00"),
        ("2025-03-04T10:00:01+01:00 sw1.dc : 2025 Mar  4 10:00:00 CET: %", "sw1.dc", "10:00:00"),
        ("Mar  4 10:00:02 sw1 9: RP/0/RP0/CPU0:Mar  4 10:00:00 +06: a[1]: %", "sw1", "10:00:00"),
        (
            "98 <187>1 2025-03-04T10:00:00.25Z 2001:db8::9 a - - - %",
            "2001:db8::9",
            "10:00:00.250000",
        ),
        ("2025-03-04 10:00:00\tLocal7.Error\tsw1\t12: %", "sw1", "10:00:00"),
        ("Tue 2025-03-04 10:00:00 UTC sw1 kernel: ", "sw1", "10:00:00"),
        ('"2025-03-04T10:00:00Z","sw1","%', "sw1", "10:00:00"),
        ("messages.1:Mar  4 10:00:00 LEAF Ebra: %", "LEAF", "10:00:00"),
        ("sw1: [Tue Mar  4 10:00:00 2025] ixgbe 0000:01:00.0 ", "sw1", "10:00:00"),
        ("[Tue Mar  4 10:00:00 2025] ixgbe 0000:01:00.0 ", None, "10:00:00"),
        ("<189>: 2025 Mar  4 10:00:00 WIB: %", None, "10:00:00"),
    ],
)
def test_a_header_gives_the_devices_own_name_and_time(head, node, time):
    header = read_header(head)
    assert (header.node, header.stamp.month, header.stamp.day) == (node, 3, 4)
    assert str(timedelta(microseconds=header.stamp.time_ns // 1000)).zfill(len(time)) == time


@pytest.mark.parametrize(
    ("down", "up", "node"),
    [
        ("[  910.500000] tg3", "[  912.000000] tg3", "sw9"),
        ("kern  :info  : [  910.500000] tg3", "kern  :info  : [  912.000000] tg3", "sw9"),
        ("2025-03-04T10:00:00,500000+00:00 tg3", "2025-03-04T10:00:02,000000+00:00 tg3", "sw9"),
        ("[  910.500000] gpu1 kernel:", "[  912.000000] gpu1 kernel:", "gpu1"),
        ("1741082400.500000 gpu1 kernel:", "1741082402.000000 gpu1 kernel:", "gpu1"),
        ("[root@gpu1 ~]# dmesg\n[910.5] tg3", "[912.0] tg3", "gpu1"),
        ("00:15:10.500:", "00:15:12.000:", "sw9"),
    ],
)
def test_each_of_the_kernels_clocks_is_read(read, down, up, node):
    record = read(f"{down} eth2: Link is down\n{up} eth2: Link is up\n")
    assert seconds(record.faults) == [(f"{node}:eth2", 0, 1.5)]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("e1000e: eth0 NIC Link is Down", ("eth0", "down")),
        ("igb 0000:09:00.0 eno1: igb: eno1 NIC Link is Up 1000 Mbps", ("eno1", "up")),
        ("bnx2 0000:01:00.0 em1: NIC Copper Link is Down", ("em1", "down")),
        ("mlx4_en: p2p1: Link Down", ("p2p1", "down")),
        ("r8169 0000:02:00.0 enp2s0: link up", ("enp2s0", "up")),
        ("mlx5_core 0000:18:00.0 mlx5_3: Port: 1 Link ACTIVE", ("mlx5_3", "up")),
        ("[qede_link_update:2608(ens2f0)]Link is down", ("ens2f0", "down")),
        ("bond0: link status definitely down for interface eth1, disabling it", ("eth1", "down")),
        ("IPv6: ADDRCONF(NETDEV_CHANGE): ib0: link becomes ready", ("ib0", "up")),
        ("IPv6: ADDRCONF(NETDEV_UP): ib0: link is not ready", None),
        ("systemd-networkd[7]: eth0: Link UP", None),
        ("pcieport 0000:00:1c.0: Link Down", None),
        ("app: uplink: link down", None),
    ],
)
def test_drivers_messages_are_told_from_others_like_them(text, meaning):
    message = find_message(f"[ 1.000000] {text}")
    assert (message.report[:2] if message and isinstance(message.report, Link) else None) == meaning


@pytest.mark.parametrize(
    ("down", "up", "how", "lasts_s"),
    [
        ("Dec 31 23:59:58", "Jan  1 00:00:03", {}, 5),
        ("Jan 10 00:00:00", "Sep 10 00:00:00", {}, 243 * DAY),
        ("Feb 28 23:59:59", "Feb 29 00:00:01", {}, 2),
        ("Feb 28 23:59:59", "Mar  1 00:00:01", {}, 2),
        ("Feb 28 23:59:59", "Mar  1 00:00:01", {"year": 2024}, DAY + 2),
        ("Mar 30 01:59:59 CET", "Mar 30 03:00:01 CEST", {}, 2),
        ("Mar  9 01:59:59 CST", "Mar  9 03:00:01 CDT", {}, 2),
        ("2025-03-04T15:30:00+05:30", "2025-03-04T02:00:07-0800", {}, 7),
        ("2025 Mar 30 01:59:59", "2025 Mar 30 03:00:01", {"zone": "Europe/Berlin"}, 2),
        ("2025 Oct 26 02:59:59", "2025 Oct 26 02:00:01", {"zone": "Europe/Berlin"}, 2),
    ],
)
def test_a_fault_keeps_its_length_across_years_leap_days_and_zones(read, down, up, how, lasts_s):
    record = read(link(f"{down} sw1", "down") + link(f"{up} sw1", "up"), **how)
    assert seconds(record.faults) == [("sw1:Ethernet1", 0, lasts_s)]


def test_a_down_and_an_up_of_one_second_are_a_flap_even_if_they_arrive_swapped(read):
    events = [("00", "down"), ("01", "up"), ("30", "up"), ("30", "down")]
    record = read("".join(link(f"Mar  4 10:00:{s} sw1", state) for s, state in events))
    assert seconds(record.faults) == [("sw1:Ethernet1", 0, 1), ("sw1:Ethernet1", 30, 0)]


def test_what_is_assumed_is_said(read):
    record = read(link("Mar  4 10:00:00 sw1", "down"))
    assert [text[:16] for text in record.assumptions] == ["times with no zo", "no line has a ye"]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (link("Mar  4 11:00:01 sw1", "sideways"), 'form that is not known: "Mar .* to sideways"'),
        (link("Apr 31 11:00:02 sw1", "up"), "no such date"),
        (link("1d02h:", "up"), 'no time that can be read: "1d02h: %LINK'),
        ("[Mar 4 12:00] tg3 0000:18:00.0 eth1: Link is down\n", "no time that can be read"),
        ("[   12.500000] tg3 0000:18:00.0 eth1: Link is down\n", "only from boot"),
    ],
)
def test_a_link_event_that_cannot_be_read_is_refused_with_its_line(read, line, says):
    with pytest.raises(InputError, match=f"sw9.log:2: .*{says}"):
        read(link("Mar  4 10:00:00 sw1", "down") + line * 2)


def test_a_log_covers_its_quiet_ends_and_can_be_cut_by_date_or_by_offset(read):
    banner = "-- Journal begins at Mon 2024-01-01 00:00:00 UTC. --\n"
    flaps = (
        link(f"Mar  {d} 10:00:0{s} sw1", to) for d in "345" for s, to in enumerate(["down", "up"])
    )
    record = read(f"{banner}Mar  1 10:00:00 sw1 a\n{''.join(flaps)}Mar  9 10:00:00 sw1 b\n")
    assert (record.begins_ns, record.ends_ns) == (-2 * DAY_NS, 6 * DAY_NS)
    for since, until in [("Mar 4", "Mar 5"), ("2025-03-04 00:00", "2025-03-05"), ("14h", "38h")]:
        day = select(record, since, until)
        assert (seconds(day.faults), day.span_ns) == ([("sw1:Ethernet1", DAY, 1)], DAY_NS)
    beyond = select(record, "1e99h")
    assert (beyond.faults, beyond.begins_ns, beyond.span_ns) == ((), record.ends_ns, 0)
    halves = between(record, -9 * DAY_NS, DAY_NS), between(record, DAY_NS, 9 * DAY_NS)
    assert halves[0].faults + halves[1].faults == record.faults
    assert halves[0].span_ns + halves[1].span_ns == record.span_ns


@quick
@given(
    start=st.datetimes(datetime(2025, 12, 30), datetime(2026, 1, 1)),
    flaps=st.lists(
        st.tuples(st.integers(1, 3), st.integers(1, 10**7), st.integers(1, 10**7)),
        min_size=1,
        max_size=8,
    ),
    form=st.sampled_from(["%b %d %H:%M:%S.%f", "<13>1 %Y-%m-%dT%H:%M:%S.%fZ", "%Y %b %d %X.%f"]),
    rng=st.randoms(use_true_random=False),
)
def test_flaps_come_back_from_a_shuffled_log_with_repeated_lines(read, start, flaps, form, rng):
    lines, expected, now_ms = [], [], 0
    for port, down_ms, quiet_ms in flaps:
        for t_ms, state in ((now_ms, "down"), (now_ms + down_ms, "up")):
            stamp = (start + timedelta(milliseconds=t_ms)).strftime(form)
            lines += [link(f"{stamp} sw1", state, f"Et{port}")] * rng.randint(1, 2)
        expected.append((f"Et{port}", now_ms * MS, down_ms * MS))
        now_ms += down_ms + quiet_ms
    rng.shuffle(lines)
    record = read("".join(lines))
    assert [(f.port, f.start_ns, f.duration_ns) for f in record.faults] == expected
    assert sum(map(len, record.unused.values())) == len(lines) - 2 * len(flaps)


@settings(quick, max_examples=250)
@given(st.sampled_from(sorted(FAULTS)), st.data())
def test_a_damaged_file_is_read_or_refused_by_name(read, name, data):
    text = (RECORDS / name).read_text()
    at = data.draw(st.integers(0, len(text)))
    noise = data.draw(st.text('0123456789:,;."-+e[]{}\n\x00\x1b ٣é', max_size=12))
    try:
        record = read(text[:at] + noise + text[at + data.draw(st.integers(0, 30)) :])
    except InputError as error:
        record, message = None, str(error)
    if record is None:
        assert "sw9.log" in message
        assert message.isprintable()
    else:
        for fault in record.faults:
            assert (
                0 <= fault.start_ns <= fault.start_ns + (fault.duration_ns or 0) <= record.ends_ns
            )


@pytest.mark.parametrize(
    "text",
    [
        "Flaps in March\n\nSwitch; Interface ;Start Time;Duration (ms)\n;;;\nsw1;Et1;3;1500,0\n",
        "```\nnode,port,start,duration\nsw1,Et1,0,15E-01\n```\n",
        "sep=\t\nHOST\tifName\tstart_s\tend_s\nsw1\tEt1\t7\t8.5\n",
        "link,at,duration\nsw1:Et1,2s,1500ms\nsw1:Et1,2s,1500ms\n",
        "node,port,start,end\nsw1,Et1,1741082400000,1741082401500\n",
        "node,port,start,end\nsw1,Et1,3/14/2025 11:59:59 AM,3/14/2025 12:00:00.5 PM\n",
        "node;port;down at;up at\nsw1;Et1;04.03.2025 10:00;04.03.2025 10:00:01,5\n",
        "date,time,device,port,duration\n14-Mar-2025,10:00:00,sw1,Et1,0:00:01.5\n",
        "time,node,port,event\n2.5,sw1,Et1,Link Up\n1,sw1,Et1,LINK_DOWN\n",
    ],
)
def test_a_table_is_read_as_people_lay_it_out(read, text):
    assert seconds(read(text).faults) == [("sw1:Et1", 0, 1.5)]


def test_an_end_finds_its_start_whatever_its_letter_case(read):
    record = read((RECORDS / "servers.json").read_text().replace("GPU Lost", "gpu lost.", 1))
    assert seconds(record.faults) == FAULTS["servers.json"]


def test_a_table_keeps_its_date_and_its_causes():
    record = read_record(RECORDS / "faults.csv", zone="+01:00")
    assert record.epoch_ns == datetime(2025, 3, 14, 9, tzinfo=UTC).timestamp() * S
    assert [(f.cause, f.scope) for f in record.faults[2:]] == [
        ("dirty connector", "link"),
        ("power", "node"),
    ]


HEADER = "node,port,start,duration\n"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "sw9.log: the file is empty"),
        (b"\x7fELF\x02\x01\x00\x00\xff", "this is not a log"),
        (gzip.compress(b"Mar  4 10:00:00 sw1 a\n" * 99, mtime=0)[:-12], "damaged or cut short"),
        ("node,port,start\n", ":1: .* a column is needed for duration or end or state"),
        (HEADER + "a,b,1,2\na,b,1", ':3: this row ends before its "duration"'),
        (HEADER + "a,b,1,2,5", ":2: this row has more cells"),
        (HEADER + "a,b,1,-2", ':2: duration: "-2" is negative|:2: duration: -2 needs'),
        (HEADER + "a,b,soon\x07,2", r':2: start: "soon\\x07" is not a time'),
        (HEADER + "a,b,01/02/2025 10:00,2", ":2: .* day or its month first"),
        (HEADER + "a,b,45730.416667,2", ":2: .* a spreadsheet's date"),
        (HEADER + "a,b,2025-02-30 10:00,2", ":2: start: there is no such date"),
        (HEADER + "a,b,2025-02-03 10:00,2\na,b,5,2", ":3: .* unlike the times before"),
        ("node,port,start,end\na,b,5,4", ":2: .* before it starts"),
        ("node,port,time,state\na,b,5,sideways", ':2: state "sideways"'),
        ('[\n{"node_id": "a",', ":2: not valid JSON"),
        ('[\n\n{"node_id": "a"}]', ":3: this event has no event_time"),
        ('{"a": 1}', "a JSON trace is a list of events"),
        ("[" * 100_000, "nested too deeply"),
        ("a\n" + "b" * (limits.LINE_BYTES + 1), ":2: longer than the limit"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, text, says):
    with pytest.raises(InputError, match=says):
        read(text)


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("RECORD_BYTES", "eos.log"),
        ("RECORD_LINES", "eos.log"),
        ("REPORTS", "eos.log"),
        ("REPORTS", "faults.csv"),
        ("JSON_BYTES", "servers.json"),
    ],
)
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, name):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="the limit of"):
        read_record(RECORDS / name)


def test_a_port_column_is_never_overlooked(read):
    assert read("Device,Port ID,Start,Duration\nleaf0,swp1,0,1").faults[0].port == "swp1"
    with pytest.raises(InputError, match='if "Bad Port" is the port, call it port'):
        read("Device,Bad Port,Start,Duration\nleaf0,swp1,0,1")


@pytest.mark.parametrize(
    ("collector", "device", "utc"),
    [
        ("10:00:00", "Mar  4 09:00:00.250", "03-04 09:00:00.250"),
        ("10:00:01", "Mar  4 10:00:00.250", "03-04 09:00:00.250"),
        ("00:00:00", "Mar  3 22:59:59.750", "03-03 22:59:59.750"),
    ],
)
def test_a_device_with_no_zone_need_not_share_its_collectors(read, collector, device, utc):
    record = read(link(f"2025-03-04T{collector}+01:00 10.0.0.1 7: leaf0: {device}:", "down"))
    assert record.epoch_ns / S == datetime.fromisoformat(f"2025-{utc}Z").timestamp()


def test_an_optics_controller_does_not_count_its_ports_outage_again(read):
    ports = ("Optics0/3/0/28", "FourHundredGigE0/3/0/28")
    assert len(read("".join(link("Mar  4 09:00:00 r1", "down", p) for p in ports)).faults) == 1
