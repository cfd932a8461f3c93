"""Reads a key manager's replies, and trusts nothing in them."""

import json
import re
from base64 import b64decode
from contextlib import suppress
from typing import Any, NamedTuple

from ese import limits
from ese.sources.interface import SourceError
from ese.text import shown

_MAY_BE_KEY = re.compile(r"[\w+/]{10,}=+|[A-Za-z0-9+/]{20,}|[0-9A-Fa-f]{16,}")
_MAX_QUOTED = 200


class Status(NamedTuple):
    """Hints, under the standard's names. What is missing or makes no sense is 0."""

    key_size: int
    stored_key_count: int
    max_key_count: int
    max_key_per_request: int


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


def quoted(words: str) -> str:
    """A server's words on one short line, with no control character and nothing that looks like key."""
    text = words[: 4 * _MAX_QUOTED].encode(errors="replace").decode()  # JSON allows lone surrogates
    return f'"{shown(_MAY_BE_KEY.sub("...", text)[:_MAX_QUOTED])}"'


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
