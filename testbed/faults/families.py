"""The families that fault kinds are listed under, on the reference page."""

from enum import Enum


class Family(Enum):
    """Each member is a title, and what holds for every kind in the family."""

    OUTAGE = (
        "Outages",
        "An outage leaves its links dead. Its class is `self-healing` if it is shorter than the "
        "workload's `stall_limit` (5s with no job), `disruptive` if it is not, and `hard` if it "
        "never ends.\n\n"
        "An outage also loses the frames that a delay is holding on its links, however soon it is "
        "repaired, and so does a `swap`. A `one-way` outage loses only those of its own direction.",
    )
    IMPAIRMENT = (
        "Impairments",
        "An impairment leaves a link up and makes it worse. It acts on every frame, a detector's "
        "included. Its class is `degraded`: no belief about the link is a ghost, and a down "
        "verdict on it is no false alarm. A ratio of 0% leaves the link healthy, and losing 100% "
        "makes it dead.\n\n"
        "Impairments on one link compose: chances are independent, delays and jitters add up, and "
        "the lowest rate applies. Each takes only its own part away when it ends.",
    )
    FORWARDING = (
        "Forwarding faults",
        "Carrier stays up, and the hosts' packets are dropped or go to the wrong place. An `mtu` "
        "fault is a black hole for long packets.",
    )
    CONGESTION = (
        "Congestion",
        "Control frames bypass the queues, so no link detector notices congestion.\n\n"
        "Background flows are TCP with the workload's settings. Their ports are fixed, so they "
        "take the same spines under every detector. Their class is `stress`: the links stay "
        "healthy. A host that is paused or has failed stops writing and reading, and the other "
        "senders go on.",
    )
    STRESS = (
        "Stress",
        "Every link stays healthy, so any down verdict that these cause is a false alarm. Their "
        "class is `stress`.",
    )
    HOST = (
        "Host faults",
        "These put a defect into a host's modelled accelerator, so they need `workload: train`, "
        "and a live lab refuses them. Their class is `stress`. A fault on a spare touches only "
        "what the spare computes. A host can have 32 at once. All their sizes are assumptions.",
    )
    GENERATOR = (
        "Generators",
        "These schedule faults of the other kinds, and the results show those kinds.",
    )

    def __init__(self, title: str, notes: str) -> None:
        self.title, self.notes = title, notes
