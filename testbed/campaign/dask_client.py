"""Connects to a Dask scheduler."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from testbed.errors import InputError, MachineError, printable, quote

CONNECT_S = 10


@contextmanager
def connect(url: str) -> Iterator[Any]:
    if not find_spec("distributed"):
        raise MachineError("--scheduler needs the dask extra: pip install '.[dask]'")
    from distributed import Client

    connected: Future[Any] = Future()
    make_client = partial(Client, url, timeout=CONNECT_S, set_as_default=False)
    # Dask waits for ever on a port that is open and says nothing.
    threading.Thread(target=_connect_in_thread, args=(make_client, connected), daemon=True).start()
    try:
        client = connected.result(2 * CONNECT_S)
    except (ValueError, TypeError) as error:
        advice = "write it like tcp://HOST:8786"
        raise InputError(f"--scheduler {quote(url)}: {printable(str(error))}; {advice}") from None
    except (OSError, RuntimeError) as error:
        raise MachineError(
            f"no Dask scheduler answers at {quote(url)}: {str(error) or 'it is mute'}"
        ) from None
    with client:
        yield client


def _connect_in_thread(make_client: Callable[[], Any], connected: "Future[Any]") -> None:
    try:
        connected.set_result(make_client())
    except Exception as error:
        connected.set_exception(error)
