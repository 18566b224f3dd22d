import json

import pytest

from testbed.fabric.generators import generate
from testbed.spec.load import load_topology


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Import a fabric from some text, saved under a name that does not hint at its format."""
    path = tmp_path_factory.mktemp("cabling") / "plan"

    def imported(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        long_form = json.dumps({"kind": "import", "file": str(path), **options})
        return generate(load_topology(long_form if options else str(path)))

    return imported
