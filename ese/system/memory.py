"""Large buffers that are reused, and life under a cap on memory (`ulimit -v`)."""

import errno
import mmap
import re
import resource
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_HUGE_PAGE_BYTES = 2 << 20


def allocate(size: int) -> memoryview:
    """A writable buffer. Large ones take up memory only as they are written."""
    if size < _HUGE_PAGE_BYTES:
        return memoryview(bytearray(size))
    capacity = 1 << (size - 1).bit_length()  # rounded up, to fit the next chunk too
    try:
        memory = mmap.mmap(-1, capacity, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError from error
    with suppress(AttributeError, OSError):  # only advice, which not every system takes
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)[:size]


class Buffers:
    """The spare buffers of one job, shared by its threads."""

    def __init__(self) -> None:
        self._spare: list[mmap.mmap] = []
        self._lock = threading.Lock()

    def take(self, size: int) -> memoryview:
        """A buffer of `size` bytes, with any content."""
        if size >= _HUGE_PAGE_BYTES:
            with self._lock:
                self._spare.sort(key=len)
                for position, memory in enumerate(self._spare):
                    if len(memory) >= size:
                        return memoryview(self._spare.pop(position))[:size]
                self._spare.clear()  # outgrown
        return allocate(size)

    def give_back(self, buffer: memoryview) -> None:
        """Offer for reuse the whole buffer that this is a part of."""
        if isinstance(buffer.obj, mmap.mmap):
            with self._lock:
                self._spare.append(buffer.obj)

    def grow(self, buffer: memoryview, size: int) -> memoryview:
        """Trade a buffer for a longer one that starts with the same bytes."""
        longer = self.take(size)
        longer[: len(buffer)] = buffer
        return longer


_M_ARENA_MAX = -8  # from glibc's malloc.h
_NEAR_BYTES = 64 << 20  # more than any library maps at once
_NUMPY_BYTES = 96 << 20
_CODEC_BYTES = 16 << 20
_USUAL_STACK_BYTES = 8 << 20
_THREAD_START_BYTES = 4 << 20

# Zstandard, CharLS, OpenSSL, C++ and the system's loader tell a shortage by its words alone.
_SHORTAGE = (
    r"(?i)not enough memory|out of memory|allocation error|no memory could be allocated"
    r"|cannot allocate memory|malloc failure|bad_alloc"
)


def memory_cap() -> int | None:
    """The lower of `ulimit -v` and `ulimit -d`, in bytes."""
    caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((cap for cap in caps if cap != resource.RLIM_INFINITY), default=None)


def share_one_arena() -> None:
    """glibc reserves 64 MiB for each thread that allocates, and a cap counts that as used."""
    import ctypes

    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def check_room(size: int) -> None:
    """Raise MemoryError now, ahead of a step that would abort or hang without `size` bytes."""
    if memory_cap() is not None:
        try:
            mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE).close()
        except OSError as error:
            raise MemoryError from error


def check_room_for_threads(count: int) -> None:
    """Python waits for ever on a thread that gets its stack, and then no memory to begin with."""
    stack, _ = resource.getrlimit(resource.RLIMIT_STACK)
    stack = _USUAL_STACK_BYTES if stack == resource.RLIM_INFINITY else stack
    check_room(count * stack + _THREAD_START_BYTES)


def check_room_for_numpy() -> None:
    """Its OpenBLAS ends the process if it loads without room for its buffers."""
    if "numpy" not in sys.modules:
        check_room(_NUMPY_BYTES)


def load_codecs(*functions: str) -> None:
    """Call on import, which a fork waits for: `imagecodecs` loads under a lock that a fork would copy."""
    import imagecodecs

    for name in functions:
        check_room(_CODEC_BYTES)  # it would hide the failure, and never try again
        getattr(imagecodecs, name)


def is_shortage(error: BaseException | None) -> bool:
    """Whether this error, or one that caused it, says that memory ran out."""
    while error is not None:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            return True
        # Other errors may quote a file's name.
        from_library = isinstance(error, ImportError | RuntimeError) or type(error).__name__ == "ZstdError"
        if from_library and re.search(_SHORTAGE, str(error)):
            return True
        error = error.__cause__
    return False


def check_not_zlib_shortage(error: Exception) -> None:
    """zlib allocates its window in mid-stream, and Python reports Z_MEM_ERROR there as it does damage."""
    if str(error).startswith("Error -4 "):
        raise MemoryError(str(error)) from error


def came_near_cap() -> bool:
    """Whether this process has nearly reached its cap. Many libraries then fail without saying why."""
    if (cap := memory_cap()) is None:
        return False
    try:
        check_room(_NEAR_BYTES)
        with suppress(OSError), open("/proc/self/status", "rb") as status:  # noqa: PTH123
            peaks = [int(line.split()[1]) << 10 for line in status if line.startswith(b"VmPeak:")]
            return any(peak + _NEAR_BYTES > cap for peak in peaks)
    except MemoryError:
        return True
    return False


@contextmanager
def memory_errors() -> Iterator[None]:
    """Turn a library's own error for a shortage into a MemoryError, which nothing takes for damage."""
    try:
        yield
    except Exception as error:
        if is_shortage(error):
            raise MemoryError(str(error)) from error
        raise
