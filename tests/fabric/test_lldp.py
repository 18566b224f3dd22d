"""LLDP neighbours, as each system prints them and as people collect them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.api import InputError, load_fabric
from tests.fabric.lldp_tables import IOS, JUNOS, NXOS, SONIC, TRANSCRIPT, eos, ios
from tests.fabric.summaries import roles, skip_reasons


def ends(fabric):
    """Each cable's ends, without the names that the import made up."""
    return {
        tuple(end.node if end in fabric.invented_ports else str(end) for end in link.ends)
        for link in fabric.links
    }


def test_six_systems_rows_for_a_cable_are_one_cable(imported):
    fabric = imported(TRANSCRIPT)
    assert ends(fabric) == {
        ("gpu1:ens1", "leaf1:Et1"),
        ("gpu1:ens2", "leaf2:swp1"),
        ("gpu2.hall.example", "leaf1:Et2"),
        ("gpu2.hall.example:ens2", "leaf2:swp2"),
        ("leaf1:Et49/1", "spine1:Eth1/1"),
        ("leaf1:Et50/1", "spine2:Ethernet0"),
        ("leaf2:swp31", "spine1:Eth1/2"),
        ("leaf2:swp32", "spine2:Ethernet8"),
    }
    assert roles(fabric) == {"host": 2, "leaf": 2, "spine": 2}
    assert skip_reasons(fabric) == {"a management port": 4}
    assert fabric.speed_of(fabric.port("leaf2:swp1").link) == 400 * 10**9


FORMS = {
    "ios": (
        IOS + "gpu1                Gi1/0/1        120        B,R             eth1\n",
        ("gpu1:eth1", "leaf1:Gi1/0/1"),
    ),
    "ios, with its domain cut": (
        IOS + "gpu1.a-long-domain.eTe1/1/1        120                        eth1\n",
        ("gpu1:eth1", "leaf1:Te1/1/1"),
    ),
    "nx-os, with spaces": (
        NXOS + "gpu server 1         Eth1/5          120        S           eth1\n",
        ("gpu server 1:eth1", "leaf1:Eth1/5"),
    ),
    "ios xr": (
        "Device ID       Local Intf          Hold-time  Capability     Port ID\n"
        "gpu1            TenGigE0/0/0/1      120        B,R            eth1\n",
        ("gpu1:eth1", "leaf1:TenGigE0/0/0/1"),
    ),
    "junos": (
        JUNOS
        + "et-0/0/1.0         ae0                 02:00:00:00:00:01   to the first leaf  gpu1\n"
        "\n{master:0}\n",
        ("gpu1", "leaf1:et-0/0/1"),
    ),
    "junos, with a long description": (
        JUNOS + "et-0/0/1           -                   02:00:00:00:00:01   "
        "first uplink of the rack to leaf1 gpu1\n",
        ("gpu1", "leaf1:et-0/0/1"),
    ),
    "ios, with a name like a prompt": (
        IOS + "gpu#a               Gi1/0/1        120        S               eth1\n",
        ("gpu#a:eth1", "leaf1:Gi1/0/1"),
    ),
    "junos, with no name": (
        JUNOS + "et-0/0/1           -                   02:00:00:00:00:01   eth1\n",
        ("02-00-00-00-00-01:eth1", "leaf1:et-0/0/1"),
    ),
    "sonic, whose neighbour's NIC speaks too": (
        SONIC + "Ethernet0                    02:00:00:00:00:02\n"
        "Ethernet0    gpu1            02:00:00:00:00:01  R             Interface   8 as ens5f0\n",
        ("gpu1:ens5f0", "leaf1:Ethernet0"),
    ),
    "nclu": (
        "LocalPort  Speed  Mode     RemoteHost  RemotePort\n"
        "swp1       N/A    Default  gpu1        02:00:00:00:00:01\n",
        ("gpu1", "leaf1:swp1"),
    ),
    "os10": (
        "Loc PortID          Rem Host Name   Rem Port Id       Rem Chassis Id\n"
        "ethernet1/1/2:1     gpu1            eth1              02:00:00:00:00:01\n",
        ("gpu1:eth1", "leaf1:ethernet1/1/2:1"),
    ),
    "eos in detail": (
        "Interface Ethernet1 detected 1 LLDP neighbors:\n\n"
        "  Neighbor 0200.0000.0001/0200.0000.0002, age 3 seconds\n"
        "    Chassis ID     : 0200.0000.0001\n"
        "  - Port ID type: MAC address (3)\n"
        "    Port ID     : 0200.0000.0002\n"
        '  - Port Description: "eth1"\n'
        '  - System Name: "gpu1"\n'
        "    Port ID                : 0\n\n"
        "Interface Ethernet2 detected 0 LLDP neighbors:\n",
        ("gpu1:eth1", "leaf1:Ethernet1"),
    ),
    "nx-os in detail": (
        NXOS + "\nChassis id: 0200.0000.0001\nPort id: eth1\nLocal Port id: Eth1/1\n"
        "Port Description: null\nSystem Name: gpu1\n\nTotal entries displayed: 1\n",
        ("gpu1:eth1", "leaf1:Eth1/1"),
    ),
    "ios in detail": (
        "Local Intf: Gi1/0/1\nChassis id: 0200.0000.0001\nPort id: 517\n"
        "Port Description: eth1\nSystem Name: gpu1\n",
        ("gpu1:eth1", "leaf1:Gi1/0/1"),
    ),
    "junos in detail": (
        "Local Interface    : et-0/0/1\nLocal Port ID      : 513\n"
        "Chassis ID         : 02:00:00:00:00:01\nPort ID            : eth1\n"
        "System name        : gpu1\n",
        ("gpu1:eth1", "leaf1:et-0/0/1"),
    ),
}


@pytest.mark.parametrize(("output", "cable"), FORMS.values(), ids=FORMS)
def test_each_form_gives_its_cable(imported, output, cable):
    assert ends(imported(f"leaf1#show lldp neighbors\n{output}leaf1#")) == {cable}


TABLES = {"leaf1": eos(("Et1", "gpu1", "eth1")), "leaf2": eos(("Et1", "gpu1", "eth2"))}
BOTH = {("gpu1:eth1", "leaf1:Et1"), ("gpu1:eth2", "leaf2:Et1")}


@pytest.mark.parametrize(
    "heading",
    [
        "NAME>sh lldp nei",
        "=== NAME ===",
        "NAME...23:26:30(config)#show lldp nei",
        "NAME | CHANGED | rc=0 >>",
        "me@desk:~$ ssh admin@NAME show",
    ],
)
def test_a_prompt_or_a_banner_names_the_device(imported, heading):
    text = "".join(f"{heading.replace('NAME', name)}\n{table}" for name, table in TABLES.items())
    assert ends(imported(text)) == BOTH


def test_pdsh_s_interleaved_lines_are_sorted_out(imported):
    pairs = zip(*(table.splitlines() for table in TABLES.values()), strict=True)
    assert ends(imported("".join(f"leaf1: {a}\nleaf2: {b}\n" for a, b in pairs))) == BOTH


def test_the_files_of_a_folder_are_named_after_their_devices(tmp_path):
    (tmp_path / "leaf1.txt").write_text(TABLES["leaf1"])
    (tmp_path / "leaf2_show_lldp_neighbors.log").write_text(TABLES["leaf2"])
    assert ends(load_fabric(tmp_path)) == BOTH
    (tmp_path / "notes.txt").write_text("ask about leaf3")
    with pytest.raises(InputError, match=r"notes\.txt: a folder is read for"):
        load_fabric(tmp_path)


def test_a_name_that_was_cut_short_is_completed_by_the_far_end_s_table(imported):
    first, second = (f"hall-two-row-nine-spine{n}" for n in (1, 2))
    text = "leaf1#\n" + ios(("Gi1", first, "Et1"), ("Gi2", second, "Et1"), ("Gi3", "gpu1", "eth1"))
    text += f"{second}#\n{eos(('Et1', 'leaf1', 'Gi2'))}{first}#\n{eos(('Et1', 'leaf1', 'Gi1'))}"
    assert ends(imported(text)) >= {("leaf1:Gi1", f"{first}:Et1"), ("leaf1:Gi2", f"{second}:Et1")}


def test_a_cut_name_is_not_completed_by_a_device_whose_table_lacks_the_cable(imported):
    first, second = (f"hall-two-row-nine-spine{n}" for n in (1, 2))
    text = "leaf1#\n" + ios(("Gi2", second, "Et1"), ("Gi3", "gpu1", "eth1"))
    fabric = imported(text + f"{first}#\n{eos(('Et7', 'leaf2', 'Gi1'))}")
    assert ("leaf1:Gi2", "hall-two-row-nine-sp:Et1") in ends(fabric)
    assert 'the name "hall-two-row-nine-sp" may be cut short' in fabric.notes


def test_a_port_that_hears_several_devices_is_left_out_by_name(imported):
    rows = eos(("Et1", "gpu1", "eth1"), ("Et2", "vm1", "eth0"), ("Et2", "vm2", "eth0"))
    fabric = imported("leaf1#\n" + rows)
    assert (len(fabric.links), fabric.skipped) == (
        1,
        ["leaf1:Et2, which hears vm1 and vm2: not one cable"],
    )


def test_a_host_s_own_table_names_the_nic_that_its_leaf_hears(imported):
    text = "leaf1#\n" + eos(("Et1", "0200.0000.0001", "0200.0000.0001"), ("Et2", "localhost", "e1"))
    fabric = imported(text + TRANSCRIPT[TRANSCRIPT.index("[root@gpu1") :])
    assert ends(fabric) == {("gpu1:ens1", "leaf1:Et1"), ("unnamed-1:e1", "leaf1:Et2")}


def test_rows_that_name_other_ports_are_not_paired(imported):
    text = f"leaf1#\n{eos(('Et1', 'spine1', 'Et5'))}spine1#\n{eos(('Et6', 'leaf1', 'Et2'))}"
    assert ends(imported(text)) == {("leaf1:Et1", "spine1:Et5"), ("leaf1:Et2", "spine1:Et6")}


def test_rows_that_name_no_ports_are_paired_in_order_and_say_so(imported):
    text = "leaf1#\n" + eos(("Et1", "spine1", "513"), ("Et2", "spine1", "514"))
    fabric = imported(text + "spine1#\n" + eos(("Et5", "leaf1", "601"), ("Et6", "leaf1", "602")))
    assert ends(fabric) == {("leaf1:Et1", "spine1:Et5"), ("leaf1:Et2", "spine1:Et6")}
    assert "the cables between leaf1 and spine1 were paired in port order" in fabric.notes


def test_colours_and_a_pager_change_nothing(imported):
    saved = TRANSCRIPT.replace("Et2 ", " --More-- " + "\b" * 10 + " " * 10 + "\b" * 10 + "Et2 ")
    saved = saved.replace("admin@spine2", "\x1b[01;32madmin@spine2\x1b[00m").replace("\n", "\r\r\n")
    assert ends(imported(saved)) == ends(imported(TRANSCRIPT))


DETAIL = FORMS["eos in detail"][0]
REFUSALS = [
    (f"leaf1#\n{DETAIL}{DETAIL}", ":13: a second list of LLDP neighbours"),
    (f"leaf1#\n{DETAIL}<leaf2>show lldp neighbors detail\n{DETAIL}", "nothing says whose"),
    (f"sw#\n{TABLES['leaf1']}sw#\n{eos(('Et1', 'gpu2', 'e1'))}", "do two devices have one name?"),
    (f"leaf1#\n{TABLES['leaf1']}-- snip --\nEt9", '"-- snip --" is not a row'),
    (TABLES["leaf1"], ":1: this is a list of LLDP neighbours, but nothing says whose"),
    (f"me@desk:~$ for s in a b; do ssh $s x; done\n{TABLES['leaf1']}", "nothing says whose"),
    (f"leaf1#\n{TABLES['leaf1']}{TABLES['leaf2']}", ":4: a second table"),
    (f"leaf1#\n{TABLES['leaf1']}Et2        gp", ':4: "Et2        gp" is not a row'),
    (f"leaf1#\n{IOS}gpu1                Gi1", ':3: "gpu1                Gi1" is not a row'),
    (TRANSCRIPT.replace("displayed: 3", "displayed: 4"), "but the table has 3: rows are missing"),
    (TRANSCRIPT.partition("  Port:")[0], "is cut short of its port id"),
    (TRANSCRIPT + "leaf3#show lldp neighbors | json\nlldpNeighbors", '"lldpNeighbors" is in no'),
    ("leaf1#\nInterface Ethernet1 detected 1 LLDP neighbors:", "of Ethernet1 are cut short"),
    (
        "leaf1#\n"
        + ios(*((f"Gi{n}", f"hall-two-row-nine-gpu{n}", "0200.0000.0001") for n in (1, 2))),
        ':3: "hall-two-row-nine-gp" may be cut short',
    ),
]


@pytest.mark.parametrize(("text", "says"), REFUSALS, ids=[says for _, says in REFUSALS])
def test_what_cannot_be_read_is_refused_with_its_line(imported, text, says):
    with pytest.raises(InputError) as refusal:
        imported(text)
    assert says in str(refusal.value)


@settings(max_examples=60)
@given(
    start=st.integers(0, len(TRANSCRIPT)),
    length=st.sampled_from([0, 1, 7, 60, 9999]),
    noise=st.text("#>$:.-\n\t 0a²", max_size=3),
)
def test_a_damaged_transcript_gives_a_fabric_or_a_message(imported, start, length, noise):
    try:
        outcome = all(
            imported(TRANSCRIPT[:start] + noise + TRANSCRIPT[start + length :]).ports.values()
        )
    except InputError as error:
        outcome = "plan" in str(error)
    assert outcome
