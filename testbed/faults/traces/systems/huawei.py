"""Huawei VRP."""

from testbed.faults.traces.systems.form import Fields, Report, form, link, read_session, session

_PEER_ADDRESS = r"PeerRemoteAddr=<PEER>"


def _read_bfd(fields: Fields) -> Report:
    """The line names no peer. A session that comes back may have a new discriminator."""
    state = "up" if fields["way"] == "UP" else "down"
    peer = fields.get("port", f"session {fields['number']}")
    return read_session("bfd", {**fields, "state": state, "peer": peer})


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
    link(
        "AdminIfDown",
        r"/hwPhysicalAdminIfDown(?!_clear)<ANY>(?:InterfaceName|ifName)=<PORT>",
        "admin",
    ),
    session(
        "bgp",
        "STATE_CHG_UPDOWN",
        r"/STATE_CHG_UPDOWN<ANY>peer <PEER> changed from <FROMTO>"
        r"(?:<ANY>Reason=(?P<detail>[^,)]{1,100}))?",
    ),
    session("bgp", "Transition_active", rf"BackwardTransition_active<ANY>{_PEER_ADDRESS}"),
    session("bgp", "Transition_clear", rf"BackwardTransition_clear<ANY>{_PEER_ADDRESS}", "up"),
    form(
        "/STACHG_TO",
        r"/STACHG_TO(?P<way>UP|DWN)<ANY>Discriminator=(?P<number>\d{1,10})"
        r"(?:, ?Diagnostic=(?P<detail>\w{1,40}))?(?:<ANY>BindInterfaceName=(?!None)<PORT>)?",
        _read_bfd,
    ),
)
