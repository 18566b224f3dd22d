"""NCCL's warnings about its RDMA ports and completions."""

import re

from testbed.faults.traces.systems.form import Fields, Job, Link, form
from testbed.faults.traces.systems.linux import rdma_port

_WARNING = r"(?:(?<![\w.-])(?P<node>\w[\w.-]{0,80}):\d{1,9}:\d{1,9} \[-?\d{1,3}\] <ANY>)?NET/IB ?: "
_PEER = re.compile(r"from peer ([\w:.-]{1,80})")
_DEVICE = re.compile(r"\bhca (\w{1,40})")
_RETRY_EXCEEDED = re.compile(r"(?:error |status=)(?:12\b|IBV_WC_RETRY_EXC_ERR)")


def _read_port_event(fields: Fields) -> Link:
    return Link(rdma_port(fields), "up" if fields["event"] == "active" else "down")


def _read_completion(fields: Fields) -> Job:
    detail = fields["detail"].strip()
    peer, device = _PEER.search(detail), _DEVICE.search(detail)
    exceeded = _RETRY_EXCEEDED.search(detail)
    return Job(
        "retry-exceeded" if exceeded else "completion-error",
        detail,
        peer[1] if peer else None,
        device[1] if device else None,
    )


FORMS = (
    form(
        "async",
        _WARNING + r"(?P<port>\w{1,40}):(?P<number>\d{1,3}) Got <ANY>port (?P<event>error|active)",
        _read_port_event,
    ),
    form("Got completion", _WARNING + r"(?P<detail>Got completion .{1,400})", _read_completion),
)
