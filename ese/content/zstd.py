"""The general codec: one Zstandard frame (RFC 8878)."""

import zstandard

from ese.content.codecs import Context, damaged
from ese.limits import MAX_CHUNK_BYTES
from ese.system.memory import allocate, memory_errors
from ese.system.threads import slices

_LEVEL = 3
_LEVEL_WINDOW_LOG = 21
_BLOCK_HEADER_BYTES, _CHECKSUM_BYTES, _RUN_BLOCK = 3, 4, 1


@memory_errors()
def pack_into(chunk: memoryview, room: memoryview, context: Context) -> int:
    """Returns the packed size, or the size of `room` if that is too small."""
    # The window spans the chunk, since a repeat that is not packed away is paid for in key.
    window_log = max(zstandard.WINDOWLOG_MIN, (len(chunk) - 1).bit_length())
    parameters = zstandard.ZstdCompressionParameters(
        compression_level=_LEVEL,
        window_log=window_log,
        enable_ldm=int(window_log > _LEVEL_WINDOW_LOG),
        write_content_size=1,
        threads=context.threads,  # any count but 0 gives the same bytes
    )
    packed = zstandard.ZstdCompressor(compression_params=parameters).stream_reader(chunk, size=len(chunk))
    size = 0
    for rest in slices(room):
        while rest:
            count = packed.readinto(rest)
            if not count:
                return size
            size += count
            rest = rest[count:]
    return size


def pack(data: memoryview, context: Context) -> memoryview:
    """A frame, even if it is longer than the data."""
    room = allocate(len(data) + len(data) // 128 + 1024)  # above Zstandard's worst case
    return room[: pack_into(data, room, context)]


def unpack_into(packed: memoryview, chunk: memoryview, context: Context) -> None:
    # In bytes, though the library's docs say kibibytes. Its default refuses a window over 128 MiB.
    decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_CHUNK_BYTES)
    try:
        # Given the whole frame and room for all of it, zstd needs no window of its own.
        with memory_errors():
            intact = (
                zstandard.frame_content_size(packed) == len(chunk)
                and _is_one_frame(packed)
                and decompressor.stream_reader(packed).readinto(chunk) == len(chunk)
            )
    except zstandard.ZstdError:
        intact = False
    if not intact:
        raise damaged()


def _is_one_frame(packed: memoryview) -> bool:
    """The library stops once the output is full, and does not say where the frame ends."""
    at, last = zstandard.frame_header_size(packed), False
    while not last and at < len(packed):
        block = int.from_bytes(packed[at : at + _BLOCK_HEADER_BYTES], "little")
        last, kind, size = bool(block & 1), block >> 1 & 3, block >> 3
        at += _BLOCK_HEADER_BYTES + (1 if kind == _RUN_BLOCK else size)
    return last and at + _CHECKSUM_BYTES * zstandard.get_frame_parameters(packed).has_checksum == len(packed)
