"""Compiles the BPF programs when the package is built, so that a wheel needs no compiler.

It uses clang where there is one that targets BPF, and otherwise fetches Zig's from PyPI.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = (
    Path("testbed/node/kernel/port.c"),
    Path("testbed/inject/impair/bpf_loss.c"),
    Path("testbed/dataplane/fastpath/fastpath.c"),
    Path("testbed/dataplane/ecn/ecn.c"),
)
HEADERS = Path("testbed/linux")


class CompileBpf(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [] if sys.platform != "linux" or _has_clang() else ["ziglang>=0.13,<0.16"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            return  # only the simulator runs there
        zig = [sys.executable, "-m", "ziglang", "cc", "-target", "bpfel-freestanding"]
        compiler = ["clang", "-target", "bpfel"] if _has_clang() else zig
        flags = [
            "-O2",
            "-g0",
            "-Wall",
            "-Werror",
            "-fno-stack-protector",
            "-I",
            self.root / HEADERS,
        ]
        for source in SOURCES:
            with tempfile.NamedTemporaryFile(suffix=".o") as output:
                command = [*compiler, *flags, "-c", self.root / source, "-o", output.name]
                subprocess.run(command, check=True)
                with Path(output.name).open("rb") as compiled:
                    programs = _programs(ELFFile(compiled))
            artifact = source.with_name("programs.json")
            (self.root / artifact).write_text(json.dumps(programs))
            build_data["artifacts"].append(str(artifact))


def _has_clang() -> bool:
    try:
        return b"bpfel" in subprocess.check_output(["clang", "--print-targets"])
    except (OSError, subprocess.CalledProcessError):
        return False


def _programs(elf: ELFFile) -> dict[str, Any]:
    """Each program's instructions, and the offsets in them at which a map is named."""
    symbols, programs = elf.get_section_by_name(".symtab"), {}
    for section in elf.iter_sections():
        if section.name.startswith("program/"):
            relocations = elf.get_section_by_name(f".rel{section.name}")
            programs[section.name.removeprefix("program/")] = {
                "code": section.data().hex(),
                "maps": [
                    (entry["r_offset"], symbols.get_symbol(entry["r_info_sym"]).name)
                    for entry in (relocations.iter_relocations() if relocations else ())
                ],
            }
    return programs
