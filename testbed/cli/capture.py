"""`testbed capture`"""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from testbed.cli.output import json_option, lab_option
from testbed.errors import InputError, MachineError
from testbed.text.wording import counted

if TYPE_CHECKING:
    from testbed.lab.client import LabClient
    from testbed.linux.packet_ring import Frame

Sink = Callable[[list["Frame"]], None]


@click.command("capture")
@click.argument("link")
@click.option(
    "--out", "-w", type=Path, metavar="FILE", help="A pcap file, or - for Wireshark's pipe."
)
@click.option("--count", "-c", "limit", type=click.IntRange(1), help="Stop after so many frames.")
@click.option("--duration", metavar="TIME", help="Stop after this long, as in 5s.")
@click.option("--snaplen", type=click.IntRange(64, 65_535), default=65_535, help="Bytes to keep.")
@lab_option
@json_option
def command(
    link: str,
    out: Path | None,
    limit: int | None,
    duration: str | None,
    snaplen: int,
    lab_name: str | None,
    as_json: bool,
) -> None:
    """Print what one end of a live lab's link sends and receives, or write it to a pcap file."""
    from testbed.lab import capture, directory
    from testbed.lab.client import LabClient

    lab, seconds = LabClient(directory.find(lab_name)), _seconds(duration)
    with ExitStack() as stack:
        sink = None if out else _printer(lab, as_json)
        tap, captured = lab.tap(link, snaplen), 0
        if sink is None:
            file = sys.stdout.buffer if out == Path("-") else capture.create(cast(Path, out))
            sink = capture.Pcap(stack.enter_context(file)).add

        def deliver(frames: list[Frame]) -> None:
            nonlocal captured
            frames = frames[: limit and limit - captured]
            captured += len(frames)
            sink(frames)

        click.echo(f"capturing on {link}" + "; Ctrl-C ends it" * sys.stderr.isatty(), err=True)
        deadline = time.monotonic() + seconds
        try:
            with suppress(KeyboardInterrupt):
                while time.monotonic() < deadline and captured != limit and not lab.has_ended():
                    deliver(tap.read())
            deliver(tap.close())
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The pipe's reader has exited.
        except OSError as error:
            raise MachineError(f"{out} cannot be written: {error.strerror}") from None
    missed = f", and missed {tap.missed:,}; write a file, or lower --snaplen" if tap.missed else ""
    click.echo(f"captured {counted(captured, 'frame')}{missed}", err=True)


def _seconds(duration: str | None) -> float:
    from testbed.spec.units import TIME

    try:
        return math.inf if duration is None else float(TIME.parse(duration)) / 1e9
    except ValueError as error:
        raise InputError(f"--duration: {error}") from None


def _printer(lab: LabClient, as_json: bool) -> Sink:
    from testbed.live.decode import Decoder
    from testbed.live.lab import Lab

    decode = Decoder(Lab(lab).fabric)

    def show(frames: list[Frame]) -> None:
        for unix_ns, data, length in frames:
            sender, says = decode(data)
            when = datetime.fromtimestamp(unix_ns / 1e9).strftime("%H:%M:%S.%f")
            record = {"unix_ns": unix_ns, "from": sender, "bytes": length, "says": says}
            click.echo(
                json.dumps(record) if as_json else f"{when}  {sender:<6} {length:>4}  {says}"
            )

    return show
