"""`testbed init`"""

from pathlib import Path

import click

from testbed.errors import InputError
from testbed.spec import library


@click.command("init")
@click.argument("name")
@click.option("--out", type=Path, metavar="FILE", help="Where to write it.  [default: NAME.yaml]")
def command(name: str, out: Path | None) -> None:
    """Copy a library file here, to edit."""
    entry = library.find(name)
    path = out or Path(entry.path.name)
    try:
        with path.open("xb") as copy:
            copy.write(entry.path.read_bytes())
    except FileExistsError:
        raise InputError(f"{path} already exists; choose another name with --out") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None
    click.echo(path)
