"""Refuses what a live lab cannot carry out. It needs Linux, so only a live plan imports it."""

from testbed.campaign import monitoring
from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.jobs.ledger.program import FRAME_BYTES
from testbed.spec import limits
from testbed.spec.campaign import Campaign
from testbed.spec.units import RATE, TIME, S
from testbed.spec.workload import Ledger


def check(campaign: Campaign, fabric: Fabric) -> None:
    if (rate_bps := max(link.rate_bps for link in fabric.links)) > (most := limits.LIVE.rate_bps):
        message = f"{RATE.show(rate_bps)} is past the limit of {RATE.show(most)} in a live lab"
        raise FieldError(
            f"{message}; give it as line_rate, or add --backend sim", "topology", "rate"
        )
    if campaign.duration > (most := limits.LIVE.duration_ns):
        message = f"past a live lab's limit of {TIME.show(most)}; shorten it, or add --backend sim"
        raise FieldError(message, "duration")
    with at_field("capture"):
        _check_capture(campaign.capture, fabric)
    monitoring.check(campaign, fabric)
    if isinstance(campaign.workload, Ledger):
        with at_field("workload"):
            _check_ledger(campaign.workload, fabric)


def _check_capture(links: tuple[str, ...], fabric: Fabric) -> None:
    if len(links) > limits.CAPTURED_LINKS:
        raise FieldError(f"past the limit of {limits.CAPTURED_LINKS} links")
    for index, link in enumerate(links):
        with at_field(index):
            fabric.port(link)


def _check_ledger(ledger: Ledger, fabric: Fabric) -> None:
    if not fabric.is_mesh:
        raise FieldError("a ledger passes items between neighbouring hosts: use `topology: mesh`")
    # In half a round, a link must carry both protocols' messages, and a detour's beside them.
    least_ns = 2 * 4 * 8 * FRAME_BYTES * S // min(link.rate_bps for link in fabric.links)
    if ledger.round < least_ns:
        raise FieldError(f"these link rates need at least {TIME.show(least_ns)}", "round")
