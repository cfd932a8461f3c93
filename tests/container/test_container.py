import io
import tracemalloc

import pytest

import ese
import plain_container as plain
from ese.keyranges import KeyRange
from ese.pool import keys_of
from ese.pool.keys import KeyReader
from samples import bases, fastq, noise


def key_reader(pool):
    def read_key(block, offset, length):
        if offset == 32:  # the mask, which the pool shows only within a tag key
            slot = KeyRange(block, 64, 32)
            return plain.xor(keys_of(pool).read_tag_key(slot), keys_of(pool).read_slot(slot))
        return bytes(keys_of(pool).read([KeyRange(block, offset, length)]))

    return read_key


@pytest.fixture
def blob(pool):
    return ese.encrypt(fastq(20), pool=pool, chunk="1K", entropy=0.9, scheme="public-string")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (b"", {}),
        (bases(7000), {}),
        (noise(1024) + b"a" * 900 + bases(3000), {"chunk": "1K"}),
        (noise(2500), {"chunk": "1K", "no_pack": True, "entropy": 0.875}),
    ],
    ids=["empty", "general", "mixed", "asserted"],
)
@pytest.mark.parametrize("way", ["public-string", "small-bias", "public file"])
def test_a_decryptor_written_from_the_format_page_agrees(pool, tmp_path, data, options, way):
    (tmp_path / "x").write_bytes(public := noise(10_000, "x"))
    choice = {"public": tmp_path / "x"} if way == "public file" else {"scheme": way}
    blob = ese.encrypt(data, pool=pool, credit_general=True, **options, **choice)
    assert plain.decrypt(blob, key_reader(pool), public) == data
    assert ese.decrypt(blob, pool=pool, public=tmp_path / "x") == data


def test_links_lead_to_earlier_frames_and_x_is_stored_once(pool):
    sizes = [100, 100, 400, 200, 200, 800, 100, 900, 100, 100, 100, 100, 100]
    data = b"".join(noise(size, seed).ljust(1024) for seed, size in enumerate(sizes))
    _, frames = plain.parse(ese.encrypt(data, pool=pool, chunk="1K", entropy=0.9, scheme="public-string"))
    assert [frame.number for frame in frames] == list(range(len(sizes)))
    assert [frame.flags for frame in frames] == [0] * (len(sizes) - 1) + [1]
    for number, frame in enumerate(frames[1:], 1):
        assert frame.skip_offset == frames[number & (number - 1)].start
        assert frame.public_offset == max(earlier.start for earlier in frames[:number] if earlier.x)
        assert frame.public_start == sum(len(earlier.x) for earlier in frames[:number])
    longest = max((2 * frame.b + frame.c) * frame.stretch for frame in frames)
    assert sum(len(frame.x) for frame in frames) == (longest + 7) // 8


@pytest.mark.parametrize("scheme", ["public-string", "small-bias"])
def test_every_flipped_bit_is_damage_and_not_a_wrong_pool(way, pool, scheme):
    blob = ese.encrypt(noise(80), pool=pool, no_pack=True, entropy=1, scheme=scheme)
    for bit in range(8 * len(blob)):
        altered = bytearray(blob)
        altered[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ese.DamagedFile):
            way.decrypt(altered, pool=pool)


def test_every_cut_is_refused(way, pool):
    blob = ese.encrypt(bytes(2100), pool=pool, chunk="1K")
    for size in range(len(blob)):
        with pytest.raises(ese.DamagedFile):
            way.decrypt(blob[:size], pool=pool)
        with pytest.raises(ese.DamagedFile):
            ese.inspect(io.BytesIO(blob[:size]))


def test_trailing_bytes_are_refused(way, pool, blob):
    with pytest.raises(ese.DamagedFile, match="after its last frame"):
        way.decrypt(blob + b"\n", pool=pool)


@pytest.mark.parametrize("order", [[1, 0, 2, 3, 4], [0, 1, 1, 2, 3, 4], [0, 1, 3, 4], [0, 1, 2, 3], [4]])
def test_reordered_frames_are_refused(way, pool, blob, order):
    header, frames = plain.parse(blob)
    assert len(frames) == 5
    with pytest.raises(ese.DamagedFile):
        way.decrypt(plain.assemble(header, [frames[number] for number in order]), pool=pool)


def test_a_frame_of_another_file_is_refused(way, pool):
    (header, ours), (_, theirs) = (
        plain.parse(ese.encrypt(noise(2048, seed), pool=pool, chunk="1K")) for seed in (1, 2)
    )
    with pytest.raises(ese.DamagedFile, match="tags"):
        way.decrypt(plain.assemble(header, [ours[0], theirs[1]]), pool=pool)


def test_an_early_frame_cannot_be_made_the_last(way, pool, blob):
    header, frames = plain.parse(blob)
    frames[0].flags = 1
    with pytest.raises(ese.DamagedFile, match="tags"):
        way.decrypt(plain.assemble(header, frames[:1]), pool=pool)


@pytest.mark.parametrize(
    ("part", "changes", "cause"),
    [
        ("header", {"version": 2}, "newer ese"),
        ("header", {"scheme": 9}, "newer ese"),
        ("header", {"chunk": 1 << 60}, "chunk size"),
        ("header", {"security": 0}, "security"),
        ("header", {"seal_offset": 65}, "key slot"),
        ("header", {"flags": 1}, "tags"),
        ("header", {"flags": 4}, "tags"),
        ("header", {"flags": 8}, "newer ese"),
        ("header", {"digest": b"x" * 32}, "public file"),
        ("header", {"scheme": 2, "flags": 2}, "public file"),
        ("header", {"scheme": 2}, "key length"),
        ("frame", {"flags": 2}, "flags"),
        ("frame", {"source": 1 << 60}, "source length"),
        ("frame", {"source": 1023}, "source length"),
        ("frame", {"packed": 1 << 60}, "packed length"),
        ("frame", {"public": 1 << 60}, "length of X"),
        ("frame", {"count": 1 << 31}, "number of key ranges"),
        ("frame", {"stretch": 1 << 60}, "field size"),
        ("frame", {"stretch": 0}, "field size"),
        ("frame", {"b": 2, "c": 1, "stretch": 1024}, "certificate"),
        ("frame", {"b": 0, "c": 0, "stretch": 0}, "key length"),
        ("frame", {"ranges": [(bytes(16), 64, 1 << 60)]}, "key length"),
        ("frame", {"skip_offset": 1}, "out of order"),
        ("frame", {"tag_offset": 32}, "no file may use"),
    ],
)
def test_impossible_fields_are_named(way, pool, blob, part, changes, cause):
    header, frames = plain.parse(blob)
    vars(header if part == "header" else frames[0]).update(changes)
    with pytest.raises(ese.DamagedFile, match=cause):
        way.decrypt(plain.assemble(header, frames), pool=pool)


def test_a_claimed_length_allocates_nothing(way, pool, monkeypatch):
    header, [frame] = plain.parse(ese.encrypt(b"tiny", pool=pool, chunk="2G"))
    frame.source = frame.packed = 1 << 31
    frame.ranges = [(bytes(16), 64, 17 + frame.packed)]
    monkeypatch.setattr("mmap.mmap", lambda *args, **keywords: pytest.fail("allocated"))
    tracemalloc.start()
    try:
        with pytest.raises(ese.DamagedFile, match="cut short"):
            way.decrypt(plain.assemble(header, [frame]), pool=pool)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("position", [0, 5, 20, -1])
@pytest.mark.parametrize("no_pack", [False, True])
def test_a_flipped_key_bit_is_an_error_and_never_garbage(way, pool, monkeypatch, position, no_pack):
    blob = ese.encrypt(bases(900), pool=pool, no_pack=no_pack, credit_general=True)
    read = KeyReader.read

    def read_with_a_fault(reader, ranges):
        key = read(reader, ranges)
        if len(key) != 32:
            key[position] ^= 1
        return key

    monkeypatch.setattr(KeyReader, "read", read_with_a_fault)
    with pytest.raises(ese.DamagedFile, match="corrupt"):
        way.decrypt(blob, pool=pool)
