"""The program that runs every node's software, as a trial or a lab launches it."""

from typing import TYPE_CHECKING

from testbed.campaign import convergence
from testbed.detect.machine import Detector
from testbed.node.node import NodeSettings
from testbed.runtime.mechanisms import Mechanisms

if TYPE_CHECKING:
    from testbed.campaign.trial import TrialLab

NAME, MODULE = "agents", "testbed.node.daemon"


def program(detector: Detector, response: str, seed: int) -> tuple[str, object]:
    """The program's module and settings."""
    return MODULE, NodeSettings(detector, response, seed)


def arm(lab: "TrialLab", detector: Detector, response: str) -> Mechanisms:
    """Launch the program outside a trial, and wait until every node is ready."""
    lab.launch(NAME, *program(detector, response, seed=1), acts_for_nodes=True)
    return lab.wait_ready(NAME, convergence.ready_within_s(detector))
