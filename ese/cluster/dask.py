"""All that is particular to Dask: the executor behind `--scheduler`, and a hint that it can take."""

import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from importlib import import_module

from ese.errors import Error, UsageError
from ese.text import shown

_CONNECT_SECONDS = 10


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """Runs tasks on the Dask scheduler at `address`."""
    if not address:  # Dask would start a cluster of its own
        raise UsageError("the scheduler's address is empty; give one such as tcp://head:8786")
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise UsageError("--scheduler needs Dask; install it with: pip install 'ese[dask]'") from None
    try:
        # First, since a Client that fails on its address takes long to go away.
        distributed.comm.resolve_address(address)
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError):
        raise UsageError(f"{shown(address)} is not a scheduler's address; try tcp://HOST:8786") from None
    except (OSError, RuntimeError):
        raise Error(f"cannot reach a Dask scheduler at {shown(address)}; check that it runs there") from None
    with client:
        yield client.get_executor(pure=False)


def worker_address() -> str | None:
    """That of the Dask worker that runs this task, if one does."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return str(distributed.get_worker().address)
    return None


def placement(executor: Executor, address: str | None) -> dict[str, object]:
    """Keywords for `submit` that prefer one worker. Other executors would pass them to the task."""
    dask = sys.modules.get("distributed.cfexecutor")
    if address and dask and isinstance(executor, dask.ClientExecutor):
        return {"workers": [address], "allow_other_workers": True}
    return {}
