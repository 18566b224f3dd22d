"""Each engine's declaration against its module, and what is derived from the declarations."""

import ast
import pkgutil
from dataclasses import MISSING, fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import pytest

from testbed.errors import InputError
from testbed.jobs import engines, requirements
from testbed.spec.collectives import COLLECTIVES, Collective, CollectiveName
from testbed.spec.engines import ENGINES, LAUNCHERS, Engine, Executable, Launcher, PythonPackage
from testbed.spec.schema import campaign_schema


def test_every_module_among_the_engines_is_declared():
    modules = pkgutil.iter_modules(engines.__path__, f"{engines.__name__}.")
    undeclared = {module.name for module in modules} - {e.module for e in ENGINES.values()}
    assert not undeclared, "add an entry for each to ENGINES in testbed/spec/engines.py"


@pytest.mark.parametrize("name", ENGINES)
def test_an_engines_module_provides_what_its_way_of_starting_calls(name):
    """The source is parsed, since importing an engine may take seconds or start MPI."""
    engine = ENGINES[name]
    spec = find_spec(engine.module)
    assert spec, f"write {engine.module}"
    body = ast.parse(Path(spec.origin).read_text()).body
    provided = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    provided |= {ast.unparse(node.test) for node in body if isinstance(node, ast.If)}
    needed = {
        "fork": {"version", "connect"},
        "offload": {"version", "hardware"},
        "mpirun": {"__name__ == '__main__'"},
    }
    absent = needed[engine.started_by] - provided
    assert not absent, f"add these to {engine.module}; see testbed/jobs/engines/__init__.py"


@pytest.mark.parametrize("declaration", [Engine, Launcher, Collective])
def test_no_default_hides_a_forgotten_field(declaration):
    defaults = {(field.default, field.default_factory) for field in fields(declaration)}
    assert defaults == {(MISSING, MISSING)}


def test_every_collective_is_declared_and_runs_on_some_engine():
    names = set(get_args(CollectiveName))
    assert set(COLLECTIVES) == names, "testbed/spec/collectives.py needs a name and an entry"
    run = {name for engine in ENGINES.values() for name in engine.collectives}
    assert run == names, "list it under an engine's collectives in testbed/spec/engines.py"


def test_the_schema_offers_the_declared_engines_and_launchers():
    models = campaign_schema()["$defs"]
    assert models["Job"]["properties"]["engine"]["enum"] == list(ENGINES)
    assert models["Command"]["properties"]["launcher"]["enum"] == list(LAUNCHERS)


def test_a_collective_that_the_engine_does_not_run_is_refused(plan_of, monkeypatch):
    monkeypatch.setitem(ENGINES, "ring", replace(ENGINES["ring"], collectives=("allreduce",)))
    with pytest.raises(InputError, match="engine: ring runs only allreduce"):
        plan_of(workload="{kind: alltoall, engine: ring}")


@pytest.mark.parametrize(
    ("workload", "steered"),
    [
        ("ring", True),
        ("gloo", True),
        ("train", True),
        ("mpi", False),
        ("{kind: command, run: x}", False),
        ("{kind: command, run: x, launcher: mpirun}", False),
    ],
)
def test_only_a_steerable_job_is_steered_and_only_under_failover(plan_of, workload, steered):
    (job,) = plan_of(workload=workload).jobs
    assert (job.under("failover").steered, job.under("reroute").steered) == (steered, False)


def test_the_first_unmet_requirement_is_named_with_how_to_install_it(tmp_path, monkeypatch):
    def missing(*requires):
        return requirements.missing(replace(ENGINES["ring"], requires=requires))

    (tmp_path / "tool").write_text("#!/bin/sh\necho 'tool (Acme) 1.0'\n")
    (tmp_path / "tool").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    tool = Executable(name="tool", vendor="Acme", debian_package="tools")
    package = PythonPackage(module="no_such_module", extra="more")
    assert missing(tool, replace(package, module="json")) is None
    assert missing(tool, package, replace(tool, name="absent")) == (
        "no_such_module is not installed: `make extras`, or `pip install '.[more]'` in a clone"
    )
    assert missing(replace(tool, vendor="Other")) == (
        "Other's tool is not on the PATH: `apt-get install tools`"
    )
    assert missing(replace(tool, name="absent", vendor=None)).startswith("absent is not on")
