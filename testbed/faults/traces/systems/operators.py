"""What operators do to a device: the commands that it records, commits and restarts."""

import re

from testbed.faults.traces.events import BY_COMMAND
from testbed.faults.traces.names import is_bundle
from testbed.faults.traces.systems.form import Fields, Link, Ordered, Selected, form, ignored

_COMMAND = "a command that somebody ran"
# A command may quote a message, as a search of the log does.
_RECORDED_COMMANDS = (
    "COMMAND=",
    " cmd=",
    "Invoked with ",
    "UI_CMDLINE_READ_LINE",
    "UI_CFG_AUDIT_",
    "EVENTD_ESCRIPT_",
    "CFGLOG_LOGGEDCMD",
    "AAA_ACCOUNTING_MESSAGE",
    "CMDRECORD",
)
_RESTARTS = (
    "System is rebooting",
    "System is powering down",
    "-RELOAD: Reload requested",
    "PFM_SYSTEM_RESET: Manual",
    "UI_REBOOT_EVENT",
)
# If sudo refuses a command, it says why before these fields.
_SUDO = r" : (?:[A-Z]{3,8}=[^;]{0,300} ; ){1,8}COMMAND=(?:/\w{1,16}){0,3}/"
_IP_LINK_SET = r"ip l(?:i|in|ink)? s(?:et?)? "
_HOST_SHUTS = (
    _IP_LINK_SET + "(?:dev )?<PORT> down",
    _IP_LINK_SET + "down (?:dev )?<PORT>",
    "ifconfig <PORT> down",
    "ifdown <PORT>",
)
_EOS_COMMAND = r"%ACCOUNTING-\d-CMD: <ANY> cmd={}(?: <cr>)?\s*$"
_ONE_PORT = re.compile(r"[A-Za-z-]{1,30} ?[\d/.]{1,20}")


def _read_commit(_: Fields) -> Ordered:
    return Ordered(restart=False)


def _read_host_shut(fields: Fields) -> Link:
    return Link(fields["port"], "admin", BY_COMMAND)


def _read_selection(fields: Fields) -> Selected:
    ports = fields["ports"]
    return Selected(ports if _ONE_PORT.fullmatch(ports) and not is_bundle(ports) else None)


FORMS = (
    # EOS and most NIC drivers log a plain down for a shut, or none, so only the command shows it.
    form("cmd=interface ", _EOS_COMMAND.format("interface (?P<ports>.{1,200}?)"), _read_selection),
    form(
        "cmd=shutdown",
        _EOS_COMMAND.format("shutdown"),
        lambda _: Ordered(restart=False, of_selection=True),
    ),
    *(form("COMMAND=", rf"{_SUDO}{command}\s*$", _read_host_shut) for command in _HOST_SHUTS),
    *(ignored(words, words, _COMMAND) for words in _RECORDED_COMMANDS),
    *(form(words, words, lambda _: Ordered(restart=True)) for words in _RESTARTS),
    # IOS XR logs a plain down when a commit or a boot enables a port, or shuts its optics.
    form("%MGBL-", r"%MGBL-CONFIG-\d-(?:DB_COMMIT|OIR_RESTORE)", _read_commit),
    form(
        "_SESSION_COMMIT_", r"%SYS-\d-CONFIG_SESSION_COMMIT_(?:SUCCESS|TIMER_STARTED)", _read_commit
    ),
)
