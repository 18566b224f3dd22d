"""The daemons that manage a Linux host's interfaces."""

from testbed.faults.traces.systems.form import ignored, link

FORMS = (
    # systemd-networkd's "Link DOWN" is the flag that `ip link set` clears.
    link("networkd", r"(?<!\S)<NETDEV>: Link DOWN", "admin"),
    ignored("networkd", r"(?<!\S)<NETDEV>: Link UP"),
    link("Lost carrier", r"(?<!\S)<NETDEV>: Lost carrier", "down"),
    link("Gained carrier", r"(?<!\S)<NETDEV>: Gained carrier", "up"),
)
