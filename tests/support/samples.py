"""Seeded data for the tests of encryption."""

import hashlib
import io
import random
import tarfile
import uuid


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def bases(size, seed=0):
    """Two bits of entropy in each byte."""
    return noise(size, seed).translate(b"ACGT" * 64)


def fastq(reads, seed=0):
    qualities = b"FFFFF:,#" * 32
    return b"".join(
        b"@run.%d\n%s\n+\n%s\n"
        % (n, bases(100, f"b{seed}.{n}"), noise(100, f"q{seed}.{n}").translate(qualities))
        for n in range(reads)
    )


def tar(*members, format=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=format) as archive:
        for number, data in enumerate(members):
            (info := tarfile.TarInfo(f"member{number}")).size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


class DerivedKeys:
    """A key source whose keys follow from their ids, so that a frozen manifest can still be collected."""

    physical = True

    def new_keys(self, size):
        return self.keys_by_id([str(uuid.uuid4()) for _ in range(-(-size // 128))])

    def keys_by_id(self, ids):
        return {name: hashlib.shake_128(name.encode()).digest(128) for name in ids}
