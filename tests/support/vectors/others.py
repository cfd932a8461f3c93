"""Faults of key files, manifests, receipts and profiles."""

import hashlib
import json
import struct

from vectors.forge import HELD, Vector, flipped, key_file, record

MOST = 2**32 - 1
BLOCK = b"new".ljust(16)


def vectors():
    for suffix, group in {
        "key": key_files,
        "manifest": manifests,
        "receipt": receipts,
        "json": profiles,
    }.items():
        for name, data, *expected in group():
            yield Vector(f"{group.__name__}-{name}.{suffix}", data, *expected)


def key_files():
    records = [record(BLOCK, 32, 64), record(BLOCK, 96, 64)]
    sound = key_file(records)
    yield "control", sound, None
    yield "copied-as-text", sound.replace(b"\r\n", b"\n"), "not a key file"
    yield "newer", key_file(records, version=2), "format 2.*upgrade ese", "FileError"
    yield "contradicts-the-pool", key_file([record(HELD, 64, 32, bytes(32))]), "contradicts"
    for name, data in {
        "version-0": key_file(records, version=0),
        "cut-in-header": sound[:19],
        "cut-between-records": sound[: -len(records[1])],
        "cut-in-checksum": sound[:-1],
        "trailing-byte": sound + b"\0",
        "flipped-block": flipped(sound, 20),
        "flipped-key": flipped(sound, -9),
        "count-low": key_file(records, count=1),
        "count-huge": key_file(records, count=2**64 - 1),
        "unsorted": key_file(records[::-1]),
        "overlapping": key_file([records[0], record(BLOCK, 95, 64)]),
        "in-the-id": key_file([record(BLOCK, 31, 64)]),
        "past-every-block": key_file([record(BLOCK, 2**48 - 63, 64)]),
        "length-0": key_file([record(BLOCK, 64, 0)]),
        "length-past-limit": key_file([record(BLOCK, 64, 2**18 + 1)]),
        "length-huge": key_file([record(BLOCK, 64, MOST, b"key")]),
    }.items():
        yield name, data, "cut or altered"


def _wrap(magic, records, version=2, count=None, listed=bytes(4)):
    listed += bytes(4) if version > 1 and b"receipts" in magic else b""  # its second list
    body = (
        struct.pack("<14sH8sI", magic, version, bytes(8), count or len(records)) + b"".join(records) + listed
    )
    return body + hashlib.sha256(body).digest()[:16]


def _lists(magic, entry):
    yield "control", _wrap(magic, [entry]), None
    yield "control-version-1", _wrap(magic, [entry], version=1, listed=b""), None
    yield "control-listed", _wrap(magic, [entry], listed=b"\1\0\0\0" + b"s" * 16), None
    yield "newer", _wrap(magic, [entry], version=3), "version 3"
    yield "list-in-version-1", _wrap(magic, [entry], version=1), "bytes follow"
    yield "list-cut", _wrap(magic, [entry], listed=b"\1\0\0\0"), "cut short"
    yield "list-too-long", _wrap(magic, [entry], listed=b"\xff" * 4), "lists over"
    yield "listed-and-recorded", _wrap(magic, [entry], listed=b"\1\0\0\0" + BLOCK), "block twice"
    yield "copied-as-text", _wrap(magic, [entry]).replace(b"\r\n", b"\n"), "copied as text"
    yield "flipped", flipped(_wrap(magic, [entry]), 30), "checksum"
    yield "cut", _wrap(magic, [entry[:-1]]), "cut short"
    yield "trailing-byte", _wrap(magic, [entry + b"\0"]), "bytes follow"
    yield "block-twice", _wrap(magic, [entry, entry]), "block twice"
    for count in (2**16 + 1, MOST):
        yield f"count-{count}", _wrap(magic, [entry], count=count), "lists over"


def manifests():
    magic = b"ese-manifest\r\n"

    def offer(size=128, count=1, coding=0, ids=bytes(16)):
        return struct.pack("<16sIIB", BLOCK, size, count, coding) + ids

    yield from _lists(magic, offer())
    for field, value in [("size", 2**22 + 1), ("size", MOST), ("count", 0), ("count", MOST), ("coding", 3)]:
        yield f"block-{field}-{value}", _wrap(magic, [offer(**{field: value})]), "out of range"
    yield "key-twice", _wrap(magic, [offer(count=2, ids=bytes(32))]), "key twice"
    yield "id-too-long", _wrap(magic, [offer(coding=2, ids=b"\0\1" + b"x" * 256)]), "bytes long"
    yield "id-not-text", _wrap(magic, [offer(coding=2, ids=b"\1\0\xff")]), "UTF-8"


def receipts():
    magic = b"ese-receipts\r\n"
    yield from _lists(magic, BLOCK + b"\1" + b"t" * 16)
    yield "state-2", _wrap(magic, [BLOCK + b"\2" + bytes(16)]), "neither held nor lost"
    yield "lost-with-tag", _wrap(magic, [BLOCK + b"\0" + b"t" * 16]), "neither held nor lost"


def profiles():
    def profile(ratio=0.5, **changes):
        members = {"format": "ese-profile", "version": 1, "kinds": {"fastq": {"ratio": ratio}}}
        return json.dumps(members | changes).encode()

    yield "control", profile(), None
    yield "newer", profile(version=2), "another version", "UsageError"
    for name, data in {
        "other-format": profile(format="other"),
        "cut": profile()[:-1],
        "kinds-as-list": profile(kinds=[]),
        "nested": b"[" * 60_000,
        "past-limit": profile().ljust(2**16 + 1),
        **{f"ratio-{ratio}": profile(ratio) for ratio in (-0.1, 1.1, float("nan"), True, "0.5")},
    }.items():
        yield name, data, "not a valid profile", "UsageError"
