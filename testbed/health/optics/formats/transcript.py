"""Splits a saved terminal transcript at its prompts into each command's output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from testbed.errors import InputError, quote

# Colours and cursor moves, a pager's prompt, and the control characters that rub it out.
_TERMINAL_NOISE = re.compile(
    r"\x1b\[[0-9;?]{0,20}[A-Za-z]|\x1b\][^\x07\n]{0,200}\x07|[\x00\x08\ufeff\u200b]"
    r"|---\(more(?: \d{1,3}%)?\)---|-- ?\(?More\)? ?--(?:\(\d{1,3}%\))?"
)
_PROMPT = re.compile(
    r"(?:\([\w.-]{1,40}\) )?\[?[\w.-]{1,64}@(?P<host>[\w\u0300-\u036f.-]{1,64})"
    r"(?:>|[^#$%]{0,200}[#$%](?: |$))"
    r"|(?P<switch>[A-Za-z][\w\u0300-\u036f.-]{0,63})(?:\([\w/.:-]{1,40}\)){0,2}[#>]"
)
_COMMAND = re.compile(r"(?:^|[\s/#$>])(ethtool|m(?:lx|st)link)((?: +[^\s|;>&]+)+)")
_DUMPS_A_MODULE = {"-m", "--module-info", "--dump-module-eeprom"}
_LABEL = re.compile(r"(?:(?i:interface|port|device):? )?([A-Za-z][\w./:@-]{0,60}+)")
# A command with no prompt, or the heading that `show tech-support` gives it.
_SHOW = re.compile(r"[-#>$*`= ]{0,80}show [a-z]")
# A message that a switch's console printed between two lines of a command's output.
_CONSOLE_LOG = re.compile(
    r"(?:[*.]?(?:[0-9]{1,10}[-:]|(?:[0-9]{4} )?[A-Z][a-z]{2} ).{0,120})?"
    r"%[A-Z][A-Z0-9_-]{1,40}-[0-7]-[A-Z0-9_]{1,60} ?:"
)
_JOINED = "\tIdentifier "
_MAX_COMMAND_CHARS, _MAX_LINE_CHARS = 400, 1000


@dataclass
class CommandOutput:
    """One command's output. A reader goes through its lines, and takes those that it has read."""

    first_line: int
    device: str | None = None
    tool: str | None = None
    port: str | None = None
    command: str = ""
    text: str = ""
    index: int = 0
    """The index of the line that is being read."""

    def set_text(self, text: str) -> None:
        self.text = text
        self._lines = [
            (number, part.strip()[:_MAX_LINE_CHARS])
            for number, line in enumerate(text.split("\n"), self.first_line)
            if line and not ("%" in line and _CONSOLE_LOG.match(line))
            # `cat` joins two of ethtool's dumps if the first lacks its last newline.
            for part in line.replace(_JOINED, f"\n{_JOINED}").split("\n")
        ]

    def __iter__(self) -> Iterator[str]:
        """Yield each line that is not blank, and that no reader has taken."""
        for index, (_, line) in enumerate(self._lines):
            if line:
                self.index = index
                yield line

    def take(self, index: int | None = None) -> None:
        """Take a line out, by default the one that is being read."""
        index = self.index if index is None else index
        self._lines[index] = (self._lines[index][0], "")

    def error(self, why: str) -> InputError:
        """An error that quotes the line that is being read."""
        number, line = self._lines[self.index]
        return InputError(f"line {number}: {quote(' '.join(line.split()))}: {why}")


def clean(text: str) -> str:
    """The text as a terminal showed it, with plain line ends, spaces and minus signs."""
    text = _TERMINAL_NOISE.sub("", text)
    return re.sub(r"\r{1,2}\n|\r", "\n", text).replace("\xa0", " ").replace("\u2212", "-")


def split_commands(text: str) -> Iterator[CommandOutput]:
    output = CommandOutput(1)
    lines: list[str] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        start = "" if line.startswith(('"', "{")) else line[:_MAX_COMMAND_CHARS]
        # Few lines have a prompt's mark or an option's dash, and the patterns are slow.
        has_mark = "#" in start or "$" in start or ">" in start or "%" in start
        prompt = _PROMPT.match(start) if has_mark else None
        command = _command(start) if " -" in start else None
        if prompt or command or ("show " in start and _SHOW.match(start)):
            output.set_text("\n".join(lines))
            yield output
            device = prompt["host"] or prompt["switch"] if prompt else output.device
            tool, port = command or (None, None)
            output, lines = CommandOutput(number + 1, device, tool, port, start), []
        else:
            lines.append(line)
    output.set_text("\n".join(lines))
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
        # The port follows `-m`. An option before that may have a value, as `--debug 1` does.
        rest = dropwhile(lambda word: word not in _DUMPS_A_MODULE, words)
        ports = [word for word in rest if not word.startswith("-")]
        return ("ethtool", ports[0]) if ports else None
    after = dict(pairwise(words))
    if not (device := after.get("-d") or after.get("--device")):
        return None
    port = after.get("-p") or after.get("--port")
    return "mlxlink", device.rpartition("/")[2] + (f"/{port}" if port else "")
