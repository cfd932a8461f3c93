"""The protocol as two key managers speak it, with their quirks, and the key that they share."""

import json
import os
import threading
import time
import uuid
from base64 import b64encode
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ese.errors import UsageError
from ese.sources.settings import API_PATH

QUIRKS = {
    "zero-stock": "status reports no keys while there are some",
    "zero-limits": "status reports 0 for every limit",
    "wrong-status": "status reports sizes and limits that do not hold",
    "numeric-ids": "SAE ids are numbers",
    "ignore-query": "a GET for keys gives one key of the usual size",
    "ignore-request": "so does a POST",
    "shuffle": "dec_keys answers in another order",
    "one-batch": "enc_keys destroys the batch that the peer has not collected",
    "gone-401": "key that is gone gives 401, not 400",
    "empty-400": "too little key gives 400, not 503",
    "not-found": "no key, key that is gone and an unknown peer all give 404",
    "html-401": "a 401 has an HTML body",
    "silent-refusal": "the other site's certificate ends the connection, with no alert or reply",
    "extensions": "replies hold further fields",
    "hang-up": "the connection closes unannounced after each reply",
}


@dataclass
class Behaviour:
    """Both managers follow this. Fields may be changed while they run."""

    key_bits: int = 256
    min_key_bits: int = 64
    max_key_bits: int = 1024
    keys_per_request: int = 128
    capacity: int = 100_000  # keys of `key_bits` that the link can hold in stock
    rate: float | None = None  # bits a second, shared by both directions; None for no limit
    quirks: Collection[str] = ()
    lose_every: int = 0  # every so many deliveries, the key is handed out and the reply is not sent

    def __post_init__(self) -> None:
        if unknown := set(self.quirks) - QUIRKS.keys():
            raise UsageError(f"no quirk is called {min(unknown)!r}; choose from {', '.join(QUIRKS)}")
        if self.key_bits % 8 or not self.min_key_bits <= self.key_bits <= self.max_key_bits:
            raise UsageError(
                f"the key size must be a multiple of 8 from {self.min_key_bits} to {self.max_key_bits} bits"
            )


Json = dict[str, Any]
Response = tuple[int, Json | str]  # text is HTML

KME_IDS = ("kme-a", "kme-b")


class _Rejected(Exception):
    """A status code and a message."""


class Managers:
    """Sites are numbered 0 and 1."""

    def __init__(self, behaviour: Behaviour) -> None:
        self.behaviour = behaviour
        self.sae_ids = ("1", "2") if "numeric-ids" in behaviour.quirks else ("sae-a", "sae-b")
        self.calls: Counter[str] = Counter()
        self.lose: Counter[str] = Counter()
        self.busy = 0
        self._lock = threading.Lock()
        self._waiting_for: tuple[dict[str, bytes], ...] = ({}, {})
        self._bits = 0.0
        self._counted_at = time.monotonic()
        self._deliveries = 0

    def answer(self, site: int, caller: list[str], target: str, body: bytes | None) -> Response | None:
        """The reply to a GET, or to a POST of `body`. None if it is lost."""
        url = urlsplit(target)
        peer, _, call = url.path.removeprefix(API_PATH + "/").partition("/")
        with self._lock:
            self.calls[call] += 1
            try:
                if call not in ("status", "enc_keys", "dec_keys"):
                    raise _Rejected(404, "no such call")
                if self.sae_ids[site] not in caller:
                    raise _Rejected(401, "this SAE is not registered here")
                if unquote(peer) != self.sae_ids[1 - site]:
                    raise self._lacking(400, "no link to that SAE")
                if call == "status":
                    return 200, self._extended(self._status(site), "status")
                if self.busy:
                    self.busy -= 1
                    raise _Rejected(503, "busy")
                request = self._from_query(url.query) if body is None else json.loads(body or "{}")
                keys = self._draw(site, request) if call == "enc_keys" else self._collect(site, request)
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                return 400, {"message": "malformed request"}
            except _Rejected as refusal:
                status, message = refusal.args
                if status == 401 and self._has("html-401"):
                    return status, "<!doctype html>\n<h1>Unauthorized</h1>\n"
                return status, {"message": message}
            if self._loses(call):
                return None
        entries = [{"key_ID": key_id, "key": b64encode(key).decode()} for key_id, key in keys.items()]
        return 200, self._extended({"keys": [self._extended(e, "key") for e in entries]}, "key_container")

    def _has(self, quirk: str) -> bool:
        return quirk in self.behaviour.quirks

    def _lacking(self, status: int, message: str) -> _Rejected:
        return _Rejected(404 if self._has("not-found") else status, message)

    def _extended(self, fields: Json, name: str) -> Json:
        return fields | {f"{name}_extension": {"simulated": True}} if self._has("extensions") else fields

    def _from_query(self, query: str) -> Json:
        fields = dict(parse_qsl(query))
        if "key_ID" in fields:
            return {"key_IDs": [fields]}
        return {} if self._has("ignore-query") else {name: int(value) for name, value in fields.items()}

    def _loses(self, call: str) -> bool:
        self._deliveries += 1
        if self.lose[call] > 0:
            self.lose[call] -= 1
            return True
        return bool(self.behaviour.lose_every) and self._deliveries % self.behaviour.lose_every == 0

    def _stock_bits(self) -> float:
        full, rate = self.behaviour.capacity * self.behaviour.key_bits, self.behaviour.rate
        now = time.monotonic()
        self._bits = full if rate is None else min(full, self._bits + rate * (now - self._counted_at))
        self._counted_at = now
        return self._bits

    def _status(self, site: int) -> Json:
        behaviour = self.behaviour
        limits = {
            "max_key_count": behaviour.capacity,
            "max_key_per_request": behaviour.keys_per_request,
            "max_key_size": behaviour.max_key_bits,
            "min_key_size": behaviour.min_key_bits,
        }
        sae_ids = [int(sae_id) if sae_id.isdigit() else sae_id for sae_id in self.sae_ids]
        stored = 0 if self._has("zero-stock") else int(self._stock_bits() // behaviour.key_bits)
        status = limits | {
            "source_KME_ID": KME_IDS[site],
            "target_KME_ID": KME_IDS[1 - site],
            "master_SAE_ID": sae_ids[site],
            "slave_SAE_ID": sae_ids[1 - site],
            "key_size": behaviour.key_bits,
            "stored_key_count": stored,
            "max_SAE_ID_count": 0,
        }
        if self._has("zero-limits"):
            status |= dict.fromkeys([*limits, "key_size", "stored_key_count"], 0)
        if self._has("wrong-status"):
            status |= {name: 8 * limit for name, limit in limits.items()}
            status["key_size"] = behaviour.key_bits // 2
        return status

    def _draw(self, site: int, request: Json) -> dict[str, bytes]:
        behaviour = self.behaviour
        if self._has("ignore-request"):
            request = {}
        number, bits = request.get("number", 1), request.get("size", behaviour.key_bits)
        if number not in range(1, behaviour.keys_per_request + 1):
            raise _Rejected(400, "number is out of range")
        if bits % 8 or not behaviour.min_key_bits <= bits <= behaviour.max_key_bits:
            raise _Rejected(400, "size is not supported")
        if self._stock_bits() < number * bits:
            raise self._lacking(400 if self._has("empty-400") else 503, "not enough key")
        keys = {str(uuid.uuid4()): os.urandom(bits // 8) for _ in range(number)}
        self._bits -= number * bits
        if self._has("one-batch"):
            self._waiting_for[1 - site].clear()
        self._waiting_for[1 - site].update(keys)
        return keys

    def _collect(self, site: int, request: Json) -> dict[str, bytes]:
        ids = list(dict.fromkeys(entry["key_ID"] for entry in request["key_IDs"]))
        if not 0 < len(ids) <= self.behaviour.keys_per_request:
            raise _Rejected(400, "number is out of range")
        waiting = self._waiting_for[site]
        if not all(key_id in waiting for key_id in ids):
            raise self._lacking(401 if self._has("gone-401") else 400, "one or more keys are not found")
        return {key_id: waiting.pop(key_id) for key_id in (ids[::-1] if self._has("shuffle") else ids)}
