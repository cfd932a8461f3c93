"""What --resume skips, refuses and advises."""

import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import ese
from ese import Skip
from ese.custody import burn_leases
from samples import noise


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch, pool):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ESE_POOL", str(pool.path))
    Path("src").mkdir()
    for seed, name in enumerate("ab"):
        Path("src", name).write_bytes(noise(5000, seed))


def archive(**options):
    results = ese.encrypt_files("src", recursive=True, output_dir="vault", chunk="2K", **options)
    return [result.skipped or result.error or "done" for result in results]


def vault():
    return {path.name: path.read_bytes() for path in Path("vault").iterdir()}


def follow(message):
    (arguments,) = re.findall(r"`([^`]* --resume --force)`", str(message))
    subprocess.run(["bash", "-c", f"{shlex.quote(sys.executable)} -m ese encrypt {arguments}"], check=True)


def as_of_format_1(pool):
    with closing(sqlite3.connect(pool.path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE finished SET stamp = substr(stamp, 1, 64)")
        ledger.execute("UPDATE leases SET file_id = NULL")


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("loss", ["burned", "deleted", "cut"])
def test_an_output_without_its_key_is_not_finished(pool, loss, moved):
    archive(threads=1)
    if loss == "burned":
        burn_leases([6], pool=pool)  # the last chunk of b
    for segment in pool.path.glob("keys/*.key"):
        if loss == "deleted":
            segment.unlink()
        elif loss == "cut":
            os.truncate(segment, segment.stat().st_size - 1)
    if moved:
        shutil.rmtree("vault")
    assert "cannot be decrypted" in str(archive(resume=True)[1])
    assert pool.status().leases == 6


def test_a_decrypted_file_stays_finished_when_its_key_is_burned(pool):
    archive()
    list(ese.decrypt_files("vault/a.ese"))
    ese.burn_key("vault/a.ese", pool=pool)
    assert [result.skipped for result in ese.decrypt_files("vault/a.ese", resume=True)] == [Skip.FINISHED]


@pytest.mark.parametrize(
    "args",
    [
        "-r src --output-dir vault",
        "-r src --output-dir vault --resume",
        "-r src --output-dir vault --resume --force",
        "src/a -o vault/a.ese",
        "src/a -o vault/a.ese --resume --force",
        "- -o vault/a.ese",
    ],
)
@pytest.mark.parametrize("damaged", [False, True])
def test_another_pools_container_is_kept(run, monkeypatch, args, damaged):
    archive()
    for path in Path("vault").iterdir() if damaged else ():
        os.truncate(path, 20)
    before = vault()
    monkeypatch.delenv("ESE_POOL")
    refused = run("encrypt", *args.split())
    assert refused.returncode == 1 and b"ESE_POOL" in refused.stderr and b"--force" not in refused.stderr
    assert vault() == before


def test_the_api_does_not_advise_replacing_another_pools_container():
    archive()
    with ese.KeyPool.create("other") as other:
        with pytest.raises(ese.FileError, match="another pool"):
            ese.encrypt_file("src/a", "vault/a.ese", pool=other)
        with pytest.raises(ese.FileError, match="another pool"):
            ese.open("vault/a.ese", "wb", pool=other)


def test_a_damaged_header_on_record_is_replaced():
    archive()
    os.truncate("vault/a.ese", 20)
    assert archive(resume=True, force=True) == ["done", Skip.FINISHED]


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("name", ["c d", "it's\n\\$HOME", os.fsdecode(b"\xff")])
def test_advice_replaces_one_file(name, resume):
    Path("src", name).write_bytes(b"old")
    archive()
    Path("vault/a.ese").unlink()
    Path("src", name).write_bytes(b"newer")
    kept = vault()["b.ese"]
    follow(
        archive(resume=True)[2]
        if resume
        else next(ese.encrypt_files(f"src/{name}", output_dir="vault")).error
    )
    assert archive(resume=True) == [Skip.MOVED, Skip.FINISHED, Skip.FINISHED]
    assert vault()["b.ese"] == kept


def test_advice_is_never_to_replace_an_input():
    Path("src/a.ese").write_bytes(b"no container")
    first, *_ = ese.encrypt_files("src", recursive=True, resume=True)
    assert "both an input" in str(first.error)


def test_moved_outputs_cost_nothing(run, pool):
    archive()
    Path("vault").rename("shipped")
    again = run("encrypt", "-rq", "src", "--output-dir", "vault", "--resume")
    assert (again.returncode, again.stderr.count(b"\n"), pool.status().leases) == (0, 1, 6)
    assert b"1 other output" in again.stderr and not Path("vault").exists()
    follow(again.stderr.decode())
    assert archive(resume=True) == [Skip.FINISHED, Skip.MOVED]
    Path("src/b").write_bytes(b"changed")
    assert archive(resume=True) == [Skip.FINISHED, "done"]


def test_a_fed_pool_knows_its_moved_outputs(stocked):
    with stocked(physical=False) as fed:
        archive(pool=fed)
        Path("vault/a.ese").unlink()
        assert archive(pool=fed, resume=True) == [Skip.MOVED, Skip.FINISHED]


def test_old_records_count_and_are_brought_up_to_date(pool):
    archive()
    as_of_format_1(pool)
    Path("vault/a.ese").rename("a.ese")
    error, finished = archive(resume=True)
    assert "0.1" in str(error) and finished == Skip.FINISHED
    Path("a.ese").rename("vault/a.ese")
    assert archive(resume=True) == [Skip.FINISHED] * 2
    Path("vault").rename("shipped")
    assert archive(resume=True) == [Skip.MOVED] * 2
    ese.burn_key("shipped/a.ese", pool=pool)
    assert "burned" in str(archive(resume=True)[0])
    assert pool.status().leases == 6


def test_resume_with_a_named_output(run, pool):
    for command in ("encrypt src/a -o sealed", "decrypt sealed -o back"):
        assert run(*command.split()).returncode == 0
        again = run(*command.split(), "--resume")
        assert again.returncode == 0 and b"finished earlier" in again.stderr
    assert Path("back").read_bytes() == Path("src/a").read_bytes()
    assert pool.status().leases == 1


@pytest.mark.parametrize(
    "args", ["encrypt - -o x", "encrypt src/a -o /dev/stdout", "decrypt x --range :1 -o y"]
)
def test_streams_and_ranges_cannot_resume(run, args):
    assert run(*args.split(), "--resume").returncode == 2
