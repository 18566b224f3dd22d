import pytest
from pyroute2.netlink.rtnl.rtmsg import rtmsg

from testbed.errors import MachineError
from testbed.linux.netlink import attribute
from testbed.transport.tcp import Tcp

RTA_METRICS, RTAX_RTO_MIN = 8, 13


def test_a_workloads_settings_become_route_metrics_with_the_timeout_locked(plan_of):
    plan = plan_of(workload__rto_min="35ms", workload__congestion_control="cubic")
    metrics = rtmsg.metrics(attribute(RTA_METRICS, plan.transport.route_metrics))
    metrics.decode()
    assert metrics.get_attr("RTAX_RTO_MIN") == 35
    assert metrics.get_attr("RTAX_LOCK") == 1 << RTAX_RTO_MIN
    assert b"cubic\0" in plan.transport.route_metrics


def test_a_congestion_control_that_the_kernel_lacks_is_refused_with_the_way_to_load_it():
    Tcp(congestion_control="reno").require()
    with pytest.raises(MachineError, match=r'\(modprobe tcp_renoo\); did you mean "reno"'):
        Tcp(congestion_control="renoo").require()


def test_the_doctor_is_told_which_congestion_controls_are_loaded():
    assert "reno" in Tcp().capabilities()["congestion control"].split(", ")
