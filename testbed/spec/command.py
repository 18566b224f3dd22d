"""The `command` workload: a user's own program, on each host."""

import re
import shlex
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, field_validator

from testbed.errors import FieldError, quote
from testbed.spec.engines import LAUNCHERS
from testbed.spec.job import ONLY_JOB, BaseWorkload, Placed
from testbed.spec.units import S

if TYPE_CHECKING:
    LauncherName = str
else:
    LauncherName = Literal[tuple(LAUNCHERS)]


class Command(BaseWorkload, Placed):
    """Your own program, on each host. It prints a line at the end of each step."""

    default_warmup_ns: ClassVar[int] = 2 * S

    kind: Literal["command"] = "command"
    run: str | tuple[str, ...]
    """The program and its arguments: a list, or a line with a shell's quoting. No shell runs it."""
    launcher: LauncherName = "torchrun"
    """How the program is started on each host."""
    folder: str | None = None
    """The working directory. By default, the folder of the file that defines the workload."""
    env: dict[str, str] = Field(default={})
    """Environment variables to add to your own."""
    step_pattern: str = r"^step (?P<step>\d+)\b(?P<wrong> wrong\b)?"
    """A Python regular expression that finds the end of a step in a line of output."""

    @property
    def title(self) -> str:
        return shlex.join(self.argv)

    @property
    def argv(self) -> tuple[str, ...]:
        return _split(self.run)

    @property
    def jobs(self) -> dict[str, "Command"]:
        return {ONLY_JOB: self}

    @field_validator("run", mode="before")
    @classmethod
    def _check_run(cls, run: Any) -> Any:
        if isinstance(run, list | tuple):
            for index, word in enumerate(run):
                if type(word) not in (str, int):  # 3.10 would reach the program as 3.1
                    raise FieldError("put this word in quotes, so that it stays as written", index)
            run = tuple(map(str, run))
        elif not isinstance(run, str):
            raise ValueError(f"expected a command line or a list of words, not {quote(run)}")
        if not (argv := _split(run)) or not argv[0] or any("\0" in word for word in argv):
            raise ValueError("a command needs at least one word, and may hold no zero byte")
        return run

    @field_validator("env")
    @classmethod
    def _check_env(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if not name or "=" in name or "\0" in name + value:
                raise FieldError("this cannot be an environment variable", name)
        return env

    @field_validator("step_pattern")
    @classmethod
    def _check_pattern(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{quote(pattern)} is not a regular expression: {error}") from None
        return pattern


def _split(run: str | tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(run)) if isinstance(run, str) else run
    except ValueError as error:
        raise ValueError(f"{quote(run)} cannot be split into words: {str(error).lower()}") from None
