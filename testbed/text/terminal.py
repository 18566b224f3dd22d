"""What a terminal adds to a command's output: colours, a pager's prompt, and a shell's prompts."""

import re

_NOISE = re.compile(
    r"\x1b\[[0-9;?]{0,20}[A-Za-z]|\x1b\][^\x07\n]{0,200}\x07|\x1b[=>]"
    r"| ?<?-{2,4} ?\(?[Mm]ore[ 0-9%]{0,5}\)? ?-{2,4}>?(?:\(\d{1,3}%\))?(?: ?\x08++ ++\x08++)?"
    r"|[\x00\x08\ufeff]"
)
SHELL_PROMPT = (
    r"(?:\([\w.-]{1,40}\) )?\[?[\w.-]{1,64}@(?P<host>\w[\w.-]{0,63}+)"
    r"(?:[: ][^#$%>\n]{0,200}+|\]|\([\w-]{1,40}\))?[#$%>](?= |$)"
)
"""A regular expression for a prompt such as `root@gpu1:~#`, `[root@gpu1 ~]$` or `noc@mx1>`."""
_PROMPT_LINE = re.compile(rf"^[ \t]*+(?:{SHELL_PROMPT}|\$(?= |$)|```).*", re.MULTILINE)


def without_noise(text: str) -> str:
    return _NOISE.sub("", text)


def without_prompts(text: str) -> str:
    """Blank each line that has a shell's prompt or a code fence. The others keep their numbers."""
    return _PROMPT_LINE.sub("", text)
