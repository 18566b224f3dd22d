"""What a whole log has besides flaps: boots, orders, typed commands, bonds and dead switches."""

import json
import random

import pytest

from testbed.errors import InputError
from testbed.faults.traces.link_ends import one_fault_each
from testbed.faults.traces.read import read_record
from testbed.faults.traces.together import find_events
from tests.faults.test_events import RAIL, brief, ios, show, timed
from tests.faults.test_silent import flap, held, lost


@pytest.fixture
def faults(write):
    def find(*lines):
        return brief(one_fault_each(read_record(write(timed(lines), "a.log")), None))

    return find


def nic(at_s, state, port="ens1"):
    return f"{at_s} a kernel: mlx5_core 0000:18:00.0 {port}: Link {state}"


def orchagent(at_s, text):
    return f"{at_s} a NOTICE swss#orchagent: :- {text}"


@pytest.mark.parametrize(
    "start",
    [
        "%ASCII-CFG-2-CONF_CONTROL: System ready",
        "NOTICE swss#orchagent: :- main: --- Starting Orchestration Agent ---",
    ],
)
def test_a_ports_first_state_after_a_start_is_no_fault_and_its_next_down_is(faults, start):
    lines = [f"0 a {start}", *flap("a", "Ethernet1", 10, 20), *flap("a", "Ethernet1", 50, 53)]
    assert faults(*lines, ios(10, "a", "Ethernet2", "down")) == [("a:Ethernet1", 3)]


def test_ports_may_come_and_go_before_a_switch_says_that_it_has_restarted(faults):
    boot = [ios(1, "a", "Gi1", "up"), ios(2, "a", "Gi1", "down"), "8 a %SYS-5-RESTART: System"]
    assert faults(*boot, ios(11, "a", "Gi1", "up"), *flap("a", "Gi1", 60, 62)) == [("a:Gi1", 2)]


@pytest.mark.parametrize("tag", ["DB_COMMIT", "OIR_RESTORE"])
def test_the_down_that_ios_xr_logs_as_it_configures_a_port_is_no_fault(faults, tag):
    order = f"11 a config[9]: %MGBL-CONFIG-6-{tag} : Configuration"
    lines = [*flap("a", "Hu0/0/0/1", 10, 15), order, *flap("a", "Hu0/0/0/1", 20, 22)]
    assert faults(*lines) == [("a:Hu0/0/0/1", 2)]


ACCOUNTING = "Aaa: %ACCOUNTING-6-CMD: ops vty3 192.0.2.9 stop task_id=7 service=shell cmd="
SUDO = "sudo:      ops : TTY=pts/0 ; PWD=/home/ops ; USER=root ; COMMAND="
COMMIT = "ConfigAgent: %SYS-5-CONFIG_SESSION_COMMIT_"


@pytest.mark.parametrize(
    ("command", "shuts"),
    [
        (ACCOUNTING + "shutdown <cr>", True),
        (ACCOUNTING + "shutdown ", True),
        (ACCOUNTING + "no shutdown <cr>", False),
        (ACCOUNTING + "show running-config | grep shutdown <cr>", False),
        (COMMIT + "SUCCESS: User ops committed configuration session s1 successfully", True),
        (COMMIT + "TIMER_STARTED: User ops committed session s1 on vty3", True),
        ("ConfigAgent: %SYS-5-CONFIG_SESSION_ENTERED: User ops entered session s1", False),
    ],
)
def test_a_shut_on_eos_is_known_by_its_command_and_is_no_fault_at_either_end(
    faults, command, shuts
):
    down = [*flap("a", "Ethernet1", 10, 15), *flap("b", "Ethernet7", 10, 15)]
    found = faults(f"10 a {command}", *down, *flap("a", "Ethernet1", 20, 22))
    assert found == [("a:Ethernet1", 5)] * (not shuts) + [("a:Ethernet1", 2)]


@pytest.mark.parametrize(
    ("command", "shuts"),
    [
        ("/usr/sbin/ip link set ens1 down", True),
        ("/sbin/ip link set dev ens1 down", True),
        ("/usr/bin/ip link set down dev ens1", True),
        ("/usr/sbin/ifconfig ens1 down", True),
        ("/sbin/ip l s dev ens1 down", True),
        ("/sbin/ifdown bond0", True),
        ("/sbin/ip link set ens2 down", False),
        ("/sbin/ip link set ens1 up", False),
        ("/sbin/ip link set docker0 down", False),
        ("/usr/bin/grep -e /sbin/ifdown ens1", False),
    ],
)
def test_a_hosts_shut_is_known_by_the_command_that_sudo_logs(faults, command, shuts):
    lines = [
        f"10 a {SUDO}{command}",
        nic(10, "down"),
        nic(15, "up"),
        nic(20, "down"),
        nic(22, "up"),
    ]
    assert faults(*lines) == [("a:ens1", 5)] * (not shuts) + [("a:ens1", 2)]


@pytest.mark.parametrize(
    ("selected", "left"),
    [
        ("Ethernet1", ["a:Ethernet2"]),
        ("ethernet 2", ["a:Ethernet1"]),
        ("Vlan100", ["a:Ethernet1", "a:Ethernet2"]),
        ("Ethernet1-2", []),
        ("Port-Channel7", []),
    ],
)
def test_a_shut_on_eos_concerns_the_interface_that_was_selected(write, selected, left):
    commands = [f"5 a {ACCOUNTING}interface {selected} <cr>", f"10 a {ACCOUNTING}shutdown <cr>"]
    lines = [*commands, *flap("a", "Ethernet1", 10, 15), *flap("a", "Ethernet2", 11, 13)]
    merged = one_fault_each(read_record(write(timed(lines), "a.log")), None)
    assert [place for place, _ in brief(merged)] == left
    assert any("is a shut" in it for it in merged.record.assumptions) == (not left)


def test_a_command_that_sudo_refused_shuts_nothing(faults):
    refused = SUDO.replace("TTY", "user NOT in sudoers ; TTY") + "/sbin/ip link set ens1 down"
    assert faults(f"10 a {refused}", nic(10, "down"), nic(15, "up")) == [("a:ens1", 5)]


@pytest.mark.parametrize("logs_ups", [True, False])
def test_a_hosts_shuts_are_no_faults_where_only_the_switch_logs_the_downs(write, logs_ups):
    lines = flap("leaf0", "swp1", 200, 203)
    for at_s in (10, 100):
        lines += [f"{at_s} h0 {SUDO}/sbin/ip link set rail0 down"]
        lines += flap("leaf0", "swp1", at_s, at_s + 30)
        lines += [f"{at_s + 30} h0 kernel: mlx5_core 0000:18:00.0 rail0: Link up"] * logs_ups
    merged = one_fault_each(read_record(write(timed(lines), "a.log")), RAIL)
    assert (brief(merged), len(merged.record.admin_downs)) == ([("leaf0:swp1", 3)], 2)


@pytest.mark.parametrize(
    "whole",
    [
        "netlink.c:291 libnl: swp1s0, family 0, ifi 20, oper down",
        "nic.c:223 nic_set_carrier: swp1s0: setting kernel carrier: down",
    ],
)
@pytest.mark.parametrize("lost_letters", range(1, 6))
def test_a_line_of_switchd_that_is_cut_in_its_state_is_refused(faults, whole, lost_letters):
    with pytest.raises(InputError, match="seems to be a link event"):
        faults(f"1 a switchd[9]: {whole[:-lost_letters]}")


def test_a_fault_stays_one_if_a_script_answers_it_by_shutting_the_port(faults):
    bounce = f"11 a {SUDO}/sbin/ip link set ens1 down"
    assert faults(nic(10, "down"), bounce, nic(15, "up")) == [("a:ens1", 5)]


@pytest.mark.parametrize(
    "order",
    [
        "systemd-logind[9]: System is rebooting.",
        "%SYS-5-RELOAD: Reload requested by ops on vty0.",
        "%PLATFORM-2-PFM_SYSTEM_RESET: Manual system restart from Command Line Interface",
        "mgd[9]: UI_REBOOT_EVENT: System rebooted by 'ops'",
    ],
)
def test_an_ordered_restart_is_no_fault_at_either_end_but_the_next_flap_is(faults, order):
    restart = [f"0 a {order}", nic(20, "down"), nic(80, "up"), *flap("b", "Et1", 20, 80)]
    assert faults(*restart, nic(100, "down"), nic(104, "up")) == [("b:Et1", 4)]


def test_a_bond_may_have_any_name(faults):
    switchd = "a switchd[9]: netlink.c:291 libnl: {}, family 0, ifi 9, oper"
    lines = [
        f"{at_s} {switchd.format(port)} {state}"
        for port in ("swp1", "server01")
        for at_s, state in ((1, "down"), (5, "up"))
    ]
    assert faults(*lines) == [("a:swp1", 4)]
    assert faults(
        "1 a kernel: data0: (slave ens1): link status definitely down, disabling slave",
        "1 a systemd-networkd[9]: data0: Lost carrier",
        "5 a kernel: data0: (slave ens1): link status definitely up",
    ) == [("a:ens1", 4)]


@pytest.mark.parametrize(
    "message",
    [
        *(f"systemd-networkd[9]: {port}: Lost carrier" for port in ("eni0a1b2c3d4e5", "tmp0a1b2")),
        "systemd-networkd[9]: enp0s20f0u8u3c2: Lost carrier",
        "%LINK-3-UPDOWN: SIP0/0: Interface EOBC0/1, changed state to down",
        "%LINK-3-UPDOWN: Interface VirtualPortGroup0, changed state to down",
        "%PORT-5-IF_DOWN_LINK_FAILURE: %$VSAN 2%$ Interface fc1/3 is down (Link failure)",
        "mib2d[9]: SNMP_TRAP_LINK_DOWN: ifIndex 9, ifAdminStatus up(1), ifName em1",
        "craftd[9]: Major alarm set, Management Ethernet Link Down",
        "mgd[9]: UI_CMDLINE_READ_LINE: User 'ops', command 'show log | match SNMP_TRAP_LINK_DOWN'",
        "sudo: ops : COMMAND=/bin/grep Port Ethernet0 oper state set from up to down syslog",
        "nvued[9]: nv set interface swp1 link state down",
        "ptp4l[9]: port 1: link down",
    ],
)
def test_a_line_about_no_cable_is_neither_a_fault_nor_refused(faults, message):
    assert faults(f"1 a {message}") == []


@pytest.mark.parametrize(
    "typed",
    [
        "a#show logging | include LINK-3-UPDOWN",
        "ops@a> show log messages | match SNMP_TRAP_LINK_DOWN",
        "<a>display logbuffer | include IFNET/2/linkDown_active",
        "[root@a ~]# dmesg -T | grep 'ens1: Link down'",
        "ops@a:~$ sudo zgrep 'oper state set from' /var/log/syslog*",
    ],
)
def test_the_command_that_printed_a_log_may_quote_its_messages(write, typed):
    record = read_record(write(f"{typed}\n{timed(flap('a', 'Et1'))}", "a.log"))
    assert brief(one_fault_each(record, None)) == [("a:Et1", 2)]


def test_sonics_daemons_may_print_a_ports_state_long_after_any_change(faults):
    status = "900 a WARNING pmon#xcvrd: Ethernet8 fvp {'netdev_oper_status': 'down'}"
    assert faults(orchagent(0, "main: --- Starting Orchestration Agent ---"), status) == []
    with pytest.raises(InputError, match="seems to be a link event"):
        faults(status)


def test_orchagents_line_may_be_broken_before_its_tag(write):
    down = "updatePortOperStatus: Port Ethernet8 oper "
    text = timed([orchagent(1, down)]).rstrip("\n") + "\n    state set from up to down\n"
    assert [it.location for it in read_record(write(text, "a.log")).faults] == ["a:Ethernet8"]


@pytest.mark.parametrize(
    ("down", "up"),
    [
        ("Session 0x1 down to peer 10.0.0.2, Reason 8", "Session 0x1 up to peer 10.0.0.2"),
        (
            "BFD Session 10.0.0.2 (IFL 7) state Up -> Down LD/RD(1/2) Local diag: CtlExpire",
            "BFD Session 10.0.0.2 (IFL 7) state Init -> Up LD/RD(1/2)",
        ),
    ],
)
def test_older_wordings_of_bfd_are_read(faults, down, up):
    assert faults(f"1 a bfdd[9]: {down}", f"4 a bfdd[9]: {up}") == [("a:10.0.0.2", 3)]


def test_a_lone_bfd_down_on_junos_is_no_hard_failure(faults):
    trap = "BFDD_TRAP_SHOP_STATE_DOWN: new state: down, interface: et-0/0/1.0, peer addr: 10.0.0.2"
    assert faults(f"1 a bfdd[9]: {trap}") == [("a:et-0/0/1", "unknown")]


def test_a_hold_timer_that_removes_its_bfd_session_is_still_a_fault(faults):
    removed = lost("a", "Et1", 10, 41, diag="AdminDown", peer="10.0.0.2")
    assert faults(*held("a", "10.0.0.2"), *removed) == [("a:Et1", 30)]
    assert faults(*removed) == []


def test_an_overlay_session_that_times_out_during_a_silent_fault_is_part_of_it(faults):
    underlay = lost("a", "Et1", 10, 300, peer="10.0.0.2")
    assert faults(*underlay, *held("a", "192.0.2.1", 18, 305)) == [("a:Et1", 290)]
    assert len(faults(*underlay, *held("a", "192.0.2.1", 18, 50))) == 2


def five_flaps_and_a_dead_switch():
    flaps = [line for n in range(5) for line in flap("l0", "Et1", 216 * n, 216 * n + 1)]
    dead = [line for n in range(12) for line in flap(f"l{n}", "Et49", 300, 400 + 3 * n)]
    return timed([*flaps, *dead])


def test_a_dead_switch_is_a_fault_for_each_link_and_one_event_in_the_rate_and_the_fit(write):
    file = write(five_flaps_and_a_dead_switch(), "a.log")
    shown = json.loads(show(file, "--json"))
    assert (len(shown["faults"]), list(map(len, shown["together"]))) == (17, [12])
    assert shown["events_per_day"] == pytest.approx(6 * 86400 / 865)
    assert shown["fit"]["durations"]["disruptive"] == ["133s", "133s"]
    assert "599.31 a day" in show(file)


def test_neither_a_busy_log_nor_one_bouncing_port_shows_an_event(write):
    onsets_s = random.Random(1).choices(range(1000), k=2000)
    busy = [line for n, at in enumerate(onsets_s) for line in flap("a", f"Et{n}", at, at + 1)]
    bouncing = [line for n in range(8) for line in flap("a", "Et1", n / 8, n / 8 + 0.05)]
    for lines in (busy, [*bouncing, *flap("a", "Et2", 3000, 3001)]):
        assert not find_events(read_record(write(timed(lines), "a.log")))
