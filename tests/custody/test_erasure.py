"""A burn reaches what was named, never another file, and does not hide what it leaves."""

import hashlib
import io
import json
import os
import pty
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import ese
from ese import custody
from ese.pool import keys_of
from ese.pool.store.ledger import Purpose, Records, SourceDigests, digest
from places import FIXTURES


@pytest.fixture(autouse=True)
def at_work(tmp_path, monkeypatch, pool, private_home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ESE_POOL", str(pool.path))


@pytest.fixture
def command(run):
    def command(line, answers=""):
        done = run("pool", *line.split(), input=answers.encode())
        return done.returncode, (done.stdout + done.stderr).decode()

    return command


def write(output, source=None, **options):
    """Encrypt a source, by default a new one. Returns the container."""
    source = Path(source or os.urandom(8).hex())
    if not source.exists():
        source.write_bytes(os.urandom(3000))
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    ese.encrypt_file(source, output, force=True, chunk="1K", **options)
    return Path(output).read_bytes()


def id_of(container):
    return ese.inspect(io.BytesIO(container)).file_id


def readable(*containers):
    def opens(container):
        try:
            return ese.decrypt(container) is not None
        except ese.KeyNotFound:
            return False

    return list(map(opens, containers))


def point(link, target):
    Path(target).mkdir(exist_ok=True)
    Path(link).unlink(missing_ok=True)
    Path(link).symlink_to(target)


def write_as_format_1(pool, output):
    container = write(output)
    with closing(sqlite3.connect(pool.path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute(
            "UPDATE leases SET output = ?, file_id = NULL, source = NULL WHERE file_id = ?",
            (bytes(Path(output).absolute()), bytes.fromhex(id_of(container))),
        )
    return container


def found(pool, **filters):
    return {lease.file_id for lease in custody.leases(pool, **filters)}


def in_ledger(pool, text):
    return any(text.encode() in file.read_bytes() for file in pool.path.glob("ledger*"))


def test_a_link_that_is_pointed_elsewhere_burns_no_other_file(pool, command):
    point("current", "dec")
    december = write("current/report.ese")
    point("current", "jan")
    january = write("current/report.ese")
    assert command("burn --output jan/report.ese --yes")[0] == 0
    assert readable(december, january) == [True, False]
    assert found(pool, output="dec/report.ese") == {id_of(december)}
    assert found(pool, output="current/report.ese") == {id_of(january)}


def test_the_logged_path_works_though_it_has_become_a_link(pool, command):
    old = write("vault/a.ese")
    Path("vault").rename("moved")
    point("vault", "new")
    assert found(pool, output="vault/a.ese") == {id_of(old)}
    new = write("vault/a.ese")
    for path in ("vault/a.ese", "vault"):
        status, said = command(f"burn --output {path} --yes")
        assert status == 2 and "ambiguous" in said and id_of(old) in said and id_of(new) in said
    assert readable(old, new) == [True, True]
    assert command(f"burn --file-id {id_of(old)} --yes")[0] == 0
    assert found(pool, output="new/a.ese") == {id_of(new)}
    assert readable(old, new) == [False, True]


def test_a_device_is_logged_without_a_name(pool):
    ese.encrypt_file(io.BytesIO(b"data"), os.devnull)
    assert [lease.output for lease in custody.leases(pool)] == [None]


def test_old_leases_are_not_burned_unasked_through_a_link(pool, command):
    point("current", "dec")
    december = write_as_format_1(pool, "current/report.ese")
    point("current", "jan")
    assert "Not shown: leases 1-3" in command("log --output jan")[1]
    status, said = command("burn --output jan --yes")
    assert status == 1 and "nothing was burned" in said
    january = write("current/report.ese")
    status, said = command("burn --output jan/report.ese --yes")
    assert status == 1 and "--lease 1-3" in said
    assert readable(december, january) == [True, False]
    assert command("burn --output current/report.ese --yes")[0] == 0
    assert readable(december) == [False]


def test_old_leases_with_dots_are_found_where_they_lay(pool):
    Path("vault").mkdir()
    container = write_as_format_1(pool, "vault/../a.ese")
    assert not found(pool, output="vault")
    custody.burn_written(pool=pool, output="a.ese")
    assert readable(container) == [False]
    assert found(pool, output="a.ese") == found(pool, output="vault/../a.ese") == {None}


def test_a_name_that_format_1_erased_is_still_found(pool):
    write_as_format_1(pool, "a.ese")
    ese.burn_key("a.ese")
    erased = b"\0" + hashlib.sha256(bytes(Path("a.ese").resolve())).digest()[:16]
    with closing(sqlite3.connect(pool.path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE leases SET output = ?", (erased,))
    assert len(list(custody.leases(pool, output="a.ese"))) == 3


@pytest.fixture
def attempts():
    """A replaced output, a stream of the renamed source, the file itself, and someone else's."""
    replaced = write("a.ese", "smith")
    Path("smith").write_bytes(b"corrected")
    final = write("a.ese", "smith")
    Path("smith").rename("renamed")
    ese.encrypt_file("renamed", stream := io.BytesIO())
    return replaced, stream.getvalue(), final, write("b.ese")


@pytest.mark.parametrize("named", ["--for a.ese", "--file-id {}"])
def test_yes_burns_only_what_was_named_and_gives_the_command_for_the_rest(pool, command, attempts, named):
    assert not in_ledger(pool, "smith")
    status, said = command(f"burn {named.format(id_of(attempts[2]))} --yes")
    assert status == 1 and "Burned" not in said and "copies" not in said
    assert readable(*attempts) == [True, True, False, True]
    assert command(said.split("ese pool ")[-1])[0] == 0
    assert readable(*attempts) == [False, False, False, True]


@pytest.mark.parametrize(
    ("options", "answers", "status", "kept"),
    [
        ("", "y\ny\n", 0, False),
        ("", "y\nn\n", 1, True),
        ("", "y\n", 1, True),
        ("--others burn", "y\n", 0, False),
        ("--yes --others keep", "", 0, True),
    ],
)
def test_the_offer_to_burn_other_attempts(command, attempts, options, answers, status, kept):
    ended, said = command(f"burn --for a.ese {options}", answers)
    assert ended == status and id_of(attempts[0]) in said and id_of(attempts[1]) in said
    assert readable(*attempts) == [kept, kept, False, True]


def test_the_printed_command_is_text_that_a_shell_reads(run, tmp_path):
    with ese.KeyPool.create(tmp_path / "it's\x1b[2J") as odd:
        write("a.ese", "source", pool=odd)
        write("b\x1b.ese", "source", pool=odd)
        said = run("pool", "burn", "--pool", odd.path, "--for", "a.ese", "--yes").stderr
        assert b"\x1b" not in said
        line = 'ese() { "$0" -m ese "$@"; }; ' + said.decode().split("with: ")[-1]
        subprocess.run(["bash", "-c", line, sys.executable], check=True)
        assert not odd.status().held_bytes


def test_the_api_raises_after_burning_what_was_named(attempts):
    with pytest.raises(ese.UsageError):
        ese.burn_key("a.ese", others=True)
    with pytest.raises(ese.Error, match=id_of(attempts[0])) as raised:
        ese.burn_key("a.ese")
    assert [attempt.file_id for attempt in raised.value.attempts] == list(map(id_of, attempts[:2]))
    assert readable(*attempts) == [True, True, False, True]


def test_a_failed_run_is_another_attempt(pool):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError

    write("a.ese", "source")
    with pytest.raises(ese.FileError):
        ese.encrypt_file("source", Full())
    assert ese.burn_key("a.ese", others="burn") == pool.status().spent_bytes


def test_a_cluster_records_the_source(pool):
    write("a.ese", "source")
    with ThreadPoolExecutor(1) as workers:
        list(ese.encrypt_files("source", executor=workers))
    assert ese.burn_key("a.ese", others="burn") == pool.status().spent_bytes


def test_a_frame_that_was_lost_is_burned_with_its_file(pool):
    keys_of(pool).lease(slots=1, file_id=bytes.fromhex(id_of(write("a.ese"))))
    assert ese.burn_key("a.ese") == pool.status().spent_bytes


def test_a_shared_output_relates_files_unless_their_sources_differ(pool):
    other = write("a.ese")
    piped = ese.encrypt_file(io.BytesIO(b"data"), "a.ese", force=True)
    write("a.ese")
    with pytest.raises(custody.OthersRemain) as raised:
        ese.burn_key("a.ese")
    assert [attempt.file_id for attempt in raised.value.attempts] == [piped.file_id]
    assert readable(other) == [True]


def test_a_folder_covers_all_that_was_beneath_it_also_after_a_burn(pool, command):
    files = write("vault/a.ese", "source"), write("vault/deep/b.ese"), write("vault2/a.ese")
    elsewhere = write("copy.ese", "source")
    shutil.rmtree("vault")
    for _ in range(2):
        assert command("burn --output vault/ --yes")[0] == 1
        assert found(pool, output="vault") == set(map(id_of, files[:2]))
    assert not in_ledger(pool, "vault/")
    assert command("burn --output vault --yes --others burn")[0] == 0
    assert readable(*files, elsewhere) == [False, False, True, False]


def test_file_ids_find_streams(command):
    streams = [ese.encrypt(b"data") for _ in range(3)]
    ids = f"--file-id {id_of(streams[0]).upper()} --file-id {id_of(streams[2])}"
    assert id_of(streams[1]) in command("log")[1]
    assert [json.loads(line)["id"] for line in command(f"log --json {ids}")[1].splitlines()] == [1, 3]
    assert command(f"burn --yes {ids}")[0] == 0
    assert readable(*streams) == [False, True, False]


@pytest.mark.parametrize(
    "what",
    [
        "--output=",
        "--file-id=",
        "--file-id 12",
        "--file-id {} --file-id " + "0" * 32,
        "--lease 1 --others burn",
    ],
)
def test_a_bad_name_burns_nothing(command, what):
    container = write("a.ese")
    status, said = command(f"burn --yes {what.format(id_of(container))}")
    assert (status, said.count("\n"), readable(container)) == (2, 1, [True])


def test_other_attempts_are_found_in_linear_time(pool, tmp_path):
    with keys_of(pool).store.writing() as records:
        for number in range(20_000):
            name, source = number.to_bytes(16), SourceDigests(*[digest(str(number % 10_000))] * 2)
            output = tmp_path / ("vault" if number < 2000 else "rest") / str(number)
            records.add_lease(
                [ese.keyranges.KeyRange(name, 64, 32)], Purpose(str(output), None, name, source)
            )
    with closing(sqlite3.connect(pool.path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("INSERT INTO pieces SELECT block, start, length, 1, 0 FROM spent")

    def stop(attempts):
        raise InterruptedError(len(attempts))

    start = time.process_time()
    with pytest.raises(InterruptedError, match=r"^2000$"):
        custody.burn_written(pool=pool, output="vault", others=stop)
    assert time.process_time() - start < 15


@pytest.mark.parametrize("old", [False, True])
def test_exports_are_logged_then_named_and_erased_by_a_burn(pool, command, old):
    container = write_as_format_1(pool, "smith.ese") if old else write("smith.ese")
    write("b.ese")
    assert command("export --for smith.ese -o courier.key")[0] == 0
    assert command("log")[1].count("courier.key") == 1
    lines = [json.loads(line) for line in command("log --json")[1].splitlines()]
    assert [len(line["exports"]) for line in lines] == [1, 1, 1, 0, 0, 0]
    assert lines[2]["exports"][0]["file_id"] == id_of(container)
    assert "courier.key" in command("burn --lease 1 --yes")[1]
    assert "courier.key" in command("burn --output smith.ese --yes")[1]
    assert "(erased)" in command("log --exports --output smith.ese")[1]
    assert not in_ledger(pool, "courier") and not in_ledger(pool, "smith")


def test_a_receiver_logs_its_exports_and_burns_by_old_log_lines(pool, command):
    file_id = id_of(write("a.ese"))
    ese.export_key("a.ese", "a.key")
    with ese.KeyPool.create("theirs") as theirs:
        theirs.import_key("a.key")
        ese.export_key("a.ese", "onward.key", pool=theirs)
    listed = json.loads(command(f"log --exports --json --file-id {file_id} --pool theirs")[1])
    assert listed["destination"] == os.path.realpath("onward.key")
    with Path("log").open("w") as log:
        for line in map(json.loads, command("log --json")[1].splitlines()):
            del line["file_id"], line["exports"]
            print(json.dumps(line), file=log)
    status, said = command("burn --log log --yes --pool theirs")
    assert status == 0 and "onward.key" in said


def test_no_key_leaves_before_its_export_is_logged(monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError

    write("a.ese")
    monkeypatch.setattr(Records, "add_exports", fail)
    with pytest.raises(ese.PoolError):
        ese.export_key("a.ese", stream := io.BytesIO())
    assert not stream.getvalue()


def test_a_read_only_pool_of_format_1_exports_and_warns(monkeypatch):
    shutil.copytree(FIXTURES / "local", "old")
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda at, **more: connect(at.replace("=rw", "=ro"), **more))
    with ese.KeyPool.open("old") as old:
        with pytest.warns(custody.ExportNotLogged, match="read-only"):
            assert ese.export_key(FIXTURES / "empty.ese", "a.key", pool=old)
        assert found(old) == {None} and not list(custody.exports(old))
        assert ese.burn_key(FIXTURES / "empty.ese", pool=old, confirm=lambda claims: False) == 0


def test_key_is_not_written_to_a_terminal(pool, run):
    write("a.ese")
    ours, terminal = pty.openpty()
    try:
        for name in ("-", "/dev/stdout", os.ttyname(terminal)):
            done = run("pool", "export", "--for", "a.ese", "-o", name, stdout=terminal)
            assert done.returncode == 2 and b"terminal" in done.stderr
    finally:
        os.close(ours)
        os.close(terminal)
    assert not list(custody.exports(pool))
