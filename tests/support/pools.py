"""Fed pools for tests, and questions about a pool that is given by its path."""

import os
import shutil

import ese
from ese.pool import keys_of


def fed_pool(path, *block_sizes, physical=False):
    """A new pool, with a block of each size to send with."""
    pool = ese.KeyPool.create(path, fed=True)
    for size in block_sizes:
        keys_of(pool).stock.add(os.urandom(size), "send", physical=physical)
    return pool


def fill(path, raw_key, role="send", physical=False):
    """Stock the pool, which is made if need be, through the file `key` beside it."""
    (file := path.parent / "key").write_bytes(raw_key)
    with ese.KeyPool.open(path) if path.exists() else fed_pool(path) as pool:
        pool.fill_from(file, role, physical)


def stock(path):
    with ese.KeyPool.open(path) as pool:
        return pool.stock_level().stock_bytes


def send(path, size=100):
    with ese.KeyPool.open(path) as pool:
        return keys_of(pool).lease(pad_bytes=size).pad


def sends(path):
    try:
        with ese.KeyPool.open(path) as pool:
            return bool(keys_of(pool).lease(slots=1))
    except ese.Error:
        return False


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())


def copy_over(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True)
