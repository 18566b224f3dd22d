"""What each system's lines are read as, and which lines are refused. All are made up."""

from pathlib import Path

import pytest

from testbed.bench.suite.logs import flapping_log
from testbed.errors import InputError
from testbed.faults.traces.read import read_record
from testbed.faults.traces.systems import catalog
from testbed.spec.units import MS, S

RECORDS = Path(__file__).with_name("records")


@pytest.fixture
def read(write):
    """Read messages of sw1, one a second. A number among them is the next one's second."""

    def read(*messages):
        lines, second = [], 0
        for message in messages:
            if isinstance(message, int):
                second = message
                continue
            lines.append(f"2025-03-04T10:{second // 60:02}:{second % 60:02}Z sw1 {message}\n")
            second += 1
        return read_record(write("".join(lines), "sw9.log"))

    return read


def lengths(outages):
    return [(one.location, one.duration_ns and one.duration_ns / S) for one in outages]


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("os10-flap.log", [("tor-a:ethernet1/1/3", 2.5)]),
        ("nccl-port-error.log", [("gpu-a:mlx5_4", 8)]),
        ("cumulus.log", [("leaf0:swp1", 1)]),
        ("huawei-80col.log", [("ce1:100GE1/0/1", 3)]),
        ("dual-port.log", [("dual-port:mlx4_0", 100), ("dual-port:mlx4_0/2", 5)]),
        ("nxos-channel-shut.log", []),
    ],
)
def test_a_log_gives_its_flaps(name, faults):
    assert lengths(read_record(RECORDS / name).faults) == faults


def test_no_keyword_has_a_digit():
    """Lines that differ only in digits are taken to have the same keywords."""
    assert not [word for word in catalog._KEYWORDS if any(map(str.isdigit, word))]


FLAPS = {
    "sw1:swp7": "switchd[9]: netlink.c:291 libnl: swp7, family 0, ifi 9, oper {down|up}",
    "sw1:swp8s1": "zebra[9]: [AB12C-D34EF] Intf swp8s1(12) has {gone DOWN|come UP}",
    "sw1:Te 1/5": "%STKUNIT1-M:CP %IFMGR-5-OSTATE_{DN|UP}: Changed interface state to x: Te 1/5",
    "sw1:HGE1/0/2": "%%10IFNET/3/PHY_UPDOWN: Physical state on the interface HGE1/0/2 "
    "changed to {down|up}.",
    "sw1:GE1/0/3": "IFNET/3/PHY_UPDOWN: -MDC=1; GE1/0/3 link status is {DOWN|UP}.",
    "sw1:ethernet-1/4": "sr_chassis_mgr: chassis|7|7|00012|W: Interface ethernet-1/4 is now "
    "{down for reason: other|up}",
    "sw1:Ethernet5": "Ebra: %LINEPROTO-5-UPDOWN: Line protocol on Interface Ethernet5, "
    "changed state to {notpresent|up}",
    "sw1:ens2f0np0": "kernel: bnxt_en 0000:3b:00.0 ens2f0np0: NIC Link is {Down|Up, 400000 Mbps}",
    "sw1:ibp5s0/2": "kernel: infiniband ibp5s0: Port: 2 Link {DOWN|ACTIVE}",
    "sw1:eno4": "kernel: bond0: link status {down|up again after 100 ms} for interface eno4",
    "sw1:Gi 0/1": "%LINK-3-UPDOWN: Interface Gi 0/1, changed state to {down|up}.",
    "sw1:igc1": "kernel: igc1: link state changed to {DOWN|UP}",
    "sw1:eno3": "NetworkManager[9]: <info>  device (eno3): carrier: link {disconnected|connected}",
    "ib-leaf2:7": "opensm[9]: osm_spst_rcv_process: Switch 0x0000000000000a02 "
    "MF0;ib-leaf2:MQM9700/U1 port 7 (1/4/1) changed state from {ACTIVE to DOWN|DOWN to INIT}",
    "ib-leaf3:9": "eventlog: [329] WARNING [Fabric_Topology] Link [Source a_1 TO Dest: b_9]: "
    "Link went {down|up}: (Computer:gpu1 mlx5_0)0000000000000b01:1 - "
    "(Switch:ib-leaf3:1/5/1)0000000000000a03:9, cable S/N: X1",
}


def down_and_up(template):
    before, _, rest = template.partition("{")
    words, _, after = rest.partition("}")
    return [before + word + after for word in words.split("|")]


@pytest.mark.parametrize("place", FLAPS)
def test_each_wording_of_a_flap_is_read(read, place):
    assert lengths(read(*down_and_up(FLAPS[place])).faults) == [(place, 1)]


@pytest.mark.parametrize(
    "messages",
    [
        ["switchd[9]: swp1: ifindex 3, admin down", "switchd[9]: swp1: ifindex 3, oper down"],
        [
            "dn_alm: %IFM_ASTATE_DN: Interface admin state down :ethernet1/1/3",
            "dn_alm: %IFM_OSTATE_DN: Interface operational state is down :ethernet1/1/3",
        ],
        ["mgr: W: Interface ethernet-1/4 is now down for reason: port-admin-disabled"],
        ["%ETHPORT-5-IF_DOWN_ADMIN_DOWN: Interface Ethernet1/2 is admin down (Admin down)"],
        [
            "orchagent: Set admin status DOWN host_tx_ready to false for port Ethernet8",
            "orchagent: Port Ethernet8 oper state set from up to down",
        ],
    ],
    ids=lambda messages: messages[0][:24],
)
def test_a_shut_is_no_fault(read, messages):
    record = read(*messages)
    assert (len(record.faults), len(record.admin_downs)) == (0, 1)


def test_eth0_is_a_management_port_only_on_a_switch(read):
    down = "kernel: igb 0000:01:00.0 eth0: igb: eth0 NIC Link is Down"
    status = "swss#portsyncd: :- onMsg: nlmsg type:16 key:eth0 admin:1 oper:0 ifindex:2"
    assert (len(read(down).faults), len(read(status, down).faults)) == (1, 0)


@pytest.mark.parametrize("width", [79, 80])
@pytest.mark.parametrize("host", ["q" * length for length in range(1, 81, 3)], ids=len)
def test_an_entry_reads_the_same_wherever_a_terminal_breaks_it(write, host, width):
    entries = [
        f"Mar  4 10:00:0{second} {host} mib2d[7]: SNMP_TRAP_LINK_{state.upper()}: ifIndex 520, "
        f"ifAdminStatus up(1), ifOperStatus {state}, ifName et-0/0/12"
        for second, state in ((0, "down"), (3, "up"))
    ]
    pieces = [entry[at : at + width] for entry in entries for at in range(0, len(entry), width)]
    saved = [piece.rstrip() if width == 80 else piece for piece in pieces]
    record = read_record(write("\n".join([*saved, "admin@qfx> "]), "a.log"))
    assert lengths(record.faults) == [(f"{host}:et-0/0/12", 3)]


def test_wrapped_lines_may_be_padded(write):
    padded = (RECORDS / "huawei-80col.log").read_text().replace("\n", "   \n")
    assert lengths(read_record(write(padded, "a.log")).faults) == [("ce1:100GE1/0/1", 3)]


def test_an_entry_may_be_broken_at_a_space_in_the_last_column(write):
    start = "%Mar  4 10:00:00:250 2025 s1 IFNET/3/PHY_UPDOWN: Physical state on the interface"
    record = read_record(write(f"{start}\nHGE1/0/2 changed to down.", "a.log"))
    assert (len(start), record.faults[0].location) == (80, "s1:HGE1/0/2")
    assert record.epoch_ns % S == 250 * MS


def test_the_rest_of_a_wrapped_entry_is_judged_with_its_start(write):
    entry = (
        "Mar  4 2025 10:00:00 ce1 %%01ISIS/2/isisAdjacencyChange_active(l):CID=0x80890438-alarmID="
        "0x0001009e;Adjacency changed. (IfName=GE1/0/1, Reason=The physical interface went Down)"
    )
    record = read_record(write("\n".join(entry[at : at + 80] for at in (0, 80, 160)), "a.log"))
    assert list(record.unused["the rest of a wrapped line"]) == [2, 3]


FRR_DOWN = "bgpd[9]: [AB12C-D34EF] %ADJCHANGE: neighbor 10.0.0.2(sp1) in vrf default Down "
FRR_SENT = "bgpd[9]: %NOTIFICATION: sent to neighbor 10.0.0.2 "
FRR_BFD = "bfdd[9]: state-change: [mhop:no peer:10.0.0.2 local:10.0.0.1 vrf:default ifname:swp1] "
EOS_BGP = "Bgp: %BGP-5-ADJCHANGE: peer 10.0.0.2 (VRF default AS 1) old state Established event "
EOS_BFD = "Bfd: %BFD-5-STATE_CHANGE: peer (vrf:default, ip:10.0.0.2, intf:Ethernet2/1, type:normal)"
NXOS_BGP = "%BGP-5-ADJCHANGE:  bgp-1 [9] (default) neighbor 10.0.0.2 Down - "
CISCO_BFD = "BFD session to neighbor 10.0.0.2 on interface Eth1/6 has gone down. Reason: "
JUNOS_BGP = "rpd[9]: RPD_BGP_NEIGHBOR_STATE_CHANGED: BGP peer 10.0.0.2 (External AS 1) changed "
JUNOS_BFD = "bfdd[9]: BFDD_STATE_UP_TO_DOWN: BFD Session 10.0.0.2 (IFL 7) state Up -> Down "
SESSION_DOWNS = [
    (
        "bgp timeout",
        FRR_SENT + "4/0 (Hold Timer Expired) 0 bytes",
        FRR_DOWN + "BGP Notification send",
    ),
    ("bgp timeout", FRR_SENT + "4/0 (Hold Timer Expired) 0 bytes"),
    ("bgp admin", FRR_DOWN + "Admin. shutdown"),
    ("bgp admin", FRR_SENT + "6/4 (Cease/Administrative Reset) 0 bytes", FRR_DOWN + "User reset"),
    ("bgp bfd", FRR_DOWN + "BFD down received"),
    ("bgp carrier", FRR_DOWN + "Interface down"),
    ("bgp peer", FRR_DOWN + "Peer closed the session"),
    ("bgp other", "bgpd[9]: 10.0.0.2 fd 21 went from Established to Clearing"),
    ("bfd timeout swp1", FRR_BFD + "up -> down reason:control-expired"),
    ("bfd peer swp1", FRR_BFD + "up -> down reason:neighbor-down"),
    ("bfd admin swp1", FRR_BFD + "up -> adm-down"),
    (
        "bfd other Ethernet8",
        "orchagent: BFD session state for default|Ethernet8|10.0.0.2 changed from Up to Down",
    ),
    ("bfd timeout", "ptmd[9]: Session 0x1 down peer 10.0.0.2 Rsn DetectTime prev st Up"),
    ("bgp timeout", EOS_BGP + "HoldTime new state Idle"),
    (
        "bgp bfd",
        EOS_BGP + "Stop new state Idle",
        "Bgp: %BGP-3-NOTIFICATION: sent to neighbor 10.0.0.2 (AS 1) 6/10 (Cease/BFD down) 0 bytes",
    ),
    ("bfd timeout Ethernet2/1", EOS_BFD + " LD 7 changed state from Up to Down diag CtrlTimeout"),
    ("bfd peer Ethernet2/1", EOS_BFD + " changed state from Up to Down diag NeighDown"),
    ("bgp timeout", NXOS_BGP + "sent:  holdtimer expired error"),
    ("bgp other", NXOS_BGP + "sent:  other configuration change"),
    (
        "bfd timeout Eth1/6",
        f"%BFD-5-SESSION_STATE_DOWN: {CISCO_BFD}Control Detection Time Expired.",
    ),
    ("bfd carrier Eth1/6", f"%BFD-5-SESSION_STATE_DOWN: {CISCO_BFD}Path Down."),
    ("bfd peer Eth1/6", f"bfd[9]: %L2-BFD-6-SESSION_STATE_DOWN : {CISCO_BFD}Nbor signalled down"),
    ("bgp carrier", "%BGP-5-ADJCHANGE: neighbor 10.0.0.2 vpn vrf red Down Interface flap"),
    (
        "bgp timeout",
        "bgp[9]: %ROUTING-BGP-5-ADJCHANGE : neighbor 10.0.0.2 Down - BGP Notification sent, "
        "hold time expired (VRF: default) (AS: 1)",
    ),
    (
        "bgp timeout",
        JUNOS_BGP + "state from Established to Idle (event HoldTime) (instance master)",
    ),
    (
        "bgp timeout",
        "rpd[9]: bgp_read: NOTIFICATION received from 10.0.0.2 (External AS 1): "
        "code 4 (Hold Timer Expired Error), socket buffer sndcc: 0",
        JUNOS_BGP + "state from Established to Idle (event RecvNotify)",
    ),
    (
        "bfd timeout et-0/0/1",
        JUNOS_BFD + "Local diag: CtlExpire Remote diag: None Reason: Detect Timer Expiry.",
        "bfdd[9]: BFDD_TRAP_SHOP_STATE_DOWN: local discriminator: 4, new state: down, "
        "interface: et-0/0/1.0, peer addr: 10.0.0.2",
    ),
    ("bfd peer", JUNOS_BFD + "Local diag: NbrSignal Remote diag: CtlExpire"),
    (
        "bgp timeout",
        "dn_alm: %BGP_NBR_BKWD_STATE_CHG: Hold Time expired for Nbr:10.0.0.2 VRF:default",
    ),
    (
        "bgp timeout",
        "%%01BGP/3/STATE_CHG_UPDOWN(l):The status of the peer 10.0.0.2 changed from ESTABLISHED "
        "to IDLE. (InstanceName=Public, StateChangeReason=Hold Timer Expired)",
    ),
    (
        "bfd timeout HGE1/0/2",
        "BFD/5/BFD_CHANGE_FSM: Sess[10.0.0.1/10.0.0.2, LD/RD:1/2, Interface:HGE1/0/2, "
        "SessType:Ctrl], Ver:1, Sta: UP->DOWN, Diag: 1 (Control Detection Time Expired)",
    ),
    (
        "bgp timeout",
        "sr_bgp_mgr: Peer 10.0.0.2 moved from higher state ESTABLISHED to lower state IDLE "
        "due to event HOLD TIMER EXPIRED",
    ),
]


@pytest.mark.parametrize("case", SESSION_DOWNS, ids=lambda case: case[-1][-40:])
def test_a_session_goes_down_once_with_its_reason(read, case):
    (down,) = read(*case[1:]).sessions
    assert (down.node, down.peer, down.up) == ("sw1", "10.0.0.2", False)
    assert " ".join(filter(None, (down.protocol, down.reason, down.port))) == case[0]


def test_attempts_to_connect_are_no_changes(read):
    record = read(
        FRR_DOWN + "Interface down",
        30,
        FRR_SENT + "4/0 (Hold Timer Expired) 0 bytes",
        60,
        FRR_SENT + "6/7 (Cease/Connection Collision Resolution) 0 bytes",
        FRR_BFD + "down -> init",
        JUNOS_BGP + "state from OpenSent to Idle (event RecvNotify)",
        JUNOS_BGP + "state from OpenConfirm to Established (event RecvKeepAlive)",
    )
    assert [(one.line, one.up) for one in record.sessions] == [(1, False), (6, True)]


def test_one_link_local_peer_on_two_ports_is_two_sessions(read):
    on = (EOS_BFD.replace("10.0.0.2", "fe80::1").replace("2/1", port) for port in ("1/1", "2/1"))
    record = read(*(f"{peer} changed state from Up to Down diag CtrlTimeout" for peer in on))
    assert [one.port for one in record.sessions] == ["Ethernet1/1", "Ethernet2/1"]


def test_frrs_own_log_file_has_no_host_and_no_zone(write):
    line = "2025/03/04 10:00:00.250 BGP: [AB12C-D34EF] %ADJCHANGE: neighbor swp1(Unknown) Up\n"
    record = read_record(write(line, "leaf3.log"))
    (up,) = record.sessions
    assert (up.node, up.port, up.peer_node, record.epoch_ns % S) == (
        "leaf3",
        "swp1",
        None,
        250 * MS,
    )
    assert any("with no zone" in text for text in record.assumptions)


NCCL = "gpu2:41:77 [0] transport/net_ib.cc:100 NCCL WARN NET/IB"
WATCHDOG = (
    "[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9) ran for 600001"
)


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        (f"{NCCL} : Got completion with error 12, opcode 0, len 0", "gpu2 retry-exceeded"),
        (
            f"3: {NCCL} : Got completion from peer 10.0.0.3<4321> with error 12, opcode 0",
            "gpu2 retry-exceeded 10.0.0.3",
        ),
        (
            f"[default0]:{NCCL}: Got completion from peer 10.0.0.3<4321> with "
            "status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0) vendor_err=129 hca mlx5_3",
            "gpu2 retry-exceeded 10.0.0.3 mlx5_3",
        ),
        (
            f"{NCCL}P:Got completion from peer fd00::3<4321> with status=12 opcode=0",
            "gpu2 retry-exceeded fd00::3",
        ),
        (f"{NCCL} : Got completion with error 129, opcode 12", "gpu2 completion-error"),
        (
            f"{NCCL}: Got completion from peer 10.0.0.3 with status=IBV_WC_RNR_RETRY_EXC_ERR(13)",
            "gpu2 completion-error 10.0.0.3",
        ),
        (f"[rank3]:[E304 10:00:00.123456789 ProcessGroupNCCL.cpp:616] {WATCHDOG}", "job watchdog"),
        ("srun: error: gpu2: tasks 0-7: Exited with exit code 1", "gpu2 failed"),
        ("[2025-03-04T10:00:00.123] _job_complete: JobId=7 WEXITSTATUS 0", "job finished"),
        ("[2025-03-04T10:00:00.123] _job_complete: JobId=7_1(8) WTERMSIG 6", "job failed"),
        (
            "slurmstepd: error: *** JOB 7 ON gpu2 CANCELLED AT 2025-03-04T10:00:00 "
            "DUE TO TIME LIMIT ***",
            "gpu2 cancelled",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_a_jobs_event_is_read_in_each_wording(write, line, meaning):
    (event,) = read_record(write(line, "job.out")).job_events
    assert " ".join(filter(None, (event.node, event.kind, event.peer, event.device))) == meaning
    assert (event.timing == "exact") == ("10:00:00" in line)


def test_a_jobs_line_with_no_time_is_only_bounded_by_its_neighbours(write):
    error = f"{NCCL} : Got completion with error 12, opcode 0"
    lines = [
        error,
        "[2025-03-04 10:00:00] iteration 1",
        "[2025-03-04 10:00:05] iteration 2",
        "loss 2.5",
        error,
        f"[rank3]:[E0304 10:00:25.000000 ProcessGroupNCCL.cpp:616] {WATCHDOG}",
        error,
    ]
    events = read_record(write("\n".join(lines), "job.out")).job_events
    assert [(one.line, one.timing, one.t_ns, one.window_ns) for one in events] == [
        (1, "by", 0, None),
        (5, "by", 25 * S, 20 * S),
        (6, "exact", 25 * S, None),
        (7, "after", 25 * S, None),
    ]


@pytest.mark.parametrize(
    "line",
    [
        f"{NCCL} : mlx5_4:1 Got async event : port error",
        f"[2025-03-04 10:00:00] {NCCL} : Got async event : port error",
    ],
)
def test_a_port_error_with_no_time_or_no_device_needs_another_log(write, line):
    job = write(line, "job.out")
    with pytest.raises(InputError, match=r'job\.out:1: NCCL\'s "port error"'):
        read_record(job)
    record = read_record(job, RECORDS / "cumulus.log")
    assert ([one.kind for one in record.job_events], len(record.faults)) == (["port-error"], 1)


@pytest.mark.parametrize(
    "message",
    [
        "interface,info ether3 link down",
        "ports: port 5 is now off-line",
        "intfd[9]: Event|404|LOG_INFO|||Link status for interface 1/1/7 is down",
        "<Info:vlan.msgs.portLinkStateDown> Port 1:5 link down",
        "%LINK-W-Down:  gi1/0/4",
        "portd[9]: [portd.NOTICE]: Interface Eth1/9 changed state to DOWN",
        "TRAPMGR: Link Down: 0/5",
        "SNMP #2004 Base 1/1/2 Interface 1/1/2 is not operational",
        "snmptrapd[9]: IF-MIB::linkDown ifIndex.5 = 5",
        "vmkernel: Uplink vmnic3 link is down",
        "kernel: ixgbe 0000:01:00.0: NIC Link is Down",
        "agent: Ethernet12 went down",
        "agent: port swp3 oper status changed from up to down",
        "agent: lost carrier on enp5s0",
        "swss#portsyncd: :- onMsg: nlmsg type:16 key:Ethernet4 admin:1 oper:0 ifindex:9",
        "OpenSM[9]: Reporting Generic Notice type:1 num:128 (Link state change) from LID:4",
        "routed: BGP neighbor 10.0.0.2 went down",
        "agent: BFD session to 10.0.0.2 changed state from up to down",
        "dn_alm: %BFD_STATE_CHANGE: something new",
    ],
)
def test_a_change_in_unknown_words_is_refused_and_quoted(read, message):
    with pytest.raises(InputError, match=r"sw9\.log:2: this seems to be a") as refusal:
        read("cron[9]: started", message, message)
    assert message in str(refusal.value)


ORDINARY = """\
kernel: ata3: SATA link down (SStatus 0 SControl 300)
kernel: ata1.00: link down
kernel: pcieport 0000:00:1c.0: pciehp: Slot(4): Link Down
kernel: usb usb2-port1: link state is down
kernel: lpfc 0000:5e:00.0: 0:1305 Link Down Event x2 received on port 1
kernel: nvidia-nvswitch0: port 4 link down
kernel: br0: port 2(eth1) entered disabled state
kernel: docker0: port 1(veth3fa2c1b) entered blocking state
kernel: IPv6: ADDRCONF(NETDEV_UP): eth1: link is not ready
kernel: IPv6: ADDRCONF(NETDEV_CHANGE): veth3fa2c1b: link becomes ready
kernel: ice 0000:2a:00.0 ens7f0: Failed to set physical link down
kernel: e1000e 0000:00:19.0 eno1: Link Speed was downgraded by SmartSpeed
kernel: bnxt_en 0000:18:00.0 (unnamed net_device) (uninitialized): NIC Link is Down
kernel: bond0: (slave eth1): Enslaving as a backup interface with a down link
systemd-networkd[9]: veth3fa2c1b: Lost carrier
systemd-networkd[9]: vethabcdefa: Link DOWN
systemd-networkd[9]: eth1: Link UP
systemd[1]: Stopping ifup for eth1...
NetworkManager[9]: <info>  device (wlp3s0): supplicant interface state: completed -> down
wpa_supplicant[9]: wlan0: CTRL-EVENT-DISCONNECTED reason=3
corosync[9]: [KNET  ] link: host: 2 link: 0 is down
sudo: ops : COMMAND=/sbin/ip link set eth1 down
haproxy[9]: Server web/a is DOWN, reason: Layer4 connection problem on port 80
app[9]: shutting down port 8080
app[9]: link to db1 is down
mstpd: set_if_up: Port swp1 : down
lldpd[9]: interface swp1 is down
Stp: %SPANTREE-6-INTERFACE_DEL: Interface Ethernet1 has been removed from instance MST0
%OSPF-5-ADJCHG: Process 1, Nbr 10.0.0.2 on Gi0/1 from FULL to DOWN, Neighbor Down: BFD node down
%ROUTING-ISIS-5-ADJCHANGE : Adjacency to r2 (Hu0/0/0/1) (L2) Down, Interface state down
lacpd[9]: LACPD_TIMEOUT: et-0/0/1: lacp current while timer expired, link down
%INTERFACE_VLAN-5-UPDOWN: Line Protocol on Interface vlan 10, changed state to down
%LINK-5-CHANGED: Interface Serial0/1, changed state to reset
%TRACK-6-STATE: 1 interface Gi0/1 line-protocol Up -> Down
%ETHPORT-5-IF_ADMIN_UP: Interface Ethernet1/2 is admin up .
%ETHPORT-5-SPEED: Interface Ethernet1/2, operational speed changed to 400 Gbps
%ILPOWER-5-IEEE_DISCONNECT: Interface Gi1/0/3: PD removed
%BFD-5-SESSION_REMOVED: BFD session to neighbor 10.0.0.2 on interface Eth1/6 has been removed
isisd[9]: %ADJCHANGE: Adjacency to r2 (swp1) for level-2 changed from Up to Down
bgpcfgd: Peer 'default|10.0.0.2' admin state is set to 'down'
bgpd[9]: Terminating on signal, shutting down
orchagent: :- updatePortOperStatus: Port Ethernet8 oper state set from unknown to down
xcvrd: Ethernet8 handle_port_update_event() fvp {'admin_status': 'down', 'mtu': '9100'}
buffermgrd: Removing PG Ethernet8|3-4 from port Ethernet8 which is administrative down
agent: Ethernet3 came up
""".splitlines()


@pytest.mark.parametrize("message", ORDINARY, ids=lambda message: message[:40])
def test_an_ordinary_line_is_neither_a_fault_nor_refused(read, message):
    record = read(message)
    assert (record.faults, record.sessions) == ((), ())


def test_a_line_that_only_repeats_a_change_that_was_read_is_accepted(read):
    down, up = down_and_up("orchagent: Port Ethernet8 oper state set from {up to down|down to up}")
    echo = "syncd: event_thread_func: Port Ethernet8 changed state to down"
    assert lengths(read(echo, down, up).faults) == [("sw1:Ethernet8", 1)]
    assert len(read(down, up, 60, "agent: Ethernet8 is down").faults) == 1
    for unexplained in (
        [60, echo],
        [echo.replace("8", "16")],
        ["agent: Ethernet16 is down"],
        [60, down, echo.replace("down", "up")],
    ):
        with pytest.raises(InputError, match="seems to be a link event"):
            read(down, up, *unexplained)


def test_the_first_of_several_unreadable_lines_is_the_one_quoted(read):
    with pytest.raises(InputError, match=r"sw9\.log:1: .*went down"):
        read("agent: Ethernet12 went down", "%LINK-3-UPDOWN: Interface Et1 is sideways")


def flap(head_down, head_up, port="Et1"):
    return "".join(
        f"{head} %LINK-3-UPDOWN: Interface {port}, changed state to {state}\n"
        for head, state in ((head_down, "down"), (head_up, "up"))
    )


def test_several_logs_share_a_clock_and_lend_each_other_their_year_and_zone(write):
    bare = write("noise\n" + flap("Dec 31 23:59:58 sw1", "Dec 31 23:59:59 sw1"), "a.log")
    full = write(flap("2026-01-01T00:00:01+01:00 sw2", "2026-01-01T00:00:04+01:00 sw2"), "b.log")
    for paths in ((bare, full), (full, bare)):
        record = read_record(*paths)
        assert [(fault.start_ns / S, record.where(fault.line)) for fault in record.faults] == [
            (0, (str(bare), 2)),
            (3, (str(full), 1)),
        ]
    assert [f.start_ns / S for f in read_record(bare, full, zone="UTC").faults] == [0, 3597]


@pytest.mark.parametrize(
    ("first", "second", "days_apart"),
    [("Jan  2", "Dec 31", 2), ("Dec 31", "Jan  2", 2), ("Mar  4", "Mar  5", 1)],
)
@pytest.mark.parametrize("year", [None, 2025])
def test_logs_with_no_year_may_come_in_any_order(write, first, second, days_apart, year):
    paths = [
        write(flap(f"{day} 10:00:00 sw1", f"{day} 10:00:01 sw1"), name)
        for name, day in (("a.log", first), ("b.log", second))
    ]
    assert read_record(*paths, year=year).faults[1].start_ns == days_apart * 86_400 * S


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("dual-port.log", r"dual-port\.log:1: this link event is timed only from boot"),
        ("faults.csv", r"faults\.csv: this is not a log, and only logs can be read together"),
    ],
)
def test_what_cannot_share_a_clock_is_refused(name, says):
    with pytest.raises(InputError, match=says):
        read_record(RECORDS / "cumulus.log", RECORDS / name)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("# nThread 1 nGpus 1 minBytes 8\ngpu1:4:4 [0] NCCL INFO Bootstrap\n", "nccl-tests"),
        (
            '# generated on Tue Mar  4 10:00:00 2025\nSwitch\t36 "S-0a01"\n',
            "cabling .ibnetdiscover",
        ),
        ("Tue Mar  4 10:00:00.123 UTC\nEthernet1/9\n    transceiver is present\n", "optics check"),
        ('{"format": "JSON", "content": {"nodes": {"a": {}}}}', "topo show"),
        ("graph g { h1 -- leaf1 }", "cabling .dot"),
        ("Tue Mar  4 10:00:00.123 UTC\nname   value\n", "this is not a log"),
        ("eth1 link down\n", ':1: this seems to be a link event.*"eth1 link down"'),
    ],
)
def test_a_file_that_is_no_log_is_refused_with_what_it_seems_to_be(write, text, says):
    with pytest.raises(InputError, match=says):
        read_record(write(text, "a.txt"))


@pytest.mark.parametrize("cell", ["n/a", "-", "unknown", "#N/A", "NULL", "NaN", "never", "inf"])
@pytest.mark.parametrize("column", ["duration", "end"])
def test_only_an_empty_cell_means_that_a_fault_never_ended(write, cell, column):
    table = f"node,port,start,{column}\nleaf0,swp1,10,"
    assert read_record(write(table, "a.csv")).faults[0].duration_ns is None
    with pytest.raises(InputError, match=f'a.csv:2: {column}: .*"{cell}"'):
        read_record(write(table + cell, "a.csv"))


@pytest.mark.parametrize("row", ["#N/A,swp1,10,2", "#DIV/0!,swp1,10,2", "leaf0,n/a,10,2"])
def test_a_place_that_is_not_a_value_is_refused(write, row):
    with pytest.raises(InputError, match="is not a value"):
        read_record(write(f"node,port,start,duration\n{row}", "a.csv"))


def test_the_benchmarks_log_is_read_as_the_flaps_that_it_holds(write):
    record = read_record(write("".join(flapping_log(600)), "syslog"))
    assert (len(record.faults), record.unused) == (300, {})
    assert all(40 * MS < fault.duration_ns < 3001 * MS for fault in record.faults)
