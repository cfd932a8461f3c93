"""The analysis against values worked by hand, and SP 800-22 against the standard's own examples."""

import os
import subprocess
import sys
from pathlib import Path

import gmpy2
import numpy as np
import pytest

from companions import analysis, baselines, comparison, sp800_22
from companions.interface import Cipher

# SP 800-22 rev. 1a on the first million bits of e: appendix B, and 2.14.8 and 2.15.8 for the excursions.
# Where a test has several p-values, this is the least.
ON_E = {
    "frequency": 0.953749,
    "block frequency": 0.211072,
    "runs": 0.561917,
    "longest run": 0.718945,
    "rank": 0.306156,
    "spectral": 0.847187,
    "overlapping templates": 0.110434,
    "universal": 0.282568,
    "linear complexity": 0.826335,
    "approximate entropy": 0.700073,
    "cumulative sums": 0.669887,
    "random excursions": 0.007779,
    "random excursions variant": 0.137861,
}


@pytest.fixture(scope="module")
def e_bits():
    with gmpy2.context(precision=sp800_22.BITS + 64):
        mantissa, _ = gmpy2.exp(1).as_mantissa_exp()
    return sp800_22.unpack(int(mantissa).to_bytes(sp800_22.BITS // 8 + 8))


@pytest.mark.parametrize("test", ON_E)
def test_the_standards_results_on_e(test, e_bits):
    assert sp800_22.p_value(test, e_bits) == pytest.approx(ON_E[test], abs=2e-6)


def test_the_standards_serial_example(e_bits):
    assert sp800_22.suite.serial(2, e_bits) == pytest.approx(0.561915, abs=2e-6)  # 2.11.8
    assert sp800_22.p_value("serial", e_bits) <= 0.766182  # appendix B prints only the first of the two


def test_the_standards_first_template(e_bits):
    templates = sp800_22.aperiodic_templates()
    assert len(templates) == 148 and templates[0] == "000000001"
    assert sp800_22.non_overlapping(templates[:1] * 148, e_bits) == pytest.approx(0.078790, abs=2e-6)


def test_biased_bits_fail_and_have_no_excursions():
    bits = sp800_22.unpack(b"\xf7" * 125_000)
    assert not sp800_22.passes("frequency", sp800_22.p_value("frequency", bits))
    assert sp800_22.p_value("random excursions", bits) is None
    with pytest.raises(ValueError, match="125000 bytes"):
        sp800_22.unpack(bytes(124_999))


def test_statistics_of_stripes_and_of_a_ramp():
    stripes = np.zeros((16, 16, 3), np.uint8)
    stripes[:, ::2] = 255
    assert analysis.entropy(stripes) == 1
    assert analysis.chi_square(stripes) == 2 * 127**2 + 254
    assert analysis.correlations(stripes) == pytest.approx({"horizontal": -1, "vertical": 1, "diagonal": -1})
    ramp = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    assert (analysis.entropy(ramp), analysis.chi_square(ramp)) == (8, 0)


def test_differences_do_not_wrap():
    first, second = np.array([[0, 255, 7, 7], [255, 204, 7, 7]], np.uint8)
    assert analysis.difference(first, second) == pytest.approx((50, 30))


@pytest.mark.parametrize("cipher", [baselines.ESE, baselines.AES_GCM, baselines.ONE_TIME_PAD])
def test_a_pad_spreads_a_new_key_but_not_a_pixel(cipher):
    image = analysis.landscape(128)
    result = analysis.analyse(cipher, image)
    one_value = pytest.approx((100 / image.size, 100 / image.size / 255))
    unrelated = pytest.approx((100 * 255 / 256, 100 * 257 / 768), abs=0.4)
    assert result.one_pixel == one_value
    assert result.one_key_bit == (one_value if cipher is baselines.ONE_TIME_PAD else unrelated)
    assert result.fresh_key == unrelated
    assert analysis.entropy(result.encrypted) > 7.98 > analysis.entropy(image)


def test_the_table_exposes_a_cipher_that_does_nothing():
    cipher, image = (
        Cipher("copy", "none", "none", lambda size: 1, lambda data, key: data),
        analysis.landscape(32),
    )
    [row] = comparison.overview({cipher: analysis.analyse(cipher, image)}, image).rows
    assert row["fresh key"] == row["one key bit"] == "0 / 0"


def test_missing_system_packages_are_named(tmp_path):
    environment = os.environ | {"PATH": str(tmp_path), "PYTHONPATH": str(Path(analysis.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-m", "companions"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "apt-get install build-essential openmpi-bin ffmpeg" in done.stderr
