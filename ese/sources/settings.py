"""How to reach a key manager. The settings name files that hold secrets, and hold none themselves."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ese import limits
from ese.errors import UsageError
from ese.sources import SourceMisconfigured

API_PATH = "/api/v1/keys"


@dataclass(frozen=True)
class Settings:
    url: str  # https://HOST[:PORT], with or without /api/v1/keys
    peer: str  # the other site's SAE id
    ca: Path
    cert: Path
    key: Path | None = None  # None if it is in `cert`
    kme_id: str | None = None  # must be named in the manager's certificate
    key_bits: int | None = None  # None leaves it to the manager
    keys_per_request: int | None = None  # None follows the manager's status
    one_batch: bool = False  # a new batch destroys one that the peer has not collected
    physical: bool = False  # the operator's word; `Etsi014.physical` is what counts

    def __post_init__(self) -> None:
        for name in ("ca", "cert", "key"):  # stored settings are used from any directory
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(path).absolute())
        if not _is_plain_https(self.url):
            raise UsageError("a key manager's address must be https://HOST[:PORT], with no user or query")
        if not isinstance(self.peer, str) or not self.peer.strip(". ") or not self.peer.isprintable():
            raise UsageError(
                "the peer's SAE id must be printable text; ask the key manager's operator for it"
            )
        if self.key_bits is not None and (
            self.key_bits % 8 or not limits.MIN_SOURCE_KEY_BITS <= self.key_bits <= limits.MAX_SOURCE_KEY_BITS
        ):
            raise UsageError(
                "the key size is in bits, and must be a multiple of 8 "
                f"from {limits.MIN_SOURCE_KEY_BITS} to {limits.MAX_SOURCE_KEY_BITS}"
            )
        if self.keys_per_request is not None and not 0 < self.keys_per_request <= limits.MAX_KEYS_PER_REQUEST:
            raise UsageError(f"the keys in a request must number from 1 to {limits.MAX_KEYS_PER_REQUEST}")

    @property
    def base_url(self) -> str:
        return self.url.rstrip("/").removesuffix(API_PATH) + API_PATH

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=str)

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        try:
            return cls(**json.loads(text))
        except (ValueError, TypeError):
            raise SourceMisconfigured(
                "the key manager's stored settings are damaged; restore the pool from a backup"
            ) from None


def _is_plain_https(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme == "https"
            and bool(parts.hostname)
            and parts.port != 0
            and url.isprintable()
            and not set(url) & set("@?# ")
        )
    except ValueError:
        return False
