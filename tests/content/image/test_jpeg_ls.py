import random

import imagecodecs
import numpy as np
import pytest

import ese
from dicom_samples import colour_picture, dicom
from ese.content.codecs import Context, Packer
from ese.content.image import jpeg_ls
from ese.system.memory import Buffers
from examining import examine, unpacked


def test_a_mangled_stream_is_refused_or_fills_the_chunk_within_bounds():
    data = dicom([colour_picture(24, 32)])
    ((packed, _),) = examine(data)
    assert packed.packer == Packer.DICOM
    stream = bytes(packed.data)
    for bad in (stream[:10], stream[:-1], stream + b"\0"):
        with pytest.raises(ese.DamagedFile):
            unpacked(Packer.DICOM, bad, len(data))

    def unpack_over(filling, bad):
        room = bytearray(filling * (len(data) + 64))
        try:
            jpeg_ls.unpack_into(memoryview(bad), memoryview(room)[32:-32], Context(2, Buffers()))
            return room[32:-32]
        except ese.DamagedFile:
            return None
        finally:
            assert room[:32] == room[-32:] == filling * 32

    generator, accepted = random.Random(0), []
    for position in [*range(30), *generator.sample(range(len(stream)), 100)]:
        bad = bytearray(stream)
        bad[position] ^= 1 << generator.randrange(8)
        result = unpack_over(b"\0", bad)
        assert result == unpack_over(b"\xff", bad)  # no byte of a reused buffer shows through
        accepted.append(result is not None)
    assert any(accepted) and not all(accepted)


def test_an_enlarged_image_packs_better_than_plain_jpeg_ls():
    y, x = np.mgrid[:300, :300]
    pixels = (2000 + 900 * np.sin(x / 3 + y / 4) + 900 * np.sin(y / 5 - x / 4)).astype("u2")
    ((packed, _),) = examine(dicom([pixels]))
    assert len(packed.data) < 0.9 * len(imagecodecs.jpegls_encode(pixels))
