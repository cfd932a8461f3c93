"""Makes the frozen files of tests/fixtures in a new folder. Run it with tests/support on PYTHONPATH.

A released fixture is never replaced: it stands for the files that users keep. All key here is public.
"""

import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from pydicom import uid

import ese
from dicom_samples import colour_picture, dicom, picture
from ese.custody import export_key
from samples import DerivedKeys, bases, fastq, noise


def untidy_fastq():
    """Every kind of record, with reads that overlap."""
    rng, genome, text = random.Random(0), bases(400), b"# a comment\n"
    for n in range(150):
        read = genome[rng.randrange(300) :][: rng.choice([0, 90, 100, 100, 300])].replace(b"T", b"U")
        read = read[:20].lower() + read[20:40] + b"N" * len(read[40:43]) + read[43:]
        scores = bytes(rng.choices(b"#,5:AFIK~", [1, 1, 2, 4, 8, 30, 4, 1, 1], k=len(read)))
        name = b"m%s/%03d:%d %s" % (b":x" * 50 * (n == 7), n, rng.randrange(10**11), bases(2, n))
        if n % 50 == 9:
            read, scores = (
                b"\n".join(s[at : at + 60] for at in range(0, len(s), 60)) for s in (read, scores)
            )
        record = b"@%s\n%s\n+%s\n%s\n" % (name, read, name * (n % 7 == 0), scores)
        text += (record.replace(b"\n", b"\r\n") if n > 120 else record) + b"\n" * (n % 40 == 0)
    return text + b"@cut short\nACG"


def long_fastq():
    """More scores than one batch of symbols holds."""
    rng = random.Random(0)
    return b"".join(
        b"@%d\n%s\n+\n%s\n" % (n, b"N" * 900, bytes(rng.choices(b"F#", [60, 1], k=900))) for n in range(300)
    )


def sources():
    """The data for each packer, then for each further feature of a packer's stream."""
    grey, colour = picture(40, 48), colour_picture(40, 48)
    overlay = (np.random.default_rng(0).random(grey.shape) < 0.02).astype("u2") << 15
    y, x = np.mgrid[:600, :1024]
    smooth = np.random.default_rng(0).integers(0, 200, 64) + y[:48, :64] * x[:48, :64] // 60
    each_packer = {"stored": noise(700), "zstd": bases(3000), "fastq": fastq(40), "dicom": dicom([grey])}
    return each_packer, {
        "empty": b"",
        "fastq-untidy": untidy_fastq(),
        "fastq-batches": long_fastq(),
        "dicom-colour": dicom([colour], PlanarConfiguration=0),
        "dicom-planar": dicom([colour, colour_picture(40, 48, 5)], PlanarConfiguration=1),
        "dicom-big-endian": dicom([grey], uid.ExplicitVRBigEndian),
        "dicom-overlay": dicom([grey | overlay], BitsStored=12),
        "dicom-smooth": dicom([smooth.astype("u1")]),
        "dicom-strips": dicom([(np.hypot(x - 500, y - 290) // 90).astype("u1")]),
    }


def make(folder, scratch):
    folder.mkdir()
    index = {}

    def add(name, data, pool, **options):
        (folder / f"{name}.ese").write_bytes(ese.encrypt(data, pool=pool, **options))
        index[f"{name}.ese"] = {"pool": pool.path.name, "sha256": hashlib.sha256(data).hexdigest()}

    (public := folder / "public.bin").write_bytes(noise(4096, "public"))
    for seed in range(3):
        (scratch / f"{seed}.fastq").write_bytes(fastq(60, seed))
    profile = folder / "profile.json"
    subprocess.run(
        [sys.executable, "-m", "ese", "calibrate", *scratch.glob("*.fastq"), "-o", profile], check=True
    )
    each_packer, features = sources()
    mixed = noise(300).ljust(1024) + noise(1024, 1) + bases(2048) + b"end"
    ways = {name: {"scheme": name} for name in ("public-string", "small-bias")} | {
        "public-file": {"public": public}
    }
    with ese.KeyPool.create(folder / "local") as pool:
        for way, options in ways.items():
            add(f"{way}-frames", mixed, pool, entropy=0.9, chunk="1K", **options)
            for name, data in each_packer.items():
                add(f"{way}-{name}", data, pool, entropy=0.9, **options)
        for name, data in each_packer.items():
            add(f"one-time-pad-{name}", data, pool, entropy=0)
        for name, data in features.items():
            add(name, data, pool, entropy=1)
        add("profiled", fastq(60, 9), pool, profile=profile)
        export_key([folder], folder / "local.key", pool=pool, public=public)

    with (
        ese.KeyPool.create(folder / "sender", DerivedKeys()) as sender,
        ese.KeyPool.create(folder / "receiver", DerivedKeys()) as receiver,
        ese.Link(sender) as here,
        ese.Link(receiver) as there,
    ):
        for level in (1000, 2000, 3000):
            here.fill(level)
        (folder / "link.manifest").write_bytes(manifest := here.manifest())
        (folder / "link.receipt").write_bytes(receipt := there.collect(manifest).receipt)
        here.confirm(receipt)
        add("fed", bases(8000), sender, credit_general=True)
        export_key([folder / "fed.ese"], folder / "sender.key", pool=sender)
    (folder / "index.json").write_text(json.dumps(index, indent=1) + "\n")
    for needless in [*folder.glob("*/*.lock"), *folder.glob("*/*-journal")]:
        needless.unlink()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch("ese.pool.fed.ownership.machine_id", lambda: "fixture"),
    ):
        os.environ["XDG_STATE_HOME"] = scratch
        make(Path(sys.argv[1]), Path(scratch))
