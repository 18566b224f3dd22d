# Each target does all of its own set-up, in .venv. None enables a system service.
BIN := .venv/bin
ARGS ?=
PYTEST := scripts/as-root $(BIN)/pytest --numprocesses 2 --dist loadgroup
OUT := runs/gate-$(shell date +%Y%m%d-%H%M%S)
# Every trial starts several interpreters, and each would compile the package afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-system tools quick lint extras daemons docs bench gate results clean

demo: .venv/base
	scripts/with-lab $(BIN)/testbed run demo $(ARGS)

test: .venv/dev
	$(MAKE) -j2 lint tools
	$(BIN)/actionlint .github/workflows/*.yml
	$(PYTEST) -m "not system" $(ARGS)

# These need Debian on x86: its kernel, its User-Mode Linux, its Docker engine and its Vagrant.
test-system: .venv/dev extras .venv/docker .venv/prometheus .venv/kernel .venv/verbs
	scripts/system-packages ip ping git modprobe linux.uml mmdebstrap
	scripts/system-packages qemu-system-x86_64 /usr/bin/python3 /etc/libibverbs.d/rxe.driver
	$(PYTEST) -m system $(ARGS)

# One install runs at a time, because apt takes a lock and pip takes none.
tools:
	MAKEFLAGS= $(MAKE) extras $(BIN)/actionlint
	scripts/system-packages ip ping tshark dot

gate: .venv/base
	scripts/gate $(OUT) $(ARGS)

results: extras
	scripts/reference-results $(ARGS)

docs: .venv/base
	$(BIN)/python -m docs.generate

quick: lint
	scripts/system-packages dot
	$(BIN)/pytest -m "not live" $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

extras: .venv/extras .venv/mininet daemons
	scripts/system-packages mpirun

daemons: .venv/daemons

bench: extras .venv/dev
	scripts/system-packages ip ping chromium
	scripts/as-root $(BIN)/testbed bench suite $(ARGS)
	$(if $(ARGS),,scripts/as-root $(BIN)/testbed bench detect)
	$(if $(ARGS),,scripts/as-root $(BIN)/testbed bench lab)
	$(if $(ARGS),,scripts/as-root $(BIN)/testbed bench failover)
	$(if $(ARGS),,scripts/as-root $(BIN)/testbed bench sim)

clean:
	rm -rf .venv dist .hypothesis .*_cache

# Python compiles the little that is used when it is used, which is quicker than pip compiling it all.
.venv/base: pyproject.toml hatch_build.py $(wildcard testbed/*/*/*.[ch])
	scripts/make-venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

# By name, pip finds the package that is installed, and does not build it again.
.venv/dev: .venv/base
	$(BIN)/pip install --quiet --no-compile 'flap-testbed[dev,mininet]'
	touch $@

.venv/extras: .venv/base
	$(BIN)/pip install --quiet --no-compile torch==2.13.0 'flap-testbed[gloo,mpi,mininet,docker,dask]'
	$(BIN)/python -c 'import torch.distributed' # compiles only the part that is used
	touch $@

.venv/daemons: | .venv/base
	scripts/unpack $@ frr bird2

.venv/mininet: | .venv/base
	scripts/unpack $@ mininet net-tools

.venv/docker: | .venv/base
	scripts/unpack $@ docker.io +docker-cli containerd runc busybox-static

.venv/prometheus: | .venv/base
	scripts/unpack $@ prometheus +promtool

.venv/kernel: | .venv/base
	scripts/unpack-kernel $@

# Installing pyverbs would bring rdma-core, and enable its services.
.venv/verbs: | .venv/base
	scripts/unpack $@ python3-pyverbs

$(BIN)/actionlint: | .venv/base
	scripts/fetch-actionlint
