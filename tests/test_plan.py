import json

import pytest

import ese
from ese.text import parse_rate
from samples import fastq


def test_the_papers_hospital():
    xray = ese.plan(key_ratio="0.38/5", data_rate="10MB/s", key_rate="14MB/s")
    assert (xray.key_bytes_per_second, xray.keeps_up) == (760_000, True)
    genome = ese.plan(key_ratio="0.006/0.049", data_rate="10MB/s", key_rate="14MB/s")
    assert (round(genome.key_bytes_per_second / 1e6, 1), genome.keeps_up) == (1.2, True)

    far = ese.plan(key_ratio="7.6%", data_rate="10MB/s", key_rate="0.4MB/s", outage="8h")
    assert (far.keeps_up, far.refill_seconds) == (False, None)
    assert far.most_data_bytes_per_day == 400_000 * 86_400 * 1000 // 76
    assert far.outage_stock_bytes == 760_000 * 8 * 3600


def test_a_link_that_just_keeps_up_never_refills():
    exact = ese.plan(key_ratio=0.1, data_rate="3MB/s", key_rate="2.4Mbit/s")
    assert (exact.keeps_up, exact.refill_seconds) == (True, None)
    assert ese.plan(key_ratio=0.1, data_rate="3MB/s", key_rate="600kB/s", outage="1h").refill_seconds == 3600


@pytest.mark.parametrize(
    "rate", ["1MB/s", "8 Mbit/s", "8Mbps", "8000kbit/s", "86.4GB/day", "60 Mbytes / min", "976.5625KiB/s"]
)
def test_rates(rate):
    assert parse_rate(rate) == 1_000_000


@pytest.mark.parametrize("rate", ["10", 10, "10M", "10MB", "10Mb/s", "10mb/s", "10MBPS", "-1B/s", "1B/m"])
def test_unclear_rates_are_refused(rate):
    with pytest.raises(ese.UsageError, match="B for bytes or bit for bits"):
        parse_rate(rate)


@pytest.mark.parametrize("ratio", [None, 0, "-1", "nan", "1e999999999", "1/0", "half"])
def test_bad_ratios_are_refused(ratio):
    with pytest.raises(ese.UsageError, match="ratio"):
        ese.plan(key_ratio=ratio, data_rate="1B/s", key_rate="1B/s")


def test_a_sample_predicts_what_encryption_spends(run, tmp_path, pool):
    (tmp_path / "reads").write_bytes(fastq(300))
    rates = ("--data-rate", "1MB/s", "--key-rate", "1kbit/s")
    planned = json.loads(run("plan", "reads", *rates, "--json").stdout)
    ese.encrypt(fastq(300), pool=pool, scheme="small-bias")
    assert planned["key_ratio"] == pool.status().spent_bytes / len(fastq(300))
    assert b"no, 499 kB/s (4 Mbit/s) short" in run("plan", "--key-ratio", "0.4995", *rates).stdout
