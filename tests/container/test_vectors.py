import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidSignature, InvalidTag
from imagecodecs import JpeglsError
from zstandard import ZstdError

import plain_container as plain
from places import SUPPORT


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    path = os.pathsep.join([str(SUPPORT), *sys.path])
    command = [sys.executable, "-m", "vectors", folder]
    run = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, timeout=120)
    return folder, json.loads((folder / "index.json").read_bytes()), run


@pytest.mark.caps_address_space
def test_each_fault_gets_its_error_under_the_caps(vectors):
    _, index, run = vectors
    assert run.returncode == 0, (run.stdout + run.stderr).decode()
    assert sum(map(bool, index.values())) >= 150


def test_the_page_alone_refuses_the_same_files(vectors):
    folder, index, _ = vectors
    keys = plain.key_file((folder / "pool/held.key").read_bytes())
    public = (folder / "pool/public.bin").read_bytes()
    readers = {".ese": lambda data: plain.decrypt(data, keys, public), ".key": plain.key_file}
    expected = {name for name in index if index[name] and Path(name).suffix in readers}
    refused = {"key_files-contradicts-the-pool.key"}  # sound by itself
    for path in (folder / name for name in index if Path(name).suffix in readers):
        try:
            readers[path.suffix](path.read_bytes())
        except (AssertionError, InvalidSignature, InvalidTag, JpeglsError, ZstdError):
            refused.add(path.name)
    assert refused == expected
