"""What a killed run leaves is removed, and what a live one holds is not."""

import os
import signal
import subprocess
import sys

import pytest

import ese
from ese.pool.copies import backup
from ese.storage.files import new_file, sweep_drafts
from ese.storage.scratch import work_folder
from samples import noise

KILLED = """
import os, sys, ese
from concurrent.futures import ThreadPoolExecutor
batch, file, pool = sys.argv[1:]
die = lambda *counts: os.kill(os.getpid(), 9)
list(getattr(ese, batch)(file, pool=ese.KeyPool.open(pool), executor=ThreadPoolExecutor(), progress=die))
"""


def kill_during(batch, file, pool):
    assert (
        subprocess.run([sys.executable, "-c", KILLED, batch, file, pool.path]).returncode == -signal.SIGKILL
    )


def test_a_dead_coordinators_folder_is_not_copied_and_goes_at_the_next_open(pool, tmp_path):
    (tmp_path / "a").write_bytes(noise(3000))
    kill_during("encrypt_files", tmp_path / "a", pool)
    assert list(pool.path.glob("work-*"))
    backup(pool, tmp_path / "copy")
    assert not list((tmp_path / "copy").glob("work*"))
    ese.KeyPool.open(pool.path).close()
    assert not list(pool.path.glob("work-*"))


def test_a_live_coordinators_folder_stays(pool):
    with work_folder(pool.path) as folder:
        ese.KeyPool.open(pool.path).close()
        assert folder.is_dir()


@pytest.mark.parametrize("resume", [True, False])
def test_a_second_try_removes_the_plaintext_of_a_killed_decryption(pool, tmp_path, monkeypatch, resume):
    (container := tmp_path / "a.ese").write_bytes(ese.encrypt(noise(3000), pool=pool))
    kill_during("decrypt_files", container, pool)
    assert [draft.read_bytes() for draft in tmp_path.glob(".ese-*")] == [noise(3000)]
    if not resume:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)  # as on NFS
    list(ese.decrypt_files(container, pool=pool, resume=resume))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "a.ese"]


def test_a_live_draft_and_a_users_file_stay(tmp_path):
    (tmp_path / ".ese-notes.tmp").write_bytes(b"mine")
    with new_file(tmp_path / "a", named=True) as file:
        file.write(b"data")
        file.flush()
        sweep_drafts(tmp_path)
    assert {file.read_bytes() for file in tmp_path.iterdir()} == {b"mine", b"data"}
