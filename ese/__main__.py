import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from ese.system import memory

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_LEAST_ROOM_BYTES = 48 << 20  # with less, libraries fail as they load, and some print tracebacks of their own
_NO_MEMORY = (
    b"ese: out of memory; allow more (see ulimit -v), or use fewer --threads. "
    b"A file needs several times the --chunk that it is encrypted with\n"
)
_NO_THREAD = b"ese: cannot start a thread; allow more memory (ulimit -v) or more processes (ulimit -u)\n"


def main() -> NoReturn:
    # Until the command is loaded there is nothing to clean up, so Ctrl-C may simply end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # numpy's threads would only spin, and the collector would walk the modules as they load and unload.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        if memory.memory_cap() is not None:
            memory.check_room(_LEAST_ROOM_BYTES)
            memory.share_one_arena()
        from ese import cli

        cli.main()
    except Exception as error:
        if isinstance(error, MemoryError) or memory.came_near_cap() or memory.is_shortage(error):
            _leave(_NO_MEMORY)
        if isinstance(error, RuntimeError) and str(error) == "can't start new thread":
            _leave(_NO_THREAD)
        raise
    finally:
        gc.freeze()


def _leave(line: bytes) -> NoReturn:
    with suppress(OSError):
        os.write(2, line)  # needs no memory
    sys.exit(1)


if __name__ == "__main__":
    main()
