"""Has FRR read users' configurations before any trial, in a lab that is ended at once.

FRR's own dry run checks only the syntax. Its daemons refuse much that passes that.
"""

from collections.abc import Sequence
from dataclasses import replace

from testbed.campaign import agents, convergence
from testbed.campaign.plan import Plan
from testbed.lab.client import open_lab
from testbed.spec.backends import BackendChoice


def refuse_rejected_lines(plans: Sequence[Plan], backend: BackendChoice) -> None:
    checked = set()
    for plan in plans:
        for name, detector in plan.detectors.items():
            daemons, configs = detector.daemons, detector.configs
            if not (daemons and configs) or configs.digest in checked:
                continue
            checked.add(configs.digest)
            at_once = replace(detector, start=replace(daemons, converge_ns=0))
            fabric, preload = plan.fabric_under(name), {agents.NAME: agents.MODULE}
            with open_lab(fabric, plan.transport, backend, preload=preload) as lab:
                agents.arm(lab, at_once, "reroute")
                convergence.check_lines(lab.events())
