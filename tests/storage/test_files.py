import errno
import os
import stat
import subprocess
import sys

import pytest

from ese.errors import FileError
from ese.storage.files import file_errors, new_file
from ese.text import shown


@pytest.fixture(params=["native", "no O_TMPFILE", "no hard links"])
def folder(request, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    if request.param != "native":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["out", "n" * 255], ids=["short", "longest"])
def test_appears_only_when_complete(folder, name):
    with new_file(folder / name) as file:
        file.write(b"new")
        assert not (folder / name).exists()
    assert contents(folder) == {name: b"new"}
    assert stat.S_IMODE((folder / name).stat().st_mode) == 0o600


def test_existing_file_is_replaced_only_by_force_and_success(folder):
    (folder / "out").write_bytes(b"old")
    with pytest.raises(FileError, match="--force"):
        new_file(folder / "out").__enter__()
    with pytest.raises(KeyboardInterrupt), new_file(folder / "out", force=True) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert contents(folder) == {"out": b"old"}
    with new_file(folder / "out", force=True) as file:
        file.write(b"new")
        file.close()
    assert contents(folder) == {"out": b"new"}


def test_loser_of_a_race_does_not_overwrite(folder):
    with pytest.raises(FileError, match="already exists"), new_file(folder / "out") as file:
        file.write(b"loser")
        (folder / "out").write_bytes(b"winner")
    assert contents(folder) == {"out": b"winner"}


@pytest.mark.parametrize("name", ["missing/out", "n" * 256, ".", "new/"], ids=range(4))
def test_impossible_target_is_refused_before_any_work(folder, name):
    with pytest.raises(FileError, match="cannot write"):
        new_file(f"{folder}/{name}", force=True).__enter__()
    assert contents(folder) == {}


def test_link_is_written_through(folder):
    (folder / "link").symlink_to("real")
    with new_file(folder / "link", force=True) as file:
        file.write(b"new")
    assert (folder / "link").is_symlink()
    assert (folder / "real").read_bytes() == b"new"


@pytest.mark.parametrize("force", [False, True])
def test_fifo_is_written_in_place(tmp_path, force):
    os.mkfifo(tmp_path / "fifo")
    reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    with new_file(tmp_path / "fifo", force=force) as file:
        file.write(b"new")
    assert os.read(reader, 9) == b"new"
    assert (tmp_path / "fifo").is_fifo()
    os.close(reader)


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs unnamed files")
def test_kill_leaves_nothing(tmp_path):
    (tmp_path / "folder").mkdir()
    script = """
import os, sys
from ese.storage.files import new_file
with new_file(sys.argv[1]) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "folder/out"]).returncode == -9
    assert contents(tmp_path / "folder") == {}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("leave", ["cleanly", "by an error", "after closing"])
def test_a_forked_child_leaves_the_draft_alone(folder, leave):
    parent = os.getpid()
    try:
        with new_file(folder / "out") as file:
            file.write(b"one ")
            if not (child := os.fork()):
                if leave == "by an error":
                    raise KeyboardInterrupt
                if leave == "after closing":
                    file.close()
            else:
                os.waitpid(child, 0)
                assert not (folder / "out").exists()
                file.write(b"two")
    finally:
        if os.getpid() != parent:
            os._exit(0)
    assert contents(folder) == {"out": b"one two"}


def test_shown_escapes_what_a_terminal_would_obey():
    assert shown("é a\n\x1b[2J\u202e" + os.fsdecode(b"\xff")) == r"é a\n\x1b[2J\u202e\xff"


def test_file_errors_name_cause_and_fix(tmp_path):
    with pytest.raises(FileError) as caught, file_errors("x", "read"):
        (tmp_path / "x").read_bytes()
    assert str(caught.value) == "cannot read x: no such file or directory; check the path"
