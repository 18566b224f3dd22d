"""NCCL's warnings about its RDMA ports and completions, and those of its InfiniBand plugins."""

import re

from testbed.faults.traces.systems.form import Fields, Job, Link, form, rdma_port

_WARNING = (
    r"(?:(?<![\w.-])(?P<node>\w[\w.-]{0,80}):\d{1,9}:\d{1,9} \[-?\d{1,3}\] <ANY>)?"
    r"NET/\w{0,4}IB\w{0,4} ?: ?(?:\w{1,60}: )?"
)
_PEER = re.compile(r"from peer ([\w:.-]{1,80})")
_DEVICE = re.compile(r"\bhca (\w{1,40})")
_RETRY_EXCEEDED = ("12", "IBV_WC_RETRY_EXC_ERR")


def _read_port_event(fields: Fields) -> Link | Job:
    up = fields["event"] == "active"
    if "port" not in fields:  # older versions do not name the device
        return Job("port-active" if up else "port-error")
    return Link(rdma_port(fields), "up" if up else "down")


def _read_completion(fields: Fields) -> Job:
    detail = fields["detail"].strip()
    peer, device = _PEER.search(detail), _DEVICE.search(detail)
    return Job(
        "retry-exceeded" if fields["status"] in _RETRY_EXCEEDED else "completion-error",
        detail,
        peer[1] if peer else None,
        device[1] if device else None,
    )


FORMS = (
    form(
        "async ",
        _WARNING
        + r"(?:(?P<port>\w{1,40}):(?P<number>\d{1,3}) )?Got [\w -]{0,20}async [\w ]{0,20}: "
        r"port (?P<event>error|active)",
        _read_port_event,
    ),
    form(
        "Got completion",
        _WARNING
        + r"(?P<detail>Got completion <ANY>(?:with error |status=)(?P<status>\w{1,40}).{0,400})",
        _read_completion,
    ),
)
