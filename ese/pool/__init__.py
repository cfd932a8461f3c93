"""Key pools: where key is made, spent once and kept. docs/pools.md has the design and the formats."""

from ese.pool.access import Keys
from ese.pool.directory import looks_like_pool
from ese.pool.leasing import FingerprintCheck, HistoryChanged
from ese.pool.names import SourceDigests, real_name
from ese.pool.pool import KeyPool, PoolStatus, keys_of
from ese.pool.reading import LocatedKey

__all__ = [
    "FingerprintCheck",
    "HistoryChanged",
    "KeyPool",
    "Keys",
    "LocatedKey",
    "PoolStatus",
    "SourceDigests",
    "keys_of",
    "looks_like_pool",
    "real_name",
]
