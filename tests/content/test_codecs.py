import subprocess
import sys

import pytest

import ese
from examining import unpacked
from samples import bases, fastq

ROUND_TRIP = """
import sys, ese
data = sys.stdin.buffer.read()
with ese.KeyPool.open(sys.argv[1]) as pool:
    assert ese.decrypt(ese.encrypt(data, pool=pool), pool=pool) == data
assert not {"numpy", "pydicom", "imagecodecs"} & set(sys.modules)
"""


def test_an_unknown_packer_is_refused():
    with pytest.raises(ese.DamagedFile, match="newer ese"):
        unpacked(255, b"data", 4)


@pytest.mark.parametrize("data", [bases(9000), fastq(500)], ids=["text", "FASTQ"])
def test_only_images_load_the_image_libraries(pool, data):
    subprocess.run([sys.executable, "-c", ROUND_TRIP, pool.path], input=data, check=True, timeout=60)
