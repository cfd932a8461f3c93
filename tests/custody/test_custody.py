"""`ese pool`, as a user runs it."""

import io
import json
import os
import subprocess
import sys

import pytest

import ese
from ese.custody import burn_key, export_key
from ese.errors import DamagedFile, KeyNotFound, UsageError

TEXT = {name: f"{name} is a record\n".encode() * 200 for name in "abc"}


@pytest.fixture
def keys(tmp_path, monkeypatch):
    """A pool, and a.ese, b.ese and c.ese in the working directory."""
    monkeypatch.chdir(tmp_path)
    with ese.KeyPool.create(tmp_path / "sender") as made:
        for name, text in TEXT.items():
            (tmp_path / f"{name}.ese").write_bytes(ese.encrypt(text, pool=made, chunk="1K"))
        yield made


def run(line, stdin=b""):
    command = [sys.executable, "-m", "ese", "pool", *line.split()]
    return subprocess.run(command, input=stdin, capture_output=True, env=os.environ | {"ESE_POOL": "sender"})


def readable(pool):
    names = ""
    for name, text in TEXT.items():
        try:
            assert ese.decrypt((pool.path.parent / f"{name}.ese").read_bytes(), pool=pool) == text
        except KeyNotFound:
            continue
        names += name
    return names


def test_status_agrees_with_the_files(keys):
    spent = sum(length for name in TEXT for _, _, length in ese.inspect(f"{name}.ese").key_ranges)
    assert json.loads(run("status --json").stdout)["spent_bytes"] == spent
    assert b"spent" in run("status").stdout


def test_export_opens_only_the_named_files_elsewhere(keys):
    assert run("init receiver").returncode == 0
    exported = run("export --for a.ese c.ese a.ese -o -").stdout
    assert run("import - --pool receiver", exported).returncode == 0
    assert run("export --for a.ese -o a.key").returncode == 0
    assert b"already holds" in run("import a.key --pool receiver").stderr
    with ese.KeyPool.open("receiver") as receiver:
        assert readable(receiver) == "ac"
        burn_key(["a.ese"], pool=receiver)
        assert readable(receiver) == "c"


def test_burn_lists_and_asks(keys):
    for answer in (b"", b"n\n"):
        refused = run("burn --for a.ese b.ese", answer)
        assert refused.returncode == 1
        assert all(word in refused.stderr for word in (b"a.ese", b"b.ese", b"nothing was burned"))
    assert readable(keys) == "abc"
    assert run("burn --for a.ese b.ese", b"y\n").returncode == 0
    assert readable(keys) == "c"
    again = run("burn --yes --for a.ese")
    assert again.returncode == 4
    assert b"burned" in again.stderr


def test_one_damaged_file_stops_everything(keys, tmp_path):
    (tmp_path / "cut.ese").write_bytes((tmp_path / "b.ese").read_bytes()[:-1])
    with pytest.raises(DamagedFile):
        burn_key(["a.ese", "cut.ese"], pool=keys)
    with pytest.raises(DamagedFile):
        export_key(["a.ese", "cut.ese"], "out.key", pool=keys)
    assert readable(keys) == "abc"
    assert not (tmp_path / "out.key").exists()


@pytest.mark.parametrize("output", ["./a.ese", "sender/ledger.sqlite"])
def test_export_never_replaces_an_input_or_the_pool(keys, output):
    with pytest.raises(UsageError):
        export_key(["a.ese"], output, pool=keys, force=True)
    assert readable(keys) == "abc"


def test_folders_give_their_encrypted_files_whatever_the_name(keys, tmp_path):
    (tmp_path / "study/deep").mkdir(parents=True)
    assert b"no encrypted files" in run("export --for study -o k").stderr
    (tmp_path / "study/notes.txt").write_text("not encrypted")
    os.link("a.ese", "study/A.ESE")
    os.link("c.ese", "study/deep/renamed")
    assert run("export --for study -o k").returncode == 0
    with ese.KeyPool.create("receiver") as receiver:
        receiver.import_key("k")
        assert readable(receiver) == "ac"
    assert run("burn --for study --yes").returncode == 0
    assert readable(keys) == "b"


def test_a_folder_reaches_no_key_through_a_link(keys, tmp_path):
    (tmp_path / "study").mkdir()
    os.link("a.ese", "study/a.ese")
    (tmp_path / "study/same.ese").symlink_to("a.ese")
    (tmp_path / "study/other.ese").symlink_to("../b.ese")
    for line in ("export study -o k", "burn --yes --for study"):
        assert b"other.ese is a link" in run(line).stderr
    assert readable(keys) == "abc" and not (tmp_path / "k").exists()
    burn_key(["study", "study/other.ese"], pool=keys)
    assert readable(keys) == "c"


def logged(options=""):
    return [json.loads(line) for line in run(f"log --json {options}").stdout.splitlines()]


def test_the_log_finds_the_key_of_a_file_that_is_gone(keys, tmp_path):
    name = "gone\x1b.ese"
    report = ese.encrypt_file(io.BytesIO(TEXT["a"]), name, pool=keys, chunk="1K")
    (tmp_path / name).rename("elsewhere")
    leases = logged(f"--output {name}")
    assert len(leases) == report.chunks == 3
    assert sum(lease["key_bytes"] for lease in leases) == report.key_bytes
    assert b"gone\\x1b.ese" in run("log").stdout

    assert b"will remain" in run(f"burn --lease {leases[1]['id']} --yes").stderr
    assert [lease["burned"] for lease in logged(f"--output {name}")] == [False, True, False]
    assert run(f"burn --output {name}", b"n\n").returncode == 1
    assert b"peer" in run(f"burn --output {name}", b"y\n").stderr
    assert b"already" in run(f"burn --output {name}").stderr
    assert keys.status().burned_bytes == report.key_bytes
    assert [lease["output"] for lease in logged(f"--output {name}")] == [None] * 3
    assert not any(name.encode() in file.read_bytes() for file in keys.path.glob("ledger*"))
    with pytest.raises(KeyNotFound, match="burned"):
        ese.verify("elsewhere", pool=keys)
    assert readable(keys) == "abc"
    assert run("burn --lease 1,2-3 --yes").returncode == 0
    assert readable(keys) == "bc"


@pytest.mark.parametrize(
    "what",
    ["", "--lease 1-99999999999999", "--lease 3-1", "--lease 1 2", "--output x", "--lease 1 --for a.ese"],
)
def test_an_unclear_burn_destroys_nothing(keys, what):
    assert run(f"burn --yes {what}").returncode == 2
    assert readable(keys) == "abc"
