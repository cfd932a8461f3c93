"""Small DICOM files, written by pydicom."""

from io import BytesIO

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate
from pydicom.pixels.encoders import RLELosslessEncoder


def picture(rows=160, columns=256, bits=12, seed=0):
    """Smooth shapes under a little noise."""
    y, x = np.mgrid[:rows, :columns]
    shapes = (np.sin(x / 37 + seed) * np.cos(y / 23) + 1.2) / 2.4 * 2**bits
    noisy = shapes + np.random.default_rng(seed).normal(0, 3, shapes.shape)
    return noisy.clip(0, 2**bits - 1).astype("u1" if bits <= 8 else "u2")


def colour_picture(rows=160, columns=256, seed=0):
    grey = picture(rows, columns, 8, seed)
    return np.stack([grey + 1, grey, grey + (picture(rows, columns, 8, seed + 1) >> 6)], axis=-1)


def dicom(frames, syntax=uid.ExplicitVRLittleEndian, streams=None, fragments=1, extra=b"", **tags):
    """`frames` are arrays by row, column and perhaps colour. `streams` are their compressed forms."""
    pixels = np.stack(frames)
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = syntax
    data.SOPClassUID, data.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    data.PatientName = "Test^Pattern"
    data.NumberOfFrames, data.Rows, data.Columns = pixels.shape[:3]
    data.SamplesPerPixel = 3 if pixels.ndim == 4 else 1
    data.PhotometricInterpretation = "RGB" if pixels.ndim == 4 else "MONOCHROME2"
    data.BitsAllocated = 8 * pixels.itemsize
    data.BitsStored = tags.get("BitsStored", data.BitsAllocated)
    data.HighBit = data.BitsStored - 1
    data.PixelRepresentation = int(pixels.dtype.kind == "i")
    data.update(tags)
    if tags.get("PlanarConfiguration"):
        pixels = np.moveaxis(pixels, -1, 1)
    if syntax == uid.ExplicitVRBigEndian:
        pixels = pixels.byteswap()
    content = encapsulate(streams, fragments) if streams else pixels.tobytes() + extra
    data.add_new("PixelData", "OB" if streams or pixels.itemsize == 1 else "OW", content)
    file = BytesIO()
    dcmwrite(file, data, enforce_file_format=True)
    return file.getvalue()


def j2k(pixels, **options):
    return imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", **{"reversible": True, **options})


def rle(pixels):
    dataset = dcmread(BytesIO(dicom([pixels], PlanarConfiguration=0)))
    return RLELosslessEncoder.encode(dataset, encoding_plugin="pydicom")
