import lzma

import imagecodecs
import numpy as np
import pytest

from dicom_samples import colour_picture, dicom, j2k, picture
from ese.content.image import jpeg_ls
from ese.estimators.images import yardstick
from ese.limits import MIN_STRIP_SAMPLES
from examining import evidence, least_size, note

GREY = picture()


@pytest.mark.parametrize(
    "pixels",
    [
        imagecodecs.jpeg2k_decode(j2k(GREY * 16, level=65, reversible=False)),
        imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(picture(bits=8), level=90)),
    ],
    ids=["JPEG 2000", "JPEG"],
)
def test_a_lossy_past_shows_in_the_pixels_though_no_tag_tells(pixels):
    assert "lossy" in note(dicom([pixels]))


def test_damage_that_fills_the_gaps_between_levels_earns_little():
    clean = picture(256, 256, 8).astype("u2") * 5
    damaged = clean.copy()
    damaged[:2] += np.random.default_rng(0).integers(0, 5, (2, 256), "u2")
    assert least_size(dicom([damaged])) < 1.1 * least_size(dicom([clean]))


def test_frames_that_hardly_change_earn_little():
    assert least_size(dicom([GREY + step for step in range(4)])) < 2 * least_size(dicom([GREY]))


@pytest.mark.parametrize("pixels", [picture(300, 400), colour_picture()], ids=["grey", "colour"])
def test_credit_is_below_the_best_compressor_at_any_thread_count(pixels):
    best = min(len(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=7)), len(lzma.compress(pixels)))
    size = least_size(dicom([pixels]))
    assert 0.85 * size <= 0.93 * best
    assert size == least_size(dicom([pixels]), threads=1)


def test_an_unflagged_trip_through_jpeg_2000_is_noticed(monkeypatch):
    monkeypatch.setattr("ese.estimators.quantising.was_quantised", lambda plane: False)
    pixels = imagecodecs.jpeg2k_decode(j2k(picture(512, 640), level=88))
    assert least_size(dicom([pixels])) <= len(j2k(pixels)) < len(imagecodecs.jpegls_encode(pixels))


def test_a_sample_of_frames_stands_for_a_volume_that_went_through_jpeg_2000(monkeypatch):
    monkeypatch.setattr("ese.estimators.quantising.was_quantised", lambda plane: False)
    frames = [imagecodecs.jpeg2k_decode(j2k(picture(256, 256, seed=seed), level=88)) for seed in range(16)]
    assert least_size(dicom(frames)) <= 1.03 * sum(len(j2k(frame)) for frame in frames)


def test_no_estimate_depends_on_the_packer(monkeypatch):
    def sizes():
        (found,) = evidence(dicom([picture(512, 640, seed=seed) for seed in range(2)]))
        return found.sizes["as packed"], {trial.name: trial.size() for trial in found.trials}

    packed, estimates = sizes()
    monkeypatch.setattr(jpeg_ls, "_STRIP_SAMPLES", MIN_STRIP_SAMPLES * 2)  # the codec has less time to adapt
    worse, again = sizes()
    assert worse > 1.02 * packed
    assert again == estimates


def test_the_yardstick_counts_noise_and_not_background():
    generator = np.random.default_rng(0)
    quiet, loud = (generator.normal(9000, spread, (1, 512, 512)).astype("u2") for spread in (50, 200))
    assert 8 * (yardstick(loud) - yardstick(quiet)) / loud.size == pytest.approx(2, abs=0.05)
    assert yardstick(np.pad(loud, [(0, 0), (0, 1024), (0, 0)])) == pytest.approx(yardstick(loud), rel=0.02)
