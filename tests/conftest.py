import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

import ese
from ese.simulator import Simulator
from pools import fed_pool, fill
from samples import noise
from ways import InPlace, Way


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees or touches the user's own pool."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    for kind in ("DATA", "STATE", "CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    monkeypatch.delenv("ESE_POOL", raising=False)
    return home


@pytest.fixture
def pool(tmp_path_factory):
    with ese.KeyPool.create(tmp_path_factory.mktemp("keys") / "pool") as pool:
        yield pool


@pytest.fixture
def fed(tmp_path):
    """A fed pool at `tmp_path / "fed"`, with 20,000 bytes of raw key to send."""
    fill(tmp_path / "fed", noise(20_000, 0))
    with ese.KeyPool.open(tmp_path / "fed") as pool:
        yield pool


@pytest.fixture
def stocked(tmp_path_factory):
    """Makes a fed pool with key to send: `stocked(physical=True)`."""
    return lambda physical: fed_pool(tmp_path_factory.mktemp("keys") / "pool", 1 << 16, physical=physical)


@pytest.fixture(params=["one machine", "cluster"])
def way(request, tmp_path_factory):
    return Way(tmp_path_factory.mktemp("way"), InPlace() if request.param == "cluster" else None)


@pytest.fixture
def run(tmp_path):
    """Runs the command in `tmp_path`: `run("encrypt", path, input=b"...")`. Its output is bytes."""

    def run(*args, input=b"", **keywords):
        command = [sys.executable, "-m", "ese", *map(os.fspath, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.run(command, input=input, cwd=tmp_path, timeout=120, **(pipes | keywords))

    return run


@pytest.fixture
def simulate(tmp_path_factory):
    """Starts a pair of key managers: `simulate(quirks=["shuffle"], rate=1e6)`."""
    with ExitStack() as running:
        yield lambda **options: running.enter_context(Simulator(tmp_path_factory.mktemp("kme"), **options))


@pytest.fixture
def simulator(simulate):
    """A well-behaved pair of key managers. Its sites are `.a` and `.b`."""
    return simulate()
