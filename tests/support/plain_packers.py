"""The packers' streams as docs/format.md gives them, written without `ese`. A bad stream fails an assert."""

import re
import struct
from bisect import bisect
from collections import defaultdict
from itertools import accumulate, count

import imagecodecs
import numpy as np
import zstandard

DICOM = "<IIHBIBBBBBIH"
DICOM_FIELDS = (
    "start rows columns colours run width swapped less_green less_above has_stray levels strip_rows"
)
BATCH = 1 << 18


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size : self.at]

    def integer(self, size):
        return int.from_bytes(self.take(size), "little")

    def fields(self, layout):
        return struct.unpack(layout, self.take(struct.calcsize(layout)))


def unpack(packer, body, source):
    assert packer <= 3
    chunk = body if packer == 0 else (zstd, fastq, dicom)[packer - 1](body, source)
    assert len(chunk) == source
    return chunk


def zstd(frame, size):
    assert zstandard.frame_content_size(frame) == size
    return zstandard.ZstdDecompressor().decompress(frame, allow_extra_data=False)


def dicom(body, source):
    stream = Cursor(body)
    start, rows, columns, colours, run, width, *flags, levels, strip_rows = stream.fields(DICOM)
    swapped, less_green, less_above, has_stray = flags
    size = colours * rows * columns * width
    assert colours in (1, 3) and width in (1, 2) and max(flags) <= 1 and 0 < size <= source - start
    assert run and rows * columns % run == 0 and 1 <= levels <= 256**width
    assert not (swapped and size % 2) and (colours == 3 or not less_green) and strip_rows * columns >= 1 << 15
    side = Cursor(zstd(stream.take(stream.integer(4)), source - size + levels * width + has_stray * size))
    around, sample = side.take(source - size), f"<u{width}"
    table = np.array(list(accumulate(side.integer(width) for _ in range(levels)))) % 256**width

    precision = 8 if levels <= 256 else 16
    rank = np.zeros((colours, rows, columns), np.int64)
    for strip in (plane[top : top + strip_rows] for plane in rank for top in range(0, rows, strip_rows)):
        coded = stream.take(stream.integer(4))
        assert coded.startswith(b"\xff\xd8\xff\xf7" + struct.pack(">HBHHB", 11, precision, *strip.shape, 1))
        strip[:] = imagecodecs.jpegls_decode(coded)
    assert not stream
    if less_above:
        rank = (rank + 2 ** (precision - 1)).cumsum(axis=1)
    if less_green:
        rank[::2] += rank[1] + 2 ** (precision - 1)
    rank = rank.reshape(colours, -1) % 2**precision
    assert rank.max() < levels
    samples = table[rank]
    if has_stray:
        samples ^= np.frombuffer(side.take(size), sample).reshape(colours, -1)
    raster, p = np.zeros(samples.size, sample), np.arange(rows * columns)
    for c in range(colours):
        raster[(p // run * colours + c) * run + p % run] = samples[c]
    return around[:start] + (raster.view("u2").byteswap() if swapped else raster).tobytes() + around[start:]


def fastq(body, source):
    stream, texts = Cursor(body), []
    while stream:
        size, coded_size, odd_size, packed_size = stream.fields("<4I")
        assert odd_size <= size <= min(source, 1 << 24) and bool(odd_size) == bool(packed_size)
        coded, packed = stream.take(coded_size), stream.take(packed_size)
        odd = packed and zstd(packed, odd_size)
        texts.append(_block(Symbols(coded), Cursor(odd), size) if coded else odd)
        assert len(texts[-1]) == size and len(texts) <= 1024
    return b"".join(texts)


class Symbols:
    """A context is named by any value that tells it from the others."""

    def __init__(self, coded):
        self.stream, self.index = Cursor(coded), BATCH
        self.waits, self.counts, self.starts = defaultdict(int), {}, {}

    def read(self, start):
        if self.index == BATCH:
            self.states, self.index = list(self.stream.fields("<4Q")), 0
        x, slot = divmod(self.states[self.index % 4], 1 << 15)
        s = bisect(start, slot) - 1
        x = (start[s + 1] - start[s]) * x + slot - start[s]
        self.states[self.index % 4] = x if x >= 1 << 31 else x << 32 | self.stream.integer(4)
        self.index += 1
        return s

    def symbol(self, context, n=16, prior=None):
        if not self.waits[context]:
            counts = self.counts.setdefault(context, [0] * n)
            leans = [1 + (p * ((6144 << 32) // (1 + sum(prior))) >> 32) for p in prior] if prior else [32] * n
            weights = [256 * seen + lean for seen, lean in zip(counts, leans, strict=True)]
            scale, below = ((32768 - n) << 32) // sum(weights), [0, *accumulate(weights)]
            self.starts[context] = [s + (below[s] * scale >> 32) for s in range(n)] + [32768]
            self.waits[context] = min(512, sum(counts) // 4 + (4 if prior else 1))
            if sum(counts) > 8192:
                counts[:] = [seen // 2 for seen in counts]
        s = self.read(self.starts[context])
        self.waits[context] -= 1
        self.counts[context][s] += not prior  # a score is counted at the end of its round
        return s

    def plain(self, bits):
        return self.read(range(0, 32769, 1 << 15 - bits))

    def byte(self, *use):
        high = self.symbol(use)
        return 16 * high + self.symbol((use, high))

    def number(self, *use):
        digits, value = self.symbol(use), 0
        assert digits <= 8
        for place in range(digits):
            value = 16 * value + self.symbol((use, digits, min(place, 2), value if place == 1 else 0))
        return value


def _block(symbols, odd, size):
    letters = b"ACGU" if symbols.symbol("letters") else b"ACGT"
    records, flags, widths, columns = [], 0, (0, 0), defaultdict(lambda: (b"\n", 0))
    while symbols.symbol("more"):
        flags = symbols.symbol(("flags", flags))
        before = odd.take(symbols.number("odd") if flags & 8 else 0)
        if flags & 4:
            widths = symbols.number("width"), symbols.number("width")
        length, name, kinds, previous = symbols.number("length"), _name(symbols, columns), b"", 0
        assert length <= size and len(records) < size
        while left := length - len(kinds):
            kind = symbols.byte("kind", previous)
            run = symbols.number("run", previous, kind >= 2) or left
            assert run <= left
            kinds, previous = kinds + bytes([kind]) * run, 1 + min(2, kind)
        records.append((before, flags, widths, name, kinds))
    bases = iter(_bases(symbols, sum(kind < 2 for *_, kinds in records for kind in kinds)))
    symbols.index = BATCH
    scores = _scores(symbols, bytearray(b"".join(bytes(len(kinds)) + b"\n" for *_, kinds in records)))
    assert not symbols.stream

    text = []
    for (before, flags, widths, name, kinds), line in zip(records, scores.split(b"\n")[:-1], strict=True):
        read = bytes(kind if kind >= 2 else letters[next(bases)] | 32 * kind for kind in kinds)
        lines = [b"@" + name, *_cut(read, widths[0]), b"+" + name * bool(flags & 2), *_cut(line, widths[1])]
        text += [before, *(each + (b"\r\n" if flags & 1 else b"\n") for each in lines)]
    return b"".join(text) + odd.data[odd.at :]


def _cut(line, width):
    return [line[at : at + width] for at in range(0, len(line), width)] if width and line else [line]


def _name(symbols, columns):
    name, method = b"", 0
    for i in count():
        field, latest = columns[column := min(i, 47)]
        method = symbols.symbol(("method", column, method, latest))
        assert method <= 3
        if method in (1, 2):
            digits = re.search(rb"\d{0,9}\Z", field[:-1])[0]
            digits = digits and b"%d" % int(digits)
            value = symbols.number("value", method, column) + (int(digits or 0) if method == 1 else 0)
            field = field[: -1 - len(digits)] + b"%d" % (value % 2**32) + field[-1:]
        if method == 3:
            field = b""
            while not field or field[-1:].isalnum():
                field += bytes([symbols.byte("text", column, min(len(field), 31))])
        columns[column], name = (field, method), name + field
        if field[-1] in b"\r\n":
            break
    return name[:-1]


def _rounds(places):
    lane = -(-places // 16)
    return (enumerate(range(first, places, lane)) for first in range(lane))


def _bases(symbols, places):
    bases = [0] * places
    if not symbols.plain(1):
        for at in range(0, places, 7):
            size = min(7, places - at)
            value = symbols.plain(2 * size)
            bases[at : at + size] = [value >> 2 * i & 3 for i in range(size)]
        return bases
    order = next((k for k in range(4, 11) if 4**k >= 8 * places), 11)
    histories, states = [0] * 16, defaultdict(int)
    for lanes in _rounds(places):
        for lane, at in lanes:
            history = histories[lane]
            bases[at] = base = symbols.symbol(("base", states[history]), 4)
            state = 4 * (states[history] or 1) + base
            states[history] = state if state < 128 else 64 + state % 64
            histories[lane] = (4 * history + base) % 4**order
    return bases


def _scores(symbols, places):
    """`places` has LF at each read's end, and 0 where a score belongs."""
    occurs = 0
    scores = [byte for byte in range(33, 127) if (occurs := bool(symbols.symbol(("occurs", occurs))))]
    a, b, c = ([v % 16 for v in accumulate(symbols.symbol("level") for _ in range(256))] for _ in range(3))
    n = len(scores)
    assert n * n * (max(a) + 1) * (max(b) + 1) * (max(c) + 1) <= 1 << 22 and (n or all(places))
    histories, priors = [(0,) * 5] * 16, defaultdict(lambda: [0] * n)
    for lanes in _rounds(len(places)):
        coded = []
        for lane, at in lanes:
            if places[at]:
                histories[lane] = (0,) * 5
                continue
            r1, r2, r3, mean, place = histories[lane]
            context = "score", r1, a[r2 + r3], b[mean // 256], c[place]
            rank = symbols.symbol(context, n, priors[r1])
            places[at], v = scores[rank], rank * (65535 // n)
            histories[lane] = rank, r1, r2, (15 * mean + v) // 16 if place else v, min(255, place + 1)
            coded.append((context, r1, rank))
        for context, r1, rank in coded:
            symbols.counts[context][rank] += 1
            priors[r1][rank] += 1
    return bytes(places)
