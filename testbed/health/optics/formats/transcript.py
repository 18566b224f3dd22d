"""Splits a saved terminal transcript at its prompts into each command's output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

# Colours and cursor moves, a pager's prompt, and the control characters that rub it out.
_TERMINAL_NOISE = re.compile(
    r"\x1b\[[0-9;?]{0,20}[A-Za-z]|\x1b\][^\x07\n]{0,200}\x07|[\x00\x08\ufeff\u200b]"
    r"|-- ?\(?More\)? ?--(?:\(\d{1,3}%\))?"
)
_PROMPT = re.compile(
    r"(?:\([\w.-]{1,40}\) )?\[?[\w.-]{1,64}@(?P<host>[\w\u0300-\u036f.-]{1,64})"
    r"[^#$%]{0,200}[#$%](?: |$)"
    r"|(?P<switch>[A-Za-z][\w\u0300-\u036f.-]{0,63})(?:\([\w/.:-]{1,40}\)){0,2}[#>]"
)
_COMMAND = re.compile(r"(?:^|[\s/#$>])(ethtool|m(?:lx|st)link)((?: +[^\s|;>&]+)+)")
_DUMPS_A_MODULE = {"-m", "--module-info", "--dump-module-eeprom"}
_LABEL = re.compile(r"(?:(?i:interface|port|device):? )?([A-Za-z][\w./:@-]{0,60}+)")
_MAX_COMMAND_CHARS = 400


@dataclass
class CommandOutput:
    first_line: int
    device: str | None = None
    tool: str | None = None
    port: str | None = None
    lines: list[str] = field(default_factory=list)


def clean(text: str) -> str:
    """The text as a terminal showed it, with plain line ends, spaces and minus signs."""
    text = _TERMINAL_NOISE.sub("", text)
    return re.sub(r"\r{1,2}\n|\r", "\n", text).replace("\xa0", " ").replace("\u2212", "-")


def split_commands(text: str) -> Iterator[CommandOutput]:
    output = CommandOutput(1)
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        start = "" if line.startswith(('"', "{")) else line[:_MAX_COMMAND_CHARS]
        # Few lines have a prompt's mark or an option's dash, and the patterns are slow.
        has_mark = "#" in start or "$" in start or ">" in start or "%" in start
        prompt = _PROMPT.match(start) if has_mark else None
        command = _command(start) if " -" in start else None
        if prompt or command:
            yield output
            device = prompt["host"] or prompt["switch"] if prompt else output.device
            output = CommandOutput(number + 1, device, *(command or (None, None)))
        else:
            output.lines.append(line)
    yield output


def echoed_port(line: str) -> str | None:
    """The port in a line that a shell loop echoed, such as `=== eth0 ===`."""
    found = _LABEL.fullmatch(line.strip("-=#*<>[]: "))
    return found[1] if found and any(map(str.isdigit, found[1])) else None


def _command(line: str) -> tuple[str, str | None] | None:
    """The tool that this line runs on a module, and on which port."""
    if not (("ethtool" in line or "link" in line) and (found := _COMMAND.search(line))):
        return None
    words = found[2].split()
    if any("$" in word for word in words):  # a loop, whose output has to name its own ports
        return None
    if found[1] == "ethtool":
        ports = [word for word in words if not word.startswith("-")]
        return ("ethtool", ports[0]) if ports and _DUMPS_A_MODULE & set(words) else None
    after = dict(pairwise(words))
    if not (device := after.get("-d") or after.get("--device")):
        return None
    port = after.get("-p") or after.get("--port")
    return "mlxlink", device.rpartition("/")[2] + (f"/{port}" if port else "")
