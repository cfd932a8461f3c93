"""Pack: lossless codecs with frozen formats. Each packed chunk unpacks alone."""

from enum import IntEnum
from typing import NamedTuple

from ese.errors import DamagedFile
from ese.system.memory import Buffers, check_room_for_numpy


class Packer(IntEnum):
    """The ids that a container stores."""

    STORED = 0
    ZSTD = 1
    FASTQ = 2
    DICOM = 3


class Packed(NamedTuple):
    packer: int
    data: memoryview


def pack(chunk: memoryview, threads: int | None, buffers: Buffers) -> Packed:
    """The chunk in a shorter form, or the chunk itself if there is none."""
    from ese.packers import zstd

    room = buffers.take(len(chunk))
    size = zstd.pack_into(chunk, room, threads)
    if size < len(chunk):
        return Packed(Packer.ZSTD, room[:size])
    buffers.give_back(room)
    return Packed(Packer.STORED, chunk)


def unpack(packed: Packed, source_bytes: int, threads: int | None, buffers: Buffers) -> memoryview:
    """The source chunk. This uses up the packed buffer."""
    if packed.packer == Packer.STORED:
        return packed.data
    chunk = buffers.take(source_bytes)
    if packed.packer == Packer.ZSTD:
        from ese.packers import zstd

        zstd.unpack_into(packed.data, chunk)
    elif packed.packer == Packer.FASTQ:
        from ese.packers import fastq

        fastq.unpack_into(packed.data, chunk, threads)
    elif packed.packer == Packer.DICOM:
        check_room_for_numpy()
        from ese.packers import dicom

        dicom.unpack_into(packed.data, chunk, threads)
    else:
        raise DamagedFile("its packer is unknown; the pool's key is corrupt, or the file needs a newer ese")
    buffers.give_back(packed.data)
    return chunk
