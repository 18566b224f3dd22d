"""Names the format of a file that was given as a record of faults, but is for another command."""

import re

_START_CHARS = 20_000
_OPTICS = "optics readings, which `testbed optics check` reads"
_JOURNAL = "the journal as JSON; use `journalctl -o short-iso-precise`"
_FORMATS = {
    r"^# nThread \d|^# +out-of-place|^# +size +count +type": "the output of nccl-tests",
    r'^\{[^\n]{0,4000}"__REALTIME_TIMESTAMP"': _JOURNAL,
    r"^faults:|^detectors:": "a campaign, which `testbed run` reads",
    r"^StartDevice,|^Hostname,ManagementIp": "SONiC's cabling, which `testbed topo show` reads",
    r"^Operational Info|\"(?:Operational|Module) Info\"": f"mlxlink's {_OPTICS}",
    r"^\s{0,8}Identifier {2,60}: 0x|\"identifier_description\"": f"ethtool's {_OPTICS}",
    r"SFP EEPROM (?:Not )?detected|transceiver is (?:not )?present": _OPTICS,
    r"Laser bias current|\(dBm\)": _OPTICS,
}


def seeming_format(text: str) -> str | None:
    from testbed.spec.cabling import recognise

    start = text[:_START_CHARS]
    for sign, name in _FORMATS.items():
        if re.search(sign, start, re.MULTILINE):
            return name
    cabling = recognise(start.encode(), "")
    if cabling in (None, "csv"):  # any table passes for CSV
        return None
    return f"cabling ({cabling}), which `testbed topo show` reads"
