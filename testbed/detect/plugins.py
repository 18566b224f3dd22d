"""Users' own detectors, which other packages offer through an entry point."""

import pickle
from importlib.metadata import entry_points
from typing import Any

from testbed.detect.machine import Detector
from testbed.errors import FieldError, did_you_mean, quote

GROUP = "flap_testbed.detectors"


def load(name: str, options: dict[str, Any]) -> Detector:
    """An entry point is a function that takes the options by name and returns a `Detector`."""
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        hint = did_you_mean(name, sorted(installed.names)) if installed else "none is"
        raise FieldError(f"no detector plugin {quote(name)} is installed; {hint}", "plugin")
    try:
        detector = installed[name].load()(**options)
        pickle.dumps(detector)  # as it will be, on its way into the lab
    except Exception as error:
        raise FieldError(f"the plugin {quote(name)} failed: {error}", "options") from None
    if not isinstance(detector, Detector):
        raise FieldError(f"the plugin {quote(name)} did not return a Detector", "plugin")
    return detector
