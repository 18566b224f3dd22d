"""The machine's own Chromium, kept from calling home."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium() -> Iterator[Browser]:
    found = shutil.which("chromium") or shutil.which("google-chrome")
    assert found, "there is no Chromium; run: scripts/system-packages chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=_QUIET, timeout=600_000)
