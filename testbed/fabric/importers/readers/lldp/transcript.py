"""Splits a transcript into each command's output, and finds which device gave it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from testbed.fabric.importers.inventory import Line
from testbed.fabric.importers.readers.lldp.neighbour import Lines
from testbed.spec.cabling import LLDP_ENTRY, LLDP_HEADINGS
from testbed.text.terminal import SHELL_PROMPT

_MOST_CHARS = 500  # of a line
_NAME = r"(\w[\w.-]{0,99}+)"
_PROMPT = re.compile(
    rf"(?:{SHELL_PROMPT}|(?:RP/[\w/]{{1,20}}:)?(?P<switch>\w[\w.-]{{0,99}}?)"
    r"(?:\.{1,3}\d\d:\d\d(?::\d\d)?)?(?:\([\w/.:-]{1,40}\))?"  # EOS may add the time, then the mode
    r"[#>](?= {0,2}(?:[a-z!]|S[Hh]|$))(?!.*\S   +\S)|\$(?= )|(?=sh(?:ow)? \w))(?P<command>.*)"
)
# A name that a loop, Ansible or `tail` prints above a device's output.
_BANNER = re.compile(rf"[-=#*>\[]{{2,99}}+ *+{_NAME}:? *+[-=#*<\]]*+|{_NAME} \| [A-Z]++ \|.*>>")
_COMMAND = re.compile(r"[#>$%\]] *+(?:sudo )?(?:(?:sh|dis)\w*+ lldp|lldpc)", re.IGNORECASE)
_ELISION = re.compile(r"\b(?:snip(?:ped)?|cut|truncated|omitted)\b", re.IGNORECASE)
# A shell's prompt names the device only for a command that asks that device itself.
_LOCAL = re.compile(r"(?:sudo |run |/[\w/]*/)*(?:sh|show|lldpctl|lldpcli|nv|net)\b|$")
_SSH = re.compile(rf"(?:sudo )?ssh (?:-[qtTn]++ )*+(?:[\w.-]++@)?{_NAME} ")
# pdsh and clush start each line with its device's name.
_PREFIX = re.compile(rf"{_NAME}(?::| ++\|)(?: |$)")
_PREFIXED_START = re.compile(
    rf"^{_NAME}(?::| ++\|) ++(?:{'|'.join(LLDP_HEADINGS.values())}|{LLDP_ENTRY})", re.MULTILINE
)


@dataclass
class Output:
    device: str
    """Empty if the transcript does not say."""
    command: str = ""
    lines: Lines = field(default_factory=list)


def split_by_device(text: str, file: str) -> Iterator[Output]:
    prefixed: dict[str, Lines] = defaultdict(list)
    devices = {found[1] for found in _PREFIXED_START.finditer(text)}
    output = Output("")
    for number, whole in enumerate(text.split("\n"), 1):
        line, words = Line(number, file=file), whole[:_MOST_CHARS].expandtabs().rstrip()
        if (prefix := _PREFIX.match(words)) and prefix[1] in devices:
            output.command = ""  # its output is elsewhere
            if rest := words[prefix.end() :]:
                prefixed[prefix[1]].append((line, rest))
        elif prompt := _PROMPT.match(words.lstrip()):
            yield output
            output = Output(_device(prompt, output.device), prompt["command"])
        elif (banner := _BANNER.fullmatch(words.lstrip())) and not _ELISION.search(words):
            yield output
            output = Output((banner[1] or banner[2]).rstrip("-").removesuffix(".txt"))
        elif _COMMAND.search(words):  # after a prompt of an unknown kind
            yield output
            output = Output("", words.lower())
        elif words:
            output.lines.append((line, words))
    yield output
    yield from (Output(device, lines=lines) for device, lines in prefixed.items())


def _device(prompt: re.Match[str], before: str) -> str:
    """The device on which the prompt's command ran, if it says."""
    command = prompt["command"].strip()
    if ssh := _SSH.match(command):
        return ssh[1]
    if prompt["switch"] or _LOCAL.match(command):
        return prompt["host"] or prompt["switch"] or before
    return ""
