"""Spread work must decrypt alone, spend the same key, and show the executor nothing."""

import gzip
import io
import multiprocessing
import os
import pickle
import signal
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import pairwise

import pytest
import xxhash

import ese
from dicom_samples import dicom, picture
from ese.cluster import cache, tasks
from ese.cluster.storage import Workspace
from ese.cluster.workers import Workers
from ese.pool import keys_of
from ese.pool.history import read_leases
from ese.system.threads import ThreadGroup, _Stopped
from pools import fed_pool
from samples import bases, fastq, noise, tar
from ways import InPlace, only

CHUNK = 32 << 10


class Lazy(Future):
    """Never done until it is waited for, so that the coordinator leases ahead as far as it may."""

    def __init__(self, value):
        super().__init__()
        self.set_result(value)

    def done(self):
        return False


class Late(InPlace):
    def submit(self, function, *args):
        return Lazy(super().submit(function, *args).result())


def numbers(count):
    return b" ".join(b"%d" % byte for byte in noise(count))


SAMPLES = {
    "empty": lambda: b"",
    "whole chunks": lambda: noise(2 * CHUNK),
    "text": lambda: numbers(40_000),
    "text twice": lambda: 2 * numbers(20_000),
    "fastq": lambda: fastq(500),
    "gzip": lambda: gzip.compress(fastq(1500), mtime=0),
    "fasta": lambda: b">one\n" + bases(3 * CHUNK),
    "tar": lambda: tar(numbers(12_000), gzip.compress(b"x", mtime=0), numbers(30_000)[::-1]),
    "tar of reads": lambda: tar(fastq(500)),
    "dicom": lambda: dicom([picture(64, 128, seed=seed) for seed in range(6)]),
}


def spread(path, data, pool, executor, **options):
    path.write_bytes(data)
    report = only(ese.encrypt_files([path], pool=pool, executor=executor, chunk=CHUNK, **options))
    container = path.with_name(path.name + ".ese")
    assert ese.decrypt(container.read_bytes(), pool=pool, public=options.get("public")) == data
    assert not list(pool.path.glob("work-*"))
    return report, container


def assert_disjoint(containers):
    ranges = sorted(span for file in containers for span in ese.inspect(file).key_ranges)
    assert all(a.block != b.block or a.end <= b.offset for a, b in pairwise(ranges))


@pytest.fixture
def fragmented(tmp_path_factory):
    """Its small blocks make a frame's length depend on its lease."""
    with fed_pool(tmp_path_factory.mktemp("keys") / "pool", *[1 << 13] * 40) as pool:
        yield pool


@pytest.mark.parametrize("options", [{}, {"credit_general": True, "scheme": "public-string"}], ids=len)
@pytest.mark.parametrize("name", SAMPLES)
def test_packing_again_spends_what_one_process_would(name, options, pool, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "keep", lambda name, content: None)
    data = SAMPLES[name]()
    report, container = spread(tmp_path / "a", data, pool, InPlace(), **options)
    with ese.KeyPool.create(tmp_path / "other") as other:
        assert report == ese.encrypt_file(
            io.BytesIO(data), io.BytesIO(), pool=other, chunk=CHUNK, threads=1, **options
        )
    only(ese.decrypt_files([container], pool=pool, output_dir=tmp_path / "out", executor=InPlace(runs=2)))
    assert (tmp_path / "out" / "a").read_bytes() == data


def test_a_public_file(pool, tmp_path):
    (public := tmp_path / "x").write_bytes(noise(2 * CHUNK))
    _, container = spread(tmp_path / "a", fastq(400), pool, InPlace(), public=public)
    assert only(ese.verify_files([container], pool=pool, public=public, executor=InPlace())).chunks == 3


def test_a_rerun_uses_no_lease_twice(pool, tmp_path, monkeypatch):
    built, build = [], tasks.build_frame
    monkeypatch.setattr(tasks, "build_frame", lambda *args: built.append(args[1].tag_key) or build(*args))
    report, _ = spread(tmp_path / "a", fastq(500), pool, InPlace(runs=3))
    assert len(built) == len(set(built)) == report.chunks == pool.status().leases


@pytest.mark.parametrize("lost", [0, 1])
@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize("scheme", ["public-string", "small-bias"])
def test_a_lost_attempt_gets_a_new_lease(scheme, written, lost, fragmented, tmp_path, monkeypatch):
    deliver, nonces = Workspace.deliver, []

    def die_once(workspace, nonce, parts):
        nonces.append(nonce)
        if len(nonces) - 1 != lost:
            return deliver(workspace, nonce, parts)
        if written:
            workspace.frame(nonce).write_bytes(parts[0])
        return False

    monkeypatch.setattr(Workspace, "deliver", die_once)
    report, container = spread(tmp_path / "a", fastq(700), fragmented, Late(), scheme=scheme, entropy=0.9)
    assert len(set(nonces)) == len(nonces) == fragmented.status().leases > report.chunks
    assert nonces[lost] not in container.read_bytes()
    named = ese.inspect(container).key_ranges
    assert not set(named) & set(list(read_leases(fragmented.path))[lost].ranges)
    assert keys_of(fragmented).are_whole_leases(named)
    if scheme == "public-string":
        assert not report.one_time_pad_chunks
    elif written:
        assert report.one_time_pad_chunks and "worker was lost" in report.notes[0]


def test_a_zombie_delivers_nothing(tmp_path):
    with Workspace.inside(tmp_path) as workspace:
        assert workspace.claim(b"n") and not workspace.claim(b"n")
        assert workspace.cancel(b"n")
        assert not workspace.deliver(b"n", [b"frame"])
        assert workspace.frame(b"n").read_bytes() == b""
    with pytest.raises(ese.FileError):
        workspace.claim(b"n")


def test_the_executor_sees_no_key_data_or_hash(pool, tmp_path, monkeypatch):
    prints, lease = set(), keys_of(pool).lease
    monkeypatch.setattr(
        keys_of(pool), "lease", lambda **kw: prints.update(kw["check"].fingerprints) or lease(**kw)
    )
    data, executor = fastq(500), InPlace()
    _, container = spread(tmp_path / "a", data, pool, executor)
    only(ese.decrypt_files([container], pool=pool, force=True, executor=executor))
    traffic = b"".join(executor.traffic)
    seen = {traffic[at : at + 7] for at in range(len(traffic))}
    secrets = [data, *(file.read_bytes() for file in pool.path.glob("keys/*"))]
    secrets += [xxhash.xxh3_128_digest(data[at : at + CHUNK]) for at in range(0, len(data), CHUNK)]
    secrets += [number.to_bytes(8, "little") for number in prints]
    assert len(prints) > 100
    assert not any(secret[at : at + 7] in seen for secret in secrets for at in range(len(secret) - 6))
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(pool)


def test_a_workers_exception_carries_no_data(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "build_frame", lambda *args: int(bytes(args[2].packed)))
    with pytest.raises(ese.Error, match="a worker failed with ValueError"):
        spread(tmp_path / "a", b"patient", pool, executor := InPlace())
    assert b"patient" not in b"".join(executor.traffic)
    assert [file.name for file in tmp_path.iterdir()] == ["a"]


def test_a_bad_scheduler_address_is_one_line(pool, tmp_path, run):
    (tmp_path / "a").touch()
    done = run("encrypt", "a", "--pool", pool.path, "--scheduler", "bogus://127.0.0.1:1")
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


def archive(folder):
    folder.mkdir()
    files = {f"{seed}.fastq": fastq(2000 if seed == 0 else 200, seed) for seed in range(6)}
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return files


def test_a_pool_of_processes(pool, tmp_path):
    files = archive(tmp_path / "in")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        shared = {"pool": pool, "recursive": True, "executor": executor}
        results = [*ese.encrypt_files(tmp_path / "in", output_dir=tmp_path / "ese", chunk=CHUNK, **shared)]
        results += ese.decrypt_files(tmp_path / "ese", output_dir=tmp_path / "out", **shared)
    assert [result.error for result in results] == [None] * 2 * len(files)
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == files


def test_dask_with_a_worker_killed_while_it_holds_a_lease(fragmented, tmp_path, run):
    distributed = pytest.importorskip("distributed")
    files, marker = archive(tmp_path / "in"), tmp_path / "killed"

    def arm():
        build = tasks.build_frame

        def die_once(header, head, *rest):
            if head.links.number == 3 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return build(header, head, *rest)

        tasks.build_frame = die_once

    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        with distributed.Client(cluster) as client:
            client.run(arm)
        shared = ["--scheduler", cluster.scheduler_address, "--pool", fragmented.path, "-r"]
        done = run("encrypt", *shared, "in", "--output-dir", "ese", "--chunk", str(CHUNK))
        assert done.returncode == 0, done.stderr
        assert run("decrypt", *shared, "ese", "--output-dir", "out").returncode == 0
    containers = list((tmp_path / "ese").iterdir())
    assert marker.exists()
    assert fragmented.status().leases > sum(ese.inspect(file).chunks for file in containers)
    assert_disjoint(containers)
    assert {file.stem: ese.decrypt(file.read_bytes(), pool=fragmented) for file in containers} == files
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == files


def test_a_stop_is_noticed_when_no_task_keeps_the_coordinator_waiting():
    group, workers = ThreadGroup(), Workers(InPlace())
    group.stop()
    with ThreadPoolExecutor(1, initializer=group.join) as thread:
        assert isinstance(thread.submit(workers.result, workers.submit(int)).exception(), _Stopped)
