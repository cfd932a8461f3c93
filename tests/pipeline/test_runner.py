"""What is refused, and what is reported, is the same on one machine and on a cluster."""

import io

import pytest

import ese
from samples import fastq, noise


def test_a_source_that_changes_is_refused(way, pool):
    with pytest.raises(ese.FileError, match="changed while it was read"):
        way.encrypt(
            fastq(1500), pool=pool, chunk="32K", progress=lambda *_: way.input.write_bytes(noise(1 << 19))
        )


@pytest.mark.parametrize(("place", "frame"), [(300, ""), (-100, ", frame 3")])
def test_damage_is_located(way, pool, place, frame):
    container = bytearray(ese.encrypt(noise(4000), pool=pool, chunk="1K"))
    container[place] ^= 1
    with pytest.raises(ese.DamagedFile, match=f"^{way.input}{frame}: [^/]*tags"):
        way.decrypt(container, pool=pool)


def test_another_pool_lacks_the_key(way, pool, fed):
    with pytest.raises(ese.KeyNotFound, match="input"):
        way.decrypt(ese.encrypt(b"data", pool=pool), pool=fed)


@pytest.mark.parametrize("job", ["encrypt", "decrypt"])
def test_an_output_harms_nothing(way, pool, fed, tmp_path, job):
    (public := tmp_path / "x").write_bytes(noise(5000))
    (theirs := tmp_path / "theirs").write_bytes(ese.encrypt(b"data", pool=fed))
    (taken := tmp_path / "taken").write_bytes(b"kept")
    data = ese.encrypt(b"data", pool=pool, public=public)
    spent = pool.status().spent_bytes
    for output, force, cause in [
        (way.input, True, "both the input and the output"),
        (public, True, "both the public file and the output"),
        (pool.path / "new", True, "inside the pool"),
        (theirs, False, "another pool"),
        (taken, False, "already exists"),
    ]:
        with pytest.raises(ese.Error, match=cause):
            getattr(way, job)(data, pool=pool, public=public, output=output, force=force)
    assert (pool.status().spent_bytes, taken.read_bytes(), public.read_bytes()) == (
        spent,
        b"kept",
        noise(5000),
    )


def test_progress_adds_up_to_the_input_and_the_key(way, pool):
    steps = []

    def sums():
        counted = [sum(column) for column in zip(*steps, strict=True)]
        steps.clear()
        return counted

    options = {"pool": pool, "progress": lambda *step: steps.append(step)}
    container = way.encrypt(noise(5000), chunk="1K", **options)
    assert sums() == [5000, pool.status().spent_bytes]
    way.decrypt(container, **options)
    assert sums() == [len(container), 0]
    ese.verify(io.BytesIO(container), **options)
    assert sums() == [len(container), 0]
