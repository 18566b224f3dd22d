"""Parses SONiC's `show interfaces transceiver status` and `pm`.

They have a module's flags, and a coherent module's monitors, but not its basic readings. So what
they say joins the port's `eeprom --dom` reading, if the file has one.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbed.health.optics.formats import values
from testbed.health.optics.formats.draft import Draft
from testbed.health.optics.formats.sonic import QUANTITIES
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.formats.values import UnreadableError
from testbed.health.optics.reading import Flag, Reading

_ALONE = "no readings in `status` or `pm`; add `show interfaces transceiver eeprom --dom`"
_SIGNS = ("flag on media lane", "CMIS State", "Current module state", "Alert-High", "info not app")
_PORT = re.compile(r"(Ethernet[\w/-]{1,20}):(?: Transceiver .{1,40} not applicable)?")
_FLAG = re.compile(
    r"(?P<what>.{1,60}?)(?: (?P<side>high|low) (?P<level>alarm|warning))?"
    r"(?: flag|(?<=loss of lock)|(?<=firmware fault))"
    r"(?: on (?P<face>media |host )?lane (?P<lane>[0-9]{1,2}))?"
)
_PM_ROW = re.compile(r"(\S.{0,39}?) +(\S+)((?: +(?:[-+0-9.]\S*|N/A|True|False)){9})")
_PM_LEVELS = {3: "high_alarm", 4: "high_warning", 6: "low_alarm", 7: "low_warning"}
_PM_MEAN = 1


def read(output: CommandOutput) -> Iterator[Reading]:
    if not any(sign in output.text for sign in _SIGNS):
        return
    draft, in_pm = None, False
    for line in output:
        key, colon, value = line.partition(":")
        if port := _PORT.fullmatch(line):
            if draft:
                yield draft.reading()
            draft, in_pm = Draft(port[1], "sonic", why_unmonitored=_ALONE), False
        elif not draft:
            continue
        elif key == "Current module state":
            draft.flags += values.module_state(value)
        elif colon and (flag := _FLAG.fullmatch(key)):
            if values.is_raised(value, "a flag"):
                _add_flag(draft, flag)
        elif "Alert-High" in line:
            in_pm = True
        elif in_pm and not colon and re.search("[0-9]", line):
            _add_pm_row(draft, line)
            output.take()
    if draft:
        yield draft.reading()


def _add_flag(draft: Draft, flag: re.Match[str]) -> None:
    lane = int(flag["lane"]) if flag["lane"] and flag["face"] != "host " else None
    if flag["level"] and (quantity := QUANTITIES.get(flag["what"].lower().replace(" ", ""))):
        draft.add_flag(quantity, lane, f"{flag['side']}_{flag['level']}")
    elif flag["what"] == "Tx fault":
        draft.flags.append(values.tx_fault("Tx fault", lane))
    else:
        name = flag[0] if lane is None else flag[0].partition(" on ")[0]
        draft.flags.append(Flag(name.replace(" flag", ""), False, lane))


def _add_pm_row(draft: Draft, line: str) -> None:
    if not (row := _PM_ROW.fullmatch(" ".join(line.split()))):
        raise UnreadableError("this is not a row of `show interfaces transceiver pm`")
    name, cells = f"mean {row[1]}", row[3].split()
    draft.add_other(name, None, cells[_PM_MEAN])
    for column, level in _PM_LEVELS.items():
        draft.add_other(name, None, cells[column], level)


def join_to_readings(readings: Sequence[Reading]) -> list[Reading]:
    """Move each port's flags and monitors to its last reading, if it has one."""
    joined = [reading for reading in readings if reading.missing != (_ALONE,)]
    index = {(it.device, it.port): n for n, it in enumerate(joined) if it.format == "sonic"}
    for status in (reading for reading in readings if reading.missing == (_ALONE,)):
        if (n := index.setdefault((status.device, status.port), len(joined))) == len(joined):
            joined.append(status)
            continue
        module = joined[n]
        if module.missing != (values.COPPER,):
            flags = (flag for flag in status.flags if flag.lane not in module.unused_lanes)
            monitors = module.other_monitors + status.other_monitors
            joined[n] = replace(module, flags=(*module.flags, *flags), other_monitors=monitors)
    return joined
