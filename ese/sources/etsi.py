"""A client for key managers that speak ETSI GS QKD 014. It trusts nothing in their replies."""

import hashlib
import json
import os
import threading
import time
from base64 import b64decode
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from itertools import islice
from typing import Any, NamedTuple, Self

from ese import limits
from ese.sources import KeyGone, SourceError, SourceMisconfigured, SourceUnavailable, UnprintedKeys
from ese.sources.connection import Connection, Reply, quoted
from ese.sources.settings import Settings

__all__ = ["Etsi014", "Settings"]

_USUAL_KEY_BITS = 256
_USUAL_BATCH = 128
_REPLIES_BEFORE_GROWING = 32
_BUSY = (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS)
_REFUSED = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND)


class Status(NamedTuple):
    """Hints, under the standard's names. What is missing or makes no sense is 0."""

    key_size: int
    stored_key_count: int
    max_key_count: int
    max_key_per_request: int


class Etsi014:
    """A `KeySource`. It connects on first use, and threads may share it.

    `timeout` bounds each wait on the network, and `patience` the backing off from a busy manager, in seconds.
    """

    def __init__(self, settings: Settings, *, timeout: float = 15, patience: float = 2) -> None:
        self.settings = settings
        self._connection = Connection(settings, timeout)
        self.simulated = self._connection.simulated
        self.physical = settings.physical and not self.simulated
        self.one_batch = settings.one_batch
        self._patience = patience
        self._lock = threading.Lock()
        self._known_status: Status | None = None
        self._key_bits = settings.key_bits
        self._learned_batch = limits.MAX_KEYS_PER_REQUEST
        self._replies = 0
        self._has_drawn = False
        self._collected: dict[str, bytes] = {}
        self._salt = os.urandom(16)
        self._recent: OrderedDict[bytes, str | None] = OrderedDict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._collected.clear()
        self._connection.close()

    def check(self) -> None:
        """Raises unless the manager is the expected one, and accepts this site and its peer. Draws no key."""
        reply = self._connection.call("status")
        if reply.status != HTTPStatus.OK and reply.status not in _BUSY:
            raise self._failure(reply)

    def new_keys(self, size: int) -> Mapping[str, bytes]:
        if size <= 0:
            return UnprintedKeys({})
        with self._lock:
            number = min(self._batch(), -(-8 * size // self._expected_bits()))
            sized = {"size": self.settings.key_bits} if self.settings.key_bits else {}
            pauses, asked_again = self._pauses(), False
            while True:
                reply = self._connection.call("enc_keys", {"number": number} | sized)
                if reply.status == HTTPStatus.OK:
                    return UnprintedKeys(self._drawn(reply, number))
                if reply.status == HTTPStatus.BAD_REQUEST and number > 1:
                    number = self._shrink(number)
                elif reply.status in _BUSY:
                    if not next(pauses, False):
                        return UnprintedKeys({})
                    number = max(1, number // 4)  # it may never hold as many as were asked for
                elif reply.status == HTTPStatus.NOT_FOUND and number > 1:
                    number = max(1, number // 4)
                elif reply.status == HTTPStatus.NOT_FOUND:
                    self.check()  # with a wrong address or peer, the status is not found either
                    return UnprintedKeys({})
                elif reply.status == HTTPStatus.BAD_REQUEST and self._seems_empty():
                    self._learned_batch = limits.MAX_KEYS_PER_REQUEST
                    return UnprintedKeys({})
                elif reply.status == HTTPStatus.BAD_REQUEST and not asked_again:
                    asked_again = True  # the stock that its status shows may have only just come
                else:
                    raise self._failure(reply)

    def keys_by_id(self, ids: Sequence[str]) -> Mapping[str, bytes]:
        """Keys come only once, so those that arrive before a failure are kept for the next call."""
        with self._lock:
            missing = OrderedDict.fromkeys(key_id for key_id in ids if key_id not in self._collected)
            try:
                while missing:
                    keys = self._collect(list(islice(missing, self._batch())))
                    self._collected |= keys
                    for key_id in keys:
                        del missing[key_id]
            except KeyGone:
                for key_id in ids:
                    self._collected.pop(key_id, None)
                raise
            return UnprintedKeys({key_id: self._collected.pop(key_id) for key_id in dict.fromkeys(ids)})

    def _drawn(self, reply: Reply, number: int) -> dict[str, bytes]:
        keys = read_keys(reply.body)
        if len(keys) > number:
            raise bad_reply(f"{len(keys)} keys when asked for {number}")
        for key in keys.values():
            if self.settings.key_bits not in (None, 8 * len(key)):
                raise SourceMisconfigured(
                    f"{self._connection.name} sent a key of {8 * len(key)} bits when asked for "
                    f"{self.settings.key_bits}; set the key size to {8 * len(key)}, or leave it out"
                )
            self._key_bits = 8 * len(key)
        self._accept(keys, drawn=True)
        self._has_drawn = True
        return keys

    def _collect(self, ids: list[str]) -> dict[str, bytes]:
        """At least one of these keys."""
        pauses = self._pauses()
        while True:
            reply = self._connection.call("dec_keys", {"key_IDs": [{"key_ID": key_id} for key_id in ids]})
            if reply.status == HTTPStatus.BAD_REQUEST and len(ids) > 1:
                ids = ids[: self._shrink(len(ids))]
            elif reply.status not in _BUSY or not next(pauses, False):
                break
        if reply.status == HTTPStatus.OK:
            keys = read_keys(reply.body)
            if not keys.keys() <= set(ids):
                raise bad_reply("a key that was not asked for")
            if keys:
                self._accept(keys, drawn=False)
                return keys
        elif reply.status in _REFUSED:
            self._learned_batch = limits.MAX_KEYS_PER_REQUEST
            # The same codes stand for "no such key" and for "no such caller".
            if (status := self._connection.call("status")).status in _REFUSED:
                raise self._failure(status)
        else:
            raise self._failure(reply)
        raise KeyGone(
            f"{self._connection.name} no longer has this key ({_summary(reply)}); "
            "it gives each key once, so the sender must fill again"
        )

    def _accept(self, keys: dict[str, bytes], *, drawn: bool) -> None:
        """Refuses key that came before, unless it is the peer's and was asked for again by its id."""
        for key_id, key in keys.items():
            digest = hashlib.blake2s(key, key=self._salt, digest_size=16).digest()
            if digest in self._recent and (drawn or self._recent[digest] != key_id):
                raise bad_reply("the same key twice")
            self._recent[digest] = None if drawn else key_id
            if len(self._recent) > limits.REMEMBERED_KEYS:
                self._recent.popitem(last=False)
        self._replies += 1
        if self._replies % _REPLIES_BEFORE_GROWING == 0:  # the refusal may have meant only low stock
            self._learned_batch = min(2 * self._learned_batch, limits.MAX_KEYS_PER_REQUEST)

    def _status(self) -> Status:
        if self._known_status is None:
            reply = self._connection.call("status")
            if reply.status in _BUSY:
                return read_status(b"")
            self._known_status = read_status(reply.body)
        return self._known_status

    def _expected_bits(self) -> int:
        return self._key_bits or self._status().key_size or _USUAL_KEY_BITS

    def _batch(self) -> int:
        status = self._status()
        hinted = min(status.max_key_per_request or _USUAL_BATCH, status.max_key_count or self._learned_batch)
        fitting = max(1, limits.MAX_REPLY_BYTES // self._expected_bits())
        return min(self.settings.keys_per_request or hinted, self._learned_batch, fitting)

    def _shrink(self, refused: int) -> int:
        self._learned_batch, self._replies = refused // 2, 0
        return self._learned_batch

    def _seems_empty(self) -> bool:
        """The standard has no code for "empty", and some managers use the one for a bad request."""
        if self._has_drawn:
            return True
        reply = self._connection.call("status")
        status = read_status(reply.body)
        usual_size = self.settings.key_bits in (None, status.key_size)
        return reply.status == HTTPStatus.OK and usual_size and not status.stored_key_count

    def _pauses(self) -> Iterator[bool]:
        """Each step sleeps twice as long as the last, until patience is spent."""
        pause, deadline = 0.02, time.monotonic() + self._patience
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(pause, left))
            pause *= 2
            yield True

    def _failure(self, reply: Reply) -> SourceError:
        said = f"{self._connection.name} answered with {_summary(reply)}"
        if reply.status in _BUSY or reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return SourceUnavailable(f"{said}; try again later")
        if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return SourceMisconfigured(f"{said}; check that it knows this site's certificate and its peer")
        if reply.status == HTTPStatus.BAD_REQUEST:
            return SourceMisconfigured(f"{said}; check the peer's SAE id and the key size")
        return SourceMisconfigured(f"{said}; check the address and the peer's SAE id")


def _summary(reply: Reply) -> str:
    return f"status {reply.status}{read_message(reply.body)}"


def read_status(body: bytes) -> Status:
    values = map(_object(body).get, Status._fields)
    return Status(*(value if type(value) is int and value > 0 else 0 for value in values))


def read_keys(body: bytes) -> dict[str, bytes]:
    entries = _object(body).get("keys")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise bad_reply("something other than a list of keys")
    keys = {_key_id(entry.get("key_ID")): _key(entry.get("key")) for entry in entries}
    if len(keys) < len(entries):
        raise bad_reply("two keys under one id")
    return keys


def read_message(body: bytes) -> str:
    """The manager's own explanation, ready to follow a status code, or nothing."""
    message = _object(body).get("message")
    return f", {quoted(message)}" if isinstance(message, str) and message else ""


def bad_reply(what: str) -> SourceError:
    return SourceError(f"the key manager sent {what}, so its reply was not used; tell its operator")


def _object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):  # a JSON error holds the whole document
        if isinstance(value := json.loads(body), dict):
            return value
    return {}


def _key_id(value: object) -> str:
    if isinstance(value, str) and value.isprintable() and 0 < len(value.encode()) <= limits.MAX_KEY_ID_BYTES:
        return value
    raise bad_reply(f"a key id that is not printable text of at most {limits.MAX_KEY_ID_BYTES} bytes")


def _key(value: object) -> bytes:
    key = None
    if isinstance(value, str):
        with suppress(ValueError):
            key = b64decode("".join(value.split()), validate=True)  # some encoders wrap their lines
    if key is None:
        raise bad_reply("a key that is not base64")
    if not limits.MIN_SOURCE_KEY_BITS <= 8 * len(key) <= limits.MAX_SOURCE_KEY_BITS:
        raise bad_reply(f"a key of {8 * len(key)} bits")
    if key.count(key[0]) == len(key):
        raise bad_reply("a key that is one byte repeated")
    return key
