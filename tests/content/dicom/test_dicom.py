import bz2
import logging
import random
import struct
import warnings
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

import ese
from dicom_samples import colour_picture, dicom, j2k, picture, rle
from ese.content.codecs import Packer
from ese.content.dicom import frames as dicom_frames
from examining import evidence, examine, least_size, material, note

GREY = picture()
PIXEL_TAG = b"\xe0\x7f\x10\x00"
BUNDLED = Path(pydicom.__file__).parent / "data"


SIGNED = GREY.astype("i2") - 2000
COLOUR = [colour_picture(seed=seed) for seed in (0, 5)]
RAW = {
    "plain": ([GREY], {}),
    "implicit": ([GREY], {"syntax": uid.ImplicitVRLittleEndian}),
    "big-endian": ([GREY], {"syntax": uid.ExplicitVRBigEndian}),
    "signed": ([SIGNED], {"BitsStored": 12}),
    "odd 8-bit": ([picture(151, 255, 8)], {}),
    "overlong": ([GREY], {"extra": bytes(range(200))}),
    "frames": ([picture(seed=seed) for seed in range(3)], {}),
    "colour": (COLOUR, {"PlanarConfiguration": 0}),
    "planar": (COLOUR, {"PlanarConfiguration": 1}),
}


@pytest.mark.parametrize("name", RAW)
def test_raw_pixels_pack_and_are_the_material(name):
    frames, options = RAW[name]
    data = dicom(frames, **options)
    ((packed, found),) = examine(data)
    assert packed.packer == Packer.DICOM
    assert len(packed.data) < len(bz2.compress(data))
    assert bytes(found.material) == np.stack(frames).tobytes()


@pytest.mark.parametrize("name", RAW)
@pytest.mark.parametrize("chunk", [1024, 5001, 70_001])
def test_any_chunk_size(name, chunk):
    """Each chunk packs, and its material is whole rows that lie in it. Under 64 KiB there is none."""
    frames, options = RAW[name]
    data, pixels = dicom(frames, **options), np.stack(frames)
    start = len(data) - pixels.nbytes - pixels.nbytes % 2 - len(options.get("extra", b""))
    planar = name == "planar"
    pixels = np.moveaxis(pixels, -1, 1) if planar else pixels
    rows = pixels.reshape(-1, pixels.shape[-1]) if planar else np.concatenate(frames)
    tops = start + rows[0].nbytes * np.arange(len(rows))
    for number, found in enumerate(evidence(data, chunk)):
        inside = (number * chunk <= tops) & (tops + rows[0].nbytes <= (number + 1) * chunk)
        enough = rows[inside].nbytes >= min(64 << 10, frames[0].nbytes)
        if planar:  # only the first colour's rows earn
            inside &= np.arange(len(rows)) // len(frames[0]) % 3 == 0
        assert bytes(found.material) == (rows[inside].tobytes() if enough else b"")


@pytest.mark.parametrize("chunk", ["70K", "64M"])
def test_through_the_api(pool, chunk):
    data = dicom([picture(415)])
    container = ese.encrypt(data, pool=pool, chunk=chunk)
    assert ese.decrypt(container, pool=pool) == data
    report = ese.inspect(BytesIO(container))
    assert report.key_bytes < 0.35 * report.packed_bytes < 0.35 * len(bz2.compress(data))


def test_stray_high_bits_come_back_and_earn_nothing():
    stray = np.random.default_rng(1).integers(0, 16, GREY.shape, "u2") << 12
    data = dicom([GREY | stray], BitsStored=12)
    assert material(data) == GREY.tobytes()
    assert least_size(data) == least_size(dicom([GREY], BitsStored=12))


@pytest.mark.parametrize("cut", [128, 132])
def test_no_preamble(cut):
    assert material(dicom([GREY])[cut:]) == GREY.tobytes()


def test_a_header_longer_than_a_chunk():
    item = pydicom.Dataset()
    item.add_new("PixelData", "OB", random.Random(0).randbytes(300_000))
    item.is_undefined_length_sequence_item = True
    data = dicom([picture(1000)], IconImageSequence=[item])
    found = material(data, 200_000)
    assert len(found) > 400_000
    assert found[:50_000] in picture(1000).tobytes()


def test_repeated_frames_earn_once():
    assert material(dicom([GREY] * 3)) == GREY.tobytes()


@pytest.mark.parametrize("side", [64, 700])
@pytest.mark.parametrize("dots", [0, 3])
def test_a_nearly_blank_image_earns_nothing(side, dots):
    pixels = np.full((side, side), 7, "u2")
    pixels[range(dots), range(dots)] = 900
    assert ese.estimate(BytesIO(dicom([pixels]))).entropy_bits == 0


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 1), (3, 300), (300, 4), (9, 9), (3, 4, 3)])
def test_any_shape_is_estimated(pool, shape):
    data = dicom([np.random.default_rng(0).integers(0, 99, shape, "u1")] * 2)
    assert ese.decrypt(ese.encrypt(data, pool=pool), pool=pool) == data


@pytest.mark.caps_address_space
def test_compressed_pixels_that_were_taken_on_trust_are_remembered(pool):
    ese.encrypt(dicom([GREY], uid.JPEG2000Lossless, [j2k(GREY)]), pool=pool, entropy=0.5)
    assert ese.encrypt_file(BytesIO(dicom([GREY])), BytesIO(), pool=pool).entropy_bits == 0


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEGLSNearLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, j2k),
        (uid.JPEG2000, j2k),
        (uid.HTJ2KLossless, lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True)),
        (
            uid.JPEGLosslessSV1,
            lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
        ),
        (uid.RLELossless, rle),
    ],
)
@pytest.mark.caps_address_space
def test_compressed_pixels_are_decoded(syntax, encode):
    frames = [GREY, picture(seed=1)]
    data = dicom(frames, syntax, [encode(frame) for frame in frames], 1 if encode is rle else 3)
    ((packed, found),) = examine(data)
    assert packed.packer != Packer.DICOM
    assert bytes(found.material) == np.stack(frames).tobytes()
    assert material(data, len(data) * 3 // 4) == GREY.tobytes()


def test_deflated():
    assert material(dicom([GREY], uid.DeflatedExplicitVRLittleEndian)) == GREY.tobytes()


@pytest.mark.parametrize(
    "options",
    [
        {"LossyImageCompression": "01"},
        {"LossyImageCompressionRatio": 10},
        {"LossyImageCompressionMethod": "ISO_10918_1"},
        {"DerivationDescription": "Lossy JPEG"},
        {"syntax": uid.JPEGBaseline8Bit, "streams": [imagecodecs.jpeg8_encode(picture(bits=8))]},
        {"syntax": uid.JPEGLosslessSV1, "streams": [imagecodecs.jpeg8_encode(picture(bits=8))]},
        {"syntax": uid.JPEGLSNearLossless, "streams": [imagecodecs.jpegls_encode(GREY, level=1)]},
        {"syntax": uid.JPEG2000, "streams": [j2k(GREY, level=90, reversible=False)]},
        {"syntax": uid.JPEG2000, "streams": [j2k(GREY, level=85)]},
    ],
)
@pytest.mark.caps_address_space
def test_lossy_earns_nothing(options):
    assert "lossy" in note(dicom([GREY], **options))


@pytest.mark.caps_address_space
def test_damage_earns_nothing_and_spares_the_next_file():
    stream = j2k(GREY)
    huge = stream[:8] + struct.pack(">IIIIII", 60_000, 60_000, 0, 0, 60_000, 60_000) + stream[32:]
    for data in (
        dicom([GREY])[:-100],
        dicom([GREY], Rows=161),
        dicom([GREY], uid.DeflatedExplicitVRLittleEndian)[:-100],
        dicom([GREY], uid.JPEG2000Lossless, [stream])[:-100],
        dicom([GREY], uid.JPEG2000Lossless, [stream[: len(stream) // 2]]),
        dicom([GREY], uid.JPEG2000Lossless, [huge]),
    ):
        assert "damaged" in note(data)
    assert material(dicom([GREY], uid.JPEG2000Lossless, [stream])) == GREY.tobytes()


def test_a_decoder_that_runs_out_of_time_earns_nothing(monkeypatch):
    monkeypatch.setattr(dicom_frames, "decoder_seconds", lambda frame_bytes: 1e-6)
    large = picture(1000, 1000)
    assert "damaged" in note(dicom([large], uid.JPEG2000Lossless, [j2k(large)]))


def test_limits():
    assert "MiB" in note(dicom([GREY], Rows=65535, Columns=65535))
    level = b"\x40\x00\x30\xa7SQ\0\0\xff\xff\xff\xff\xfe\xff\x00\xe0\xff\xff\xff\xff"
    assert "nest" in note(dicom([GREY]).replace(PIXEL_TAG, level * 5000 + PIXEL_TAG, 1))


def test_mangled_headers_come_back_in_silence(caplog):
    caplog.set_level(logging.DEBUG)
    clean = dicom([picture(24, 32)], SpecificCharacterSet="ISO_IR 100")
    generator = random.Random(0)
    with warnings.catch_warnings(action="error"):
        for _ in range(200):
            data = bytearray(clean)
            for _ in range(generator.randint(1, 3)):
                data[generator.randrange(132, clean.index(PIXEL_TAG) + 12)] = generator.randrange(256)
            examine(bytes(data))
    assert not caplog.records


def test_pydicoms_own_files_come_back_and_credit_only_their_pixels():
    compared = 0
    for path in sorted(path for path in BUNDLED.glob("*_files/**/*") if path.is_file()):
        data = path.read_bytes()
        found = examine(data)[0].evidence if data else None
        if found and found.kind == "dicom" and found.material:
            with warnings.catch_warnings(action="ignore"), suppress(RuntimeError):  # it lacks some decoders
                pixels = pydicom.pixels.pixel_array(pydicom.dcmread(path, force=True), raw=True)
                expected = pixels.astype(pixels.dtype.newbyteorder("<")).tobytes()
                assert expected.startswith(bytes(found.material)), path.name
                compared += 1
    assert compared > 20
