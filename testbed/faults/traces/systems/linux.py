"""The Linux kernel: NIC drivers, RDMA ports and bonding."""

from testbed.faults.traces.systems.form import Fields, Link, form, link, read_link

_BUS = r"(?:(?P<bus>[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]):? (?:[\w.-]{1,15}: ){0,2}?)?"


def rdma_port(fields: Fields) -> str:
    """The name of an RDMA device's port: `mlx5_0` for the first, and then `mlx5_0/2`."""
    number = fields.get("number", "1")
    return fields["port"] if number == "1" else f"{fields['port']}/{number}"


def _read_rdma(fields: Fields) -> Link:
    return read_link({**fields, "port": rdma_port(fields)})


FORMS = (
    link("definitely", r"\(slave <NETDEV>\): link status definitely <UPDOWN>", kernel=True),
    link("definitely", r"link status definitely <UPDOWN> for interface <NETDEV>", kernel=True),
    form(
        "Port: ",
        rf"(?<!\S){_BUS}<NETDEV>: Port: (?P<number>\d{{1,3}}) Link (?P<state>DOWN|ACTIVE)",
        _read_rdma,
        kernel=True,
    ),
    link("becomes ready", r"(?<!\S)<NETDEV>: link becomes ready", "up", kernel=True),
    link(")]Link is", r"\(<NETDEV>\)\]Link is <UPDOWN>", kernel=True),
    link(
        "ink ",
        rf"(?<![^\s\]]){_BUS}<NETDEV>(?::? NIC(?: \w{{1,8}})?|:) [Ll]ink (?:is )?<UPDOWN>",
        kernel=True,
    ),
)
