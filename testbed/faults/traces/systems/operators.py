"""What operators do to a device: the commands that it records, commits and restarts."""

from testbed.faults.traces.systems.form import Ordered, form, ignored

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

FORMS = (
    *(ignored(words, words, _COMMAND) for words in _RECORDED_COMMANDS),
    *(form(words, words, lambda _: Ordered(restart=True)) for words in _RESTARTS),
    # IOS XR logs a plain down when a commit or a boot enables a port, or shuts its optics.
    form("%MGBL-", r"%MGBL-CONFIG-\d-(?:DB_COMMIT|OIR_RESTORE)", lambda _: Ordered(restart=False)),
)
