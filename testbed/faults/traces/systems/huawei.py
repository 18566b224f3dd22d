"""Huawei VRP."""

from testbed.faults.traces.systems.form import link

FORMS = (
    link("IF_STATE", r"/IF_STATE.{0,40}?Interface <PORT> has turned into <UPDOWN>"),
    link("LINK_STATE", r"/LINK_STATE.{0,80}? interface <PORT> has entered the <UPDOWN>"),
    link(
        "/linkDown_",
        r"/linkDown_<ANY>ifName=<PORT>, ?AdminStatus=(?:(?P<admin>DOWN)|UP), ?OperStatus=<UPDOWN>"
        r"(?:, ?Reason=(?P<cause>[^,)]{1,100}))?",
    ),
    link(
        "/IF_LINK",
        r"/IF_LINK<UPDOWN><ANY>AdminStatus[= ](?:(?P<admin>2)|1).{0,40}?InterfaceName[= ]<PORT>",
    ),
    link("change status to", r"(?<![^\s:])<PORT>: change status to <UPDOWN>"),
)
