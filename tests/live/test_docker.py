"""What only the Docker backend has to do. The rest is in the contract suite."""

import json

import pytest

from testbed import api
from tests.machine import eventually

pytestmark = [pytest.mark.live, pytest.mark.system]

PAIR = {"kind": "rail", "hosts": 2, "rails": 1, "spines": 0}
SERVER = 'CMD ["sh", "-c", "uname -n > /index.html; exec httpd -f -h /"]'


def test_the_images_own_software_meets_the_faults_in_containers_that_are_confined(engine):
    image = engine.import_busybox("server:test", SERVER)
    with api.open_lab(PAIR, backend="docker", image=image) as lab:

        def fetch():
            return lab.exec("h0", "timeout 1 wget -qO- http://h1/").stdout

        assert eventually(fetch) == "h1\n"
        lab.inject({"kind": "fail", "link": "h1:rail0", "mode": "silent"})
        assert fetch() == ""
        lab.heal()
        assert eventually(fetch) == "h1\n"

        assert "not permitted" in lab.exec("h0", "ip link set rail0 down").stderr
        ids = engine.docker(
            "ps", "-q", "--filter=label=flap-testbed.lab", f"--filter=ancestor={image}"
        )
        containers = json.loads(engine.docker("inspect", *ids.split()))
    assert sorted(c["Config"]["Labels"]["flap-testbed.host"] for c in containers) == ["h0", "h1"]
    for walls in (container["HostConfig"] for container in containers):
        assert (walls["Privileged"], walls["CapAdd"], walls["NetworkMode"]) == (False, None, "none")
    assert engine.docker("ps", "-aq", f"--filter=ancestor={image}") == ""


def test_a_missing_image_or_engine_is_named(engine, monkeypatch, tmp_path):
    def refusal():
        with (
            pytest.raises(api.MachineError) as raised,
            api.open_lab(PAIR, backend="docker", image="absent:1"),
        ):
            pass
        return str(raised.value)

    assert 'no image "absent:1"; build it, or fetch it with docker pull' in refusal()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/socket")
    assert f"no Docker engine answers at {tmp_path}/socket" in refusal()


def test_an_image_without_a_shell_is_refused_and_leaves_no_container(engine):
    engine.docker("import", "-", "empty:test", input=bytes(1024))
    with (
        pytest.raises(api.MachineError, match="which must have sh"),
        api.open_lab(PAIR, backend="docker", image="empty:test"),
    ):
        pass
    assert engine.docker("ps", "-aq", "--filter=ancestor=empty:test") == ""
