"""Which pool a job uses: the one that is named, else $ESE_POOL, else the user's default one."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from ese.errors import UsageError
from ese.pool import KeyPool, Keys, keys_of
from ese.text import StrPath

PoolOrPath = KeyPool | StrPath | None


def using_pool(pool: PoolOrPath) -> AbstractContextManager[KeyPool]:
    """A pool that is open already stays open. None is ever made here."""
    if isinstance(pool, KeyPool):
        return nullcontext(pool)
    if pool is None:
        return KeyPool.open(os.environ.get("ESE_POOL") or KeyPool.default_path())
    if not isinstance(pool, str | os.PathLike):
        raise UsageError(f"pool must be a KeyPool or the path of one, not {type(pool).__name__}")
    return KeyPool.open(pool)


@contextmanager
def using_keys(pool: PoolOrPath) -> Iterator[Keys]:
    with using_pool(pool) as opened:
        yield keys_of(opened)
