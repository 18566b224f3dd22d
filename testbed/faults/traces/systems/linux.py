"""The Linux kernel: NIC drivers, RDMA ports and bonding. BSD's kernel has one message here too."""

from testbed.faults.traces.systems.form import (
    Fields,
    Link,
    form,
    ignored,
    link,
    rdma_port,
    read_link,
)

_BUS = r"(?:(?P<bus>[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]):? (?:[\w.-]{1,15}: ){0,2}?)?"
# Disks, buses and radios have links too.
_NETDEV = r"(?!(?i:ata|phy|host|port|scsi|sas|usb|pcie?|x|lane|link|nvlink|fc|hub)[\d.-]+:)<NETDEV>"
_LINK = r"(?::? NIC(?: \w{1,8})?|:) [Ll]ink (?:is )?<UPDOWN>(?! failed| request)"


def _read_rdma(fields: Fields) -> Link:
    return read_link({**fields, "port": rdma_port(fields)})


FORMS = (
    link("definitely", r"<BOND>\(slave <NETDEV>\): link status definitely <UPDOWN>"),
    link("definitely", r"<BOND>link status definitely <UPDOWN> for interface <NETDEV>"),
    link("link status ", r"<BOND>\(slave <NETDEV>\): link status <UPDOWN>"),
    link(
        "link status ",
        r"<BOND>link status <UPDOWN> [\w ]{0,40}?for (?:\w{1,8} )?interface <NETDEV>",
    ),
    ignored("(uninitialized)", r"\(uninitialized\): "),
    form(
        "Port: ",
        _BUS + r"<NETDEV>: Port: (?P<number>\d{1,3}) Link (?P<state>DOWN|ACTIVE)",
        _read_rdma,
    ),
    link("becomes ready", r"<NETDEV>: link becomes ready", "up"),
    link(")]Link is", r"\(<NETDEV>\)\]Link is <UPDOWN>"),
    link("link state changed", _NETDEV + r": link state changed to <UPDOWN>"),
    link("ink ", _BUS + _NETDEV + _LINK),
)
