"""Names the format of a file that was given as a record of faults, but is for another command."""

import re

_START_CHARS = 20_000
_CABLING = "cabling, which `testbed topo show` reads"
_OPTICS = "optics readings, which `testbed optics check` reads"
_JOURNAL = "the journal as JSON; use `journalctl -o short-iso-precise`"
_FORMATS = {
    r"^# nThread \d|^# +out-of-place|^# +size +count +type": "the output of nccl-tests",
    r'^\{[^\n]{0,4000}"__REALTIME_TIMESTAMP"': _JOURNAL,
    r'^(?:Switch|Ca)\s+\d+ "[SH]-|^vendid=0x': f"ibnetdiscover's {_CABLING}",
    r"\[ {0,4}\d{0,3}\] ==\(": f"iblinkinfo's {_CABLING}",
    r"^\s{0,8}(?:strict )?(?:di)?graph\b[^\n{]{0,80}\s{0,8}\{": f"DOT {_CABLING}",
    r"^(?i:SwitchName|BlockName)=|^- topology:": f"Slurm's {_CABLING}",
    r"\A\d+ \d+ \d+ \d+ \d+ [A-Z]\w+\s*$": f"SimAI's {_CABLING}",
    r"^faults:|^detectors:": "a campaign, which `testbed run` reads",
    r"^topology:|^links:|^nodes:": f"containerlab's or netlab's {_CABLING}",
    r'"nodes"\s{0,8}:\s{0,8}[\[{]|^StartDevice,|^Hostname,ManagementIp': _CABLING,
    r"Neighbor Device ID|RemotePortID|Local Intf|LLDP neighbors:|Chassis Id  ": f"LLDP {_CABLING}",
    r"^Operational Info|\"(?:Operational|Module) Info\"": f"mlxlink's {_OPTICS}",
    r"^\s{0,8}Identifier {2,60}: 0x|\"identifier_description\"": f"ethtool's {_OPTICS}",
    r"SFP EEPROM (?:Not )?detected|transceiver is (?:not )?present": _OPTICS,
    r"Laser bias current|\(dBm\)": _OPTICS,
}


def seeming_format(text: str) -> str | None:
    start = text[:_START_CHARS]
    return next((name for sign, name in _FORMATS.items() if re.search(sign, start, re.M)), None)
