import secrets

import pytest

from tests.engine import private_engine
from tests.machine import marked_processes


@pytest.fixture(scope="session")
def engine():
    with private_engine() as engine, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", engine.environment["DOCKER_HOST"])
        yield engine


@pytest.fixture(scope="session")
def image(engine):
    return engine.import_busybox("busybox:test")


@pytest.fixture
def leftovers(request, backend, monkeypatch):
    """The processes and containers that this test has started, and that are still there."""
    monkeypatch.setenv("MARK", mark := secrets.token_hex(8))
    if backend["backend"] != "docker":
        return lambda: marked_processes(mark)
    engine = request.getfixturevalue("engine")

    def containers():
        return set(engine.docker("ps", "--all", "--quiet").split())

    before = containers()
    return lambda: [*(containers() - before), *marked_processes(mark)]
