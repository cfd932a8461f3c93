"""Faults of the container. CRCs and tags are sound unless they are the fault."""

import hashlib

import plain_container as plain
from samples import noise
from vectors.forge import (
    ABSENT,
    BURNED,
    HELD,
    MASKLESS,
    PAD_OFFSET,
    PUBLIC,
    Chunk,
    Vector,
    container,
    flipped,
    forge,
    retag,
)

ONE, THREE, FIVE = ([Chunk(noise(1024, n)) for n in range(count)] for count in (1, 3, 5))
STRING = {"field": (17, 6, 205), "key_bytes": 40}
BIAS = {"field": (127, 2, 1), "key_bytes": 64, "header": {"scheme": 2, "security": 128}}
OUTSIDE = {"flags": 2, "digest": hashlib.sha256(PUBLIC[:256]).digest()}
HUGE = 2**64 - 1
TAGS, ORDER, CUT, NAMEABLE = "tags do not match", "out of order", "cut short", "no file may use"


def vectors():
    for group in (controls, cuts, flips, orders, headers, heads, pads, key_references):
        for name, data, *expected in group():
            yield Vector(f"{group.__name__}-{name}.ese", data, *expected)


def controls():
    yield "one-time-pad", container(FIVE), None
    yield "public-string", container(THREE, **STRING), None
    yield "small-bias", container(THREE, **BIAS), None
    yield "public-file", container(THREE, **STRING, header=OUTSIDE), None
    yield "empty", container([Chunk(b"")]), None
    yield "largest-chunk", container(ONE, header={"chunk": 1 << 31}), None


def _parts(frame):
    sizes = {"head": 109, "crc": 4, "ranges": 32, "ranges-crc": 4, "x": len(frame.x), "label": 17}
    at = frame.start
    for part, size in (sizes | {"body": frame.packed, "gcm-tag": 16, "tag": 16, "length": 8}).items():
        if size:
            yield part, at
        at += size


def cuts():
    blob = container(THREE, **STRING)
    yield "to-nothing", b"", "not an ese file"
    for size in (8, 9, 96):
        yield f"header-at-{size}", blob[:size], CUT
    for frame in plain.parse(blob)[1]:
        for part, at in _parts(frame):
            yield f"frame-{frame.number}-before-{part}", blob[:at], CUT
    yield "last-byte", blob[:-1], CUT


def flips():
    header, frames = forge(ONE, **STRING)
    blob = plain.assemble(header, frames)
    for part, at in {"header": 21, "header-crc": 93}.items():
        yield part, flipped(blob, at), "CRC"
    for part, at in _parts(frames[0]):
        cause = "CRC" if at < 97 + 149 else "its length" if part == "length" else TAGS
        yield part, flipped(blob, at), cause
    frames[0].sealed = flipped(frames[0].sealed, -1)
    retag(header, frames[0])
    yield "gcm-tag-alone", plain.assemble(header, frames), TAGS
    yield "copied-as-text", blob.replace(b"\r\n", b"\n"), "not an ese file"
    yield "checksum", container([ONE[0]._replace(checksum=bytes(16))]), "checksum is wrong"
    yield "content", container([ONE[0]._replace(body=flipped(ONE[0].source, 0))]), "checksum is wrong"


def orders():
    header, frames = forge(FIVE)
    blob = plain.assemble(header, frames)
    for name, order in {
        "swapped-first": "10234", "swapped-middle": "02134", "swapped-last": "01243",
        "repeated-first": "001234",
        "repeated-middle": "012234", "dropped-first": "1234", "dropped-middle": "0134", "last-alone": "4",
    }.items():  # fmt: skip
        yield name, plain.assemble(header, [frames[int(n)] for n in order]), ORDER
    yield "dropped-last", plain.assemble(header, frames[:-1]), CUT
    for name, rest in {"zero": b"\0", "line": b"\n", "frame": blob[frames[4].start :], "file": blob}.items():
        yield f"trailing-{name}", blob + rest, "after its last frame"
    other, theirs = forge(FIVE[::-1], header={"file_id": b"another file    "})
    for n in (0, 2, 4):
        yield f"spliced-frame-{n}", plain.assemble(header, [*frames[:n], theirs[n], *frames[n + 1 :]]), TAGS
    yield "spliced-header", plain.assemble(other, frames), TAGS
    yield "sealed-without-last-flag", container(ONE, frame={"flags": 0}), CUT
    yield "sealed-with-early-last-flag", container(THREE, frame={"flags": 1}), "after its last frame"
    for link in ("number", "skip_offset", "public_offset", "public_start"):
        yield f"sealed-with-wrong-{link}", container(THREE, at=2, frame={link: 1}), ORDER

    # What a forger without key can do: mend the links, flags and CRCs.
    frames[1].flags = 1
    yield "early-frame-made-last", plain.assemble(header, frames[:2]), TAGS
    vars(frames[4]).update(plain.links(frames[:1]))
    yield "dropped-and-renumbered", plain.assemble(header, [frames[0], frames[4]]), TAGS
    for field, value in {"flags": 5, "security": 129, "chunk": 2048, "scheme": 2, "seal_offset": 512}.items():
        header, frames = forge(ONE)
        setattr(header, field, value)
        yield f"header-with-other-{field}", plain.assemble(header, frames), TAGS


def headers():
    for field, values, cause in [
        ("version", [0], "impossible version"),
        ("version", [2, 255], "version .*newer ese"),
        ("scheme", [0, 3], "newer ese"),
        ("flags", [8, 128], "newer ese"),
        ("security", [0, 1025, 65535], "security level"),
        ("chunk", [0, 1023, 2**31 + 1, HUGE], "chunk size"),
    ]:
        for value in values:
            yield f"{field}-{value}", container([Chunk(b"")], header={field: value}), cause
    yield "magic", container(ONE, header={"magic": b"\x89PNG\r\n\x1a\n"}), "not an ese file"
    yield "needless-digest", container(ONE, header={"digest": b"x" * 32}), "impossible public file"
    yield "small-bias-with-x", container(ONE, header=OUTSIDE | {"scheme": 2}), "impossible public file"
    wrong = container(ONE, **STRING, header=OUTSIDE | {"digest": b"x" * 32})
    yield "other-public-file", wrong, "not the one used", "PublicFileError"
    altered = container(ONE, **STRING, header=OUTSIDE, frame={"digest": b"x" * 16})
    yield "altered-public-file", altered, "altered within", "PublicFileError"


def heads():
    for field, values, cause in [
        ("flags", [3, 129], "set of flags"),
        ("source", [1025, HUGE], "source length"),
        ("packed", [0, 1025, HUGE], "packed length"),
        ("public", [0, 1024, 1026, HUGE], "length of X"),
        ("count", [0, 2**20 + 1, 2**32 - 1], "number of key ranges"),
        ("count", [2**20], CUT),
        ("number", [2**32, HUGE], "frame number"),
        ("length", [0, HUGE], "its length"),
    ]:
        for value in values:
            yield f"{field}-{value}", container(ONE, **STRING, frame={field: value}), cause
    yield "short-middle-chunk", container([Chunk(b"short"), *ONE]), "source length"
    yield "empty-last-chunk", container([*ONE, Chunk(b"")]), "source length"
    claim = {"source": 1 << 31, "packed": 1 << 31, "ranges": [(HELD, PAD_OFFSET, 17 + (1 << 31))]}
    yield "claims-2-GiB", container(ONE, header={"chunk": 1 << 31}, frame=claim), CUT


def pads():
    for name, field in {
        "reducible": (31, 2, 255), "even-stretch": (17, 6, 410), "prime-not-of-the-order": (2, 1, 3**7),
        "x-is-a-power": (9, 6, 343), "c-above-b": (6, 28, 205), "c-zero": (20, 0, 205),
    }.items():  # fmt: skip
        yield f"certificate-{name}", container(ONE, field=field, key_bytes=40), "certificate is false"
    for name, field in {"reducible": (255, 2, 1), "base-too-large": (383, 260, 1)}.items():
        options = BIAS | {"field": field, "key_bytes": 2 * -(-(2 * field[0] + field[1]) // 8)}
        yield f"small-bias-certificate-{name}", container(ONE, **options), "certificate is false"
    # True but for the limit: the prime 178481 divides 2^23 - 1.
    options = {"field": (8, 7, 178481), "key_bytes": 40, "header": {"chunk": 1 << 18}, "x": noise(1 << 19)}
    yield "certificate-prime-too-large", container([Chunk(noise(1 << 18))], **options), "certificate is false"
    for name, options, cause in [
        ("field-below-chunk", STRING | {"field": (5, 2, 675)}, "field size"),
        ("field-past-limit", STRING | {"field": (81, 28, 93)}, "field size"),
        ("stretch-0", STRING | {"frame": {"stretch": 0}}, "field size"),
        ("stretch-huge", STRING | {"frame": {"stretch": HUGE}}, "field size"),
        ("key-below-security", STRING | {"key_bytes": 31}, "key length"),
        ("key-as-long-as-chunk", STRING | {"key_bytes": 1024}, "key length"),
        ("small-bias-field-below-256", BIAS | {"field": (3, 2, 25), "key_bytes": 50}, "field size"),
        ("small-bias-below-security", BIAS | {"header": {"scheme": 2, "security": 252}}, "key length"),
        ("small-bias-short-key", BIAS | {"key_bytes": 62}, "key length"),
        ("small-bias-long-key", BIAS | {"key_bytes": 66}, "key length"),
        ("small-bias-with-x", BIAS | {"frame": {"public": 32}}, "length of X"),
        ("one-time-short", {"key_bytes": 1023}, "key length"),
        ("one-time-long", {"key_bytes": 1025}, "key length"),
        ("one-time-with-x", {"frame": {"public": 1}}, "length of X"),
    ]:
        yield name, container(ONE, **options), cause


def key_references():
    for name, block, offset, *expected in [
        ("in-the-id", HELD, 0, NAMEABLE),
        ("in-the-mask", HELD, 32, NAMEABLE),
        ("past-every-block", HELD, 1 << 48, NAMEABLE),
        ("past-its-block", HELD, 1 << 40, "not in the pool", "KeyNotFound"),
        ("absent", ABSENT, 128, "not in the pool", "KeyNotFound"),
        ("burned", BURNED, 128, "was burned", "KeyNotFound"),
    ]:
        yield f"seal-{name}", container(ONE, header={"seal_block": block, "seal_offset": offset}), *expected
        yield f"tag-{name}", container(ONE, frame={"tag_block": block, "tag_offset": offset}), *expected
        yield f"pad-{name}", container(ONE, frame={"ranges": [(block, offset, 1041)]}), *expected
    yield "seal-misaligned", container(ONE, header={"seal_offset": 513}), "key slot"
    yield "tag-misaligned", container(ONE, frame={"tag_offset": 513}), "key slot"
    yield "mask-absent", container(ONE, frame={"tag_block": MASKLESS}, masked=False), "not in", "KeyNotFound"
    yield "empty-range", container(ONE, frame={"ranges": [(HELD, 64, 0), (HELD, 512, 1041)]}), "key range"
    yield "huge-range", container(ONE, frame={"ranges": [(HELD, 512, HUGE)]}), "key length"
    # These forgers have broken AES, and know the pad from a known plaintext. They lack only the mask.
    known = {"tag_offset": PAD_OFFSET + 32}
    yield "tag-key-from-known-pad", container(ONE, frame=known, masked=False), TAGS
    yield "tag-key-unmasked", container(ONE, masked=False), TAGS
