"""The table of lossless codecs. Their formats are frozen, and each packed chunk unpacks alone."""

from enum import IntEnum
from importlib import import_module
from typing import NamedTuple, Self

from ese.errors import DamagedFile
from ese.system.memory import Buffers, check_room_for_numpy


class Packer(IntEnum):
    """The id that a container stores, and the module that has `unpack_into(packed, chunk, context)`."""

    STORED = 0
    ZSTD = 1, "ese.content.zstd"
    FASTQ = 2, "ese.content.reads.codec"
    DICOM = 3, "ese.content.image.jpeg_ls", True

    module: str
    needs_numpy: bool

    def __new__(cls, number: int, module: str = "", needs_numpy: bool = False) -> Self:
        packer = int.__new__(cls, number)
        packer._value_, packer.module, packer.needs_numpy = number, module, needs_numpy
        return packer


class Context(NamedTuple):
    """All that a codec gets besides its input."""

    threads: int
    buffers: Buffers


class Packed(NamedTuple):
    packer: int
    data: memoryview


def unpack(packed: Packed, source_bytes: int, context: Context) -> memoryview:
    """The source chunk. This uses up the packed buffer."""
    if packed.packer == Packer.STORED:
        return packed.data
    if packed.packer not in list(Packer):
        raise DamagedFile("its packer is unknown; the pool's key is corrupt, or the file needs a newer ese")
    packer, chunk = Packer(packed.packer), context.buffers.take(source_bytes)
    if packer.needs_numpy:
        check_room_for_numpy()
    import_module(packer.module).unpack_into(packed.data, chunk, context)
    context.buffers.give_back(packed.data)
    return chunk


def damaged() -> DamagedFile:
    """What any codec raises for input that it cannot unpack."""
    return DamagedFile("it does not unpack; the pool's key may be corrupt, so try a backup of the pool")
