import csv
import gzip
import io
import json
import shlex
import statistics
import sys

import pytest

import ese
from ese.estimators.profiles import fit
from samples import bases, fastq, noise

FILES = {"=a": fastq(300), "b": bases(20_000), "c": noise(3000), "d": b"", "e": gzip.compress(fastq(300))}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    for name, data in FILES.items():
        (tmp_path / "data" / name).write_bytes(data)
    return tmp_path / "data"


@pytest.mark.parametrize(
    "options",
    [{}, {"credit_general": True}, {"chunk": "3K"}, {"no_pack": True}, {"entropy": 0.9, "security": 64}],
)
def test_an_estimate_is_what_a_new_pool_spends(pool, folder, options):
    estimate = ese.estimate(folder, **options)
    for file in estimate.files:
        spent = ese.encrypt_file(file.file, io.BytesIO(), pool=pool, **options)
        for name in ("key_bytes", "entropy_bits", "packed_bytes", "source_bytes", "chunks"):
            assert getattr(file, name) == getattr(spent, name)
    assert estimate.key_bytes == pool.status().spent_bytes


def test_the_command_reports_in_each_form_and_creates_nothing(run, folder, private_home):
    total = ese.estimate(folder).key_bytes
    lines = [json.loads(line) for line in run("estimate", "data", "--json").stdout.splitlines()]
    assert sum(line["key_bytes"] for line in lines) == lines[-1]["total"]["key_bytes"] == total
    (folder / "=a").rename(folder.parent / "=a")
    rows = list(csv.DictReader(run("estimate", "=a", "data", "--csv").stdout.decode().splitlines()))
    assert (rows[0]["file"], rows[-1]["file"], int(rows[-1]["key_bytes"])) == ("'=a", "total", total)
    table = run("estimate", "-r", "missing", "data")
    assert b"Key needed" in table.stdout and b" -0.0%" not in table.stdout
    assert (table.returncode, b"total" in table.stdout, b"missing" in table.stderr) == (1, True, True)
    assert not list(private_home.iterdir())


def test_plot(run, folder):
    pytest.importorskip("matplotlib")
    (folder / "b").rename(folder / r"$\b$")
    assert run("estimate", "data", "--plot", "key.svg").returncode == 0
    assert b"<svg" in (folder.parent / "key.svg").read_bytes()


def python(code, *arguments):
    return shlex.join([sys.executable, "-S", "-c", f"import sys; {code}", *arguments])


ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="needs files in memory")


@pytest.mark.parametrize(
    "command",
    [
        python("sys.stdout.write(sys.stdin.read()[::100])"),
        pytest.param(
            python("open(sys.argv[2], 'w').write(open(sys.argv[1]).read()[::100])", "{input}", "{output}"),
            marks=ON_LINUX,
        ),
    ],
    ids=["pipes", "files"],
)
def test_an_outside_command_can_lower_the_estimate(command):
    assert (
        ese.estimate(
            io.BytesIO(bases(100_000)), estimators=[command], margin=0, credit_general=True
        ).entropy_bits
        == 8000
    )


def test_an_outside_command_cannot_raise_it():
    usual, other = (ese.estimate(io.BytesIO(fastq(90)), estimators=names) for names in ([], ["cat"]))
    assert usual == other


@pytest.mark.parametrize(
    "command", [python("print(1); sys.exit(3)"), "true", "yes", "no-such-program", "'", ""]
)
def test_a_failing_command_is_an_error_and_spends_nothing(pool, command):
    with pytest.raises(ese.Error, match="estimator"):
        ese.encrypt(fastq(90), pool=pool, estimators=[command])
    assert pool.status().leases == 0


def test_a_fit_agrees_with_refitting_without_each_file():
    def rule(ratios):
        return statistics.mean(ratios) - 1.5 * statistics.stdev(ratios)

    ratios = [0.9, 0.91, 0.7, 0.95, 0.88, 0.72, 0.93]
    excesses = [1 - ratio / rule(ratios[:i] + ratios[i + 1 :]) for i, ratio in enumerate(ratios)]
    fitted = fit(ratios, 1.5)
    assert (fitted.ratio, fitted.worst_excess) == pytest.approx((rule(ratios), max(excesses)), abs=1e-5)
    assert fitted.too_high == sum(excess > 0 for excess in excesses) > 0


def test_a_profile_stands_in_for_the_slow_estimators(run, tmp_path):
    (tmp_path / "corpus").mkdir()
    for seed in range(4):
        if seed == 2:
            assert b"needs 3" in run("calibrate", "corpus", "-o", "profile").stderr
        (tmp_path / "corpus" / str(seed)).write_bytes(bases(20_000, seed))
    assert b"of 4 files" in run("calibrate", "corpus", "-o", "profile").stdout
    data = bases(20_000, seed=9)
    usual, quick = (
        ese.estimate(io.BytesIO(data), profile=name, credit_general=True)
        for name in (None, tmp_path / "profile")
    )
    assert quick.estimator == "profile"
    assert not ese.estimate(io.BytesIO(data), profile=tmp_path / "profile").entropy_bits
    assert quick.entropy_bits == pytest.approx(usual.entropy_bits, rel=0.03)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "[" * 9999,
        '{"format": "ese-profile", "version": 2}',
        '{"format": "ese-profile", "version": 1, "kinds": {"general": {"ratio": NaN}}}',
        '{"format": "ese-profile", "version": 1, "kinds": {"general": {"ratio": 1.5}}}',
    ],
    ids=range(6),
)
def test_a_bad_profile_is_refused(tmp_path, text):
    (tmp_path / "profile").write_text(text)
    with pytest.raises(ese.UsageError, match="calibrate"):
        ese.estimate(io.BytesIO(), profile=tmp_path / "profile")
