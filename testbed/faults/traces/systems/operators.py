"""What operators do to a device: the commands that it records, commits and restarts."""

from testbed.faults.traces.names import is_bundle, why_ignored
from testbed.faults.traces.systems.form import Fields, Ordered, form, ignored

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
_SUDO = r"COMMAND=(?:/\w{1,16}){0,3}/"
_HOST_SHUTS = (
    r"ip link set (?:dev )?<PORT> down\s*$",
    r"ip link set down (?:dev )?<PORT>\s*$",
    r"ifconfig <PORT> down\s*$",
    r"ifdown <PORT>\s*$",
)


def _read_change(_: Fields) -> Ordered:
    return Ordered(restart=False)


def _read_host_shut(fields: Fields) -> Ordered | str:
    """Shutting a bridge or a management port takes no fabric port down."""
    if why_ignored(port := fields["port"]) and not is_bundle(port):
        return _COMMAND
    return Ordered(restart=False, ahead=True)


FORMS = (
    # EOS and most NIC drivers log a plain down for a shut, so only the command shows it.
    form("cmd=shutdown", r"%ACCOUNTING-\d-CMD: <ANY> cmd=shutdown(?: <cr>)?\s*$", _read_change),
    *(form("COMMAND=", _SUDO + command, _read_host_shut) for command in _HOST_SHUTS),
    *(ignored(words, words, _COMMAND) for words in _RECORDED_COMMANDS),
    *(form(words, words, lambda _: Ordered(restart=True)) for words in _RESTARTS),
    # IOS XR logs a plain down when a commit or a boot enables a port, or shuts its optics.
    form("%MGBL-", r"%MGBL-CONFIG-\d-(?:DB_COMMIT|OIR_RESTORE)", _read_change),
    form(
        "_SESSION_COMMIT_", r"%SYS-\d-CONFIG_SESSION_COMMIT_(?:SUCCESS|TIMER_STARTED)", _read_change
    ),
)
