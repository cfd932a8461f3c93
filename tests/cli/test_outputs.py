"""Outputs that are descriptors, names that are URLs, and JSON for files that fail."""

import json
import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ese
from ese.custody import leases
from ese.pool import copies
from ese.simulator import Simulator
from samples import noise

DATA = noise(3000)
URL = "https://user:secret@host.invalid/x"
needs_proc = pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="needs /proc")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, pool):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ESE_POOL", str(pool.path))
    Path("a").write_bytes(DATA)
    ese.encrypt_file("a", "a.ese")


def shell(script):
    define = f'ese() {{ {shlex.quote(sys.executable)} -m ese "$@"; }}; '
    return subprocess.run(["bash", "-c", define + script], capture_output=True, input=b"", timeout=120)


def names():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    "output",
    [
        "/dev/stdout",
        "/dev/fd/3 3>&1",
        "link",
        "- 2>&1",
        "/dev/stderr 2>&1 >/dev/null",
        pytest.param("/proc/self/fd/1", marks=needs_proc),
        pytest.param("/proc/$$/fd/1", marks=needs_proc),
    ],
)
def test_a_descriptor_is_written_at_its_offset_and_gets_no_text(output):
    Path("link").symlink_to("/dev/stdout")
    shell(
        f"{{ printf '<'; ese decrypt a.ese -o {output}; "
        f"ese decrypt -f --json a.ese -o {output}; echo; }} >out"
    )
    assert Path("out").read_bytes() == b"<" + DATA * 2 + b"\n"
    assert names() == ["a", "a.ese", "link", "out"]


@needs_proc
def test_another_process_s_descriptor_is_appended_to(run):
    with Path("out").open("wb", buffering=0) as out:
        out.write(b"<")
        assert run("decrypt", "a.ese", "-o", f"/proc/{os.getpid()}/fd/{out.fileno()}").returncode == 0
    assert Path("out").read_bytes() == b"<" + DATA


def test_a_container_in_a_descriptor_is_sound_and_logs_no_path(run, pool):
    made = run("encrypt", "/dev/stdin", "--json", "-o", "/dev/stderr", input=DATA)
    assert ese.decrypt(made.stderr) == DATA and json.loads(made.stdout)["chunks"] == 1
    assert list(leases(pool))[-1].output is None
    assert run("decrypt", "/dev/stdin", input=made.stderr).stdout == DATA


@pytest.mark.parametrize("command", ["encrypt a", "decrypt a.ese"])
@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("- >&-", b"not open"),
        ("/dev/stdout >&-", b"not open"),
        ("/dev/fd/3", b"not open"),
        ("- 1<a", b"not open for writing"),
        ("/dev/fd/3 3<a", b"not open for writing"),
        pytest.param('- >>"$ESE_POOL/ledger.sqlite"', b"inside the pool", marks=needs_proc),
        pytest.param('/dev/fd/3 3>>"$ESE_POOL/ledger.sqlite"', b"inside the pool", marks=needs_proc),
    ],
)
def test_an_unfit_descriptor_costs_no_key(pool, command, output, words):
    refused = shell(f"ese {command} -o {output}")
    assert refused.returncode and words in refused.stderr and refused.stderr.count(b"\n") == 1
    assert pool.status().leases == 1


def test_a_descriptor_is_never_the_source():
    assert b"both the input" in shell("ese encrypt a -o /dev/stdout >>a").stderr
    assert Path("a").read_bytes() == DATA


def test_the_api_writes_through_a_descriptor(pool):
    with Path("out").open("wb", buffering=0) as out:
        out.write(b"<")
        ese.decrypt_file("a.ese", f"/dev/fd/{out.fileno()}")
        with ese.open(closed := f"/dev/fd/{out.fileno()}", "wb") as file:
            file.write(b"more")
    written = Path("out").read_bytes()
    assert written.startswith(b"<" + DATA) and ese.decrypt(written[1 + len(DATA) :]) == b"more"
    with pytest.raises(ese.FileError, match="not open"):
        ese.encrypt_file("a", closed)
    controller, terminal = pty.openpty()
    for name in (f"/dev/fd/{terminal}", os.ttyname(terminal)):
        with pytest.raises(ese.UsageError, match="terminal"):
            ese.encrypt_file("a", name)
    os.close(controller)
    os.close(terminal)
    assert pool.status().leases == 2


@pytest.mark.parametrize(
    "args",
    [
        "encrypt a URL",
        "encrypt a -o URL",
        "encrypt a --output-dir URL",
        "encrypt a --pool URL",
        "inspect URL",
        "estimate a --plot URL.png",
        "calibrate a -o URL",
        "simulate URL",
    ],
)
def test_a_url_is_refused(run, monkeypatch, private_home, args):
    monkeypatch.delenv("ESE_POOL")
    refused = run(*args.replace("URL", URL).split())
    assert (refused.returncode, refused.stderr.count(b"\n")) == (2, 1)
    assert b"URL" in refused.stderr and b"secret" not in refused.stderr
    assert names() == ["a", "a.ese"] and not any(private_home.iterdir())


@pytest.mark.parametrize("url", [URL, Path("s3://bucket/x")])
def test_the_api_refuses_a_url(url):
    for call in (
        lambda: ese.encrypt_file("a", url),
        lambda: ese.decrypt_file(url, "out"),
        lambda: ese.open(url, "wb"),
        lambda: ese.estimate(url),
        lambda: list(ese.verify_files(["a.ese", url])),
        lambda: list(ese.encrypt_files("a", output_dir=url)),
        lambda: Simulator(url),
    ):
        with pytest.raises(ese.UsageError, match="URL"):
            call()
    assert names() == ["a", "a.ese"]


def test_a_folder_named_like_a_scheme_is_reachable():
    done = shell(
        "set -e; ese encrypt a --output-dir ./s3:/x; ese decrypt -r s3: --output-dir ./gs:/;"
        "ese estimate ./gs:/ gs:; ese pool init --pool ./s3:/pool; ese encrypt ./gs:/x/a --pool ./s3:/pool"
    )
    assert done.returncode == 0, done.stderr
    with Path("s3:/x/a.ese").open("rb") as stream:
        assert ese.verify(stream).source_bytes == len(DATA)


@pytest.mark.parametrize(
    ("args", "file", "output", "status"),
    [
        ("encrypt missing", "missing", None, 1),
        ("encrypt missing -o out", "missing", "out", 1),
        ("encrypt a", "a", "a.ese", 1),
        ("encrypt a --resume", "a", "a.ese", 1),
        ("encrypt - -o a", "-", "a", 1),
        ("decrypt a -o out", "a", "out", 3),
        ("decrypt a --range :1 -o out", "a", "out", 3),
        ("verify a.ese a", "a", None, 3),
        ("verify -", "-", None, 3),
        ("inspect a", "a", None, 3),
        ("estimate a missing", "missing", None, 1),
    ],
)
def test_a_failed_file_gets_a_json_line(run, args, file, output, status):
    result = run(*args.split(), "--json")
    line = json.loads(result.stdout.splitlines()[-1])
    assert (line["file"], line.get("output"), line["exit_status"]) == (file, output, status)
    assert result.returncode == status and line["error"] in result.stderr.decode()


@pytest.mark.parametrize("args", ["big", "big -o /dev/fd/2"])
def test_the_file_at_which_a_pool_runs_dry_is_named(run, stocked, args):
    Path("big").write_bytes(noise(100_000))
    with stocked(physical=False) as fed:
        line = json.loads(run("encrypt", *args.split(), "--json", "--pool", fed.path).stdout)
        assert (line["file"], line["exit_status"], line["error"][:5]) == ("big", 5, "big: ")
        with pytest.raises(ese.PoolExhausted, match=r"^big: ") as caught:
            list(ese.encrypt_files("big", pool=fed))
    assert caught.value.needed > caught.value.available > 0


@pytest.mark.parametrize(
    "args", ["estimate N", "encrypt -r N", "encrypt a -o N", "encrypt a --output-dir N", "verify -r N"]
)
def test_a_name_that_is_too_long_is_named(run, args):
    result = run(*args.replace("N", "z" * 300).split())
    assert result.returncode == 1 and b"z" * 300 in result.stderr and b"too long" in result.stderr


@pytest.mark.parametrize("output", ["missing/out", "a", "a.ese", "a.ese --resume --force", "/dev/fd/9"])
def test_a_mistyped_output_makes_no_pool(run, monkeypatch, private_home, output):
    monkeypatch.delenv("ESE_POOL")
    assert run("encrypt", "a", "-o", *output.split()).returncode
    assert not any(private_home.iterdir())


def test_a_url_is_no_place_for_a_pool(run, pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in ("init", "backup", "move", "exchange", "import"):
        result = run("pool", command, "s3://bucket/pool", "--pool", pool.path)
        assert (result.returncode, b"is a URL" in result.stderr) == (2, True)
    for function in (ese.KeyPool.create, ese.KeyPool.open, lambda url: copies.move(pool, url)):
        with pytest.raises(ese.UsageError, match="is a URL"):
            function("s3://bucket/pool")
    assert not list(tmp_path.glob("s3*"))
