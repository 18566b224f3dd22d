"""The detector kind `plugin`: a user's own detector, which a package offers by an entry point."""

import pickle
from importlib.metadata import entry_points
from typing import Any, Literal

from pydantic import Field

from testbed.detect.kinds.base import ActiveDetector, Deployment
from testbed.detect.machine import Detector
from testbed.errors import FieldError, did_you_mean, quote
from testbed.spec.model import Name

GROUP = "flap_testbed.detectors"


class Plugin(ActiveDetector):
    """A detector that another package provides."""

    runtimes = ("user",)
    bound = "The `bound_ns` of the `Detector` that the plugin returns"

    kind: Literal["plugin"] = "plugin"
    plugin: Name
    """The name of an entry point in the group `flap_testbed.detectors`."""
    options: dict[str, Any] = Field(default={})
    """Keyword arguments for the entry point's function, which returns a `Detector`."""

    def _build(self, deployment: Deployment) -> Detector:
        name, installed = self.plugin, entry_points(group=GROUP)
        if name not in installed.names:
            hint = did_you_mean(name, sorted(installed.names)) if installed else "none is"
            raise FieldError(f"no detector plugin {quote(name)} is installed; {hint}", "plugin")
        try:
            detector = installed[name].load()(**self.options)
            pickle.dumps(detector)  # it reaches the lab as a pickle, so fail here and not there
        except Exception as error:
            raise FieldError(f"the plugin {quote(name)} failed: {error}", "options") from None
        if not isinstance(detector, Detector):
            raise FieldError(f"the plugin {quote(name)} did not return a Detector", "plugin")
        return detector
