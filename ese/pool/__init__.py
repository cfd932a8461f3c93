"""Key pools: where key is made, spent once and kept. docs/pools.md has the design and the formats."""

from ese.pool.fingerprints import FingerprintCheck, HistoryChanged
from ese.pool.keys import Keys, LocatedKey
from ese.pool.pool import KeyPool, PoolStatus, keys_of, looks_like_pool
from ese.pool.store.ledger import SourceDigests, real_name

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
