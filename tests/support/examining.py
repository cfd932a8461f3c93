"""Shows how a file packs, and what evidence it gives the estimators."""

from io import BytesIO

import ese
from ese.content import recognise
from ese.content.codecs import Context, Packed, unpack
from ese.system.memory import Buffers


def unpacked(packer, data, source_bytes, threads=2):
    return unpack(Packed(packer, memoryview(bytearray(data))), source_bytes, Context(threads, Buffers()))


def examine(data, chunk=1 << 26, threads=2):
    """Each chunk's packed form, shown to unpack, and its evidence."""
    kind = recognise(memoryview(data)[:chunk], Context(threads, Buffers()))
    results = []
    for offset in range(0, len(data), chunk):
        part = memoryview(data)[offset : offset + chunk]
        results.append(kind.examine(part, offset, offset + chunk >= len(data)))
        assert unpacked(*results[-1].packed, len(part), threads) == part
    return results


def evidence(data, chunk=1 << 26):
    return [result.evidence for result in examine(data, chunk)]


def material(data, chunk=1 << 26):
    return b"".join(found.material for found in evidence(data, chunk))


def least_size(data, threads=2):
    ((_, found),) = examine(data, threads=threads)
    return min(*found.sizes.values(), *(trial.size() for trial in found.trials))


def note(data):
    ((_, found),) = examine(data)
    assert not found.material
    return found.note


def estimate(data):
    return ese.estimate(BytesIO(data))
