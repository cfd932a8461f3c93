"""Two sites fill their pools from simulated key managers over mutual TLS, and send a DICOM file each way."""

import filecmp
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from demo import run
from ese.cli.simulator import init_options
from ese.simulator import Simulator


def write_image(path: Path, seed: int) -> None:
    y, x = np.mgrid[:512, :512]
    pixels = 2000 + 1500 * np.sin(x / 40 + seed) * np.cos(y / 30)
    pixels += np.random.default_rng(seed).normal(0, 20, pixels.shape)
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.SOPClassUID = uid.SecondaryCaptureImageStorage
    image.set_pixel_data(pixels.astype("u2"), "MONOCHROME2", 12)
    image.save_as(path, enforce_file_format=True)


def main() -> None:
    with TemporaryDirectory(prefix="ese-demo-") as name:
        folder = Path(name)
        (folder / "shared").mkdir()
        with Simulator(folder / "tls") as link:
            for pool, site in (("hospital", link.a), ("archive", link.b)):
                options = " ".join(word.removeprefix(f"{folder}/") for word in init_options(site.settings))
                run(folder, f"pool init --pool {pool} {options}")
            for pool in ("hospital", "archive") * 2:
                run(folder, f"pool exchange shared --pool {pool} --level 256K --once")
            for seed, (sender, receiver) in enumerate([("hospital", "archive"), ("archive", "hospital")]):
                scan, copy = f"{sender}.dcm", f"at-{receiver}.dcm"
                write_image(folder / scan, seed)
                run(folder, f"encrypt --pool {sender} {scan}")
                run(folder, f"decrypt --pool {receiver} {scan}.ese -o {copy}")
                if not filecmp.cmp(folder / scan, folder / copy, shallow=False):
                    sys.exit(f"{copy} differs from {scan}")
            run(folder, "pool status --pool hospital")
        print("\nBoth images arrived byte for byte, and the simulator has stopped.")


if __name__ == "__main__":
    main()
