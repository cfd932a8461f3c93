"""Turns the pixels of a chunk, however they were stored, into evidence for the estimators."""

from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import xxhash

from ese.estimators import general, images, quantising
from ese.estimators.interface import Evidence, refusal
from ese.kinds.dicom_header import Image
from ese.packers.dicom import jpeg_ls_size
from ese.packers.dicom_pixels import Ranked, look_up

MARGIN = Fraction(15, 100)


class Picture(NamedTuple):
    ranked: Ranked
    first_row: int = 0  # counted through the file's frames, and through its planes if they came as grey rows
    packed_bytes: int | None = None
    received_bytes: int | None = None


def no_credit(reason: str, fix: str = "") -> Evidence:
    return refusal("dicom", reason, fix)


def evidence_for(image: Image, picture: Picture, threads: int) -> Evidence:
    ranks, jpeg_ls_bytes = picture.ranked.ranks, picture.packed_bytes
    spans = _credited_rows(image, picture)
    if not spans:
        return no_credit(
            "a chunk holds only the later colour planes of a frame", "a larger --chunk needs less key"
        )
    if sum(span.stop - span.start for span in spans) < ranks.shape[1]:
        ranks, jpeg_ls_bytes = np.concatenate([ranks[:, span] for span in spans], axis=1), None
    sizes = {"as packed": jpeg_ls_bytes} if jpeg_ls_bytes else {"JPEG-LS": jpeg_ls_size(ranks)}
    (jpeg_ls_bytes,) = sizes.values()
    if picture.received_bytes:
        sizes["as received"] = picture.received_bytes

    levels = look_up(image.depth.levels(picture.ranked.table), ranks)
    frames = np.split(levels, np.cumsum([span.stop - span.start for span in spans[:-1]], dtype=int), axis=1)
    middle = len(spans) // 2
    off_grid = -((picture.first_row + spans[middle].start) % image.rows) % quantising.GRID
    if quantising.was_quantised(frames[middle][len(levels) // 2, off_grid:]):
        return no_credit("its pixels look as if they were once lossy-compressed")
    # Two's complement, little-endian and interleaved: the same bytes whatever syntax the image came in.
    values = levels - (1 << image.depth.bits - 1) if image.depth.signed else levels
    material = np.ascontiguousarray(np.moveaxis(values, 0, -1)).reshape(-1).view(np.uint8).data

    trials = images.trials(frames, ranks, jpeg_ls_bytes, image.varied, threads)
    if image.varied:
        trials += [estimator.on(material) for estimator in general.ESTIMATORS]
    return Evidence("dicom", MARGIN, material, sizes=sizes, trials=trials)


def _credited_rows(image: Image, picture: Picture) -> list[slice]:
    """The rows of each frame, or part of one, that is not a repeat."""
    ranks = picture.ranked.ranks
    colours, rows, _ = ranks.shape
    cuts = sorted({0, *range(-picture.first_row % image.rows, rows, image.rows), rows})
    spans: dict[bytes, slice] = {}
    for top, bottom in pairwise(cuts):
        # Planes that are judged apart would each earn for what they share, so only the first does.
        if colours == image.colours or (picture.first_row + top) // image.rows % image.colours == 0:
            spans.setdefault(xxhash.xxh3_128_digest(ranks[:, top:bottom].tobytes()), slice(top, bottom))
    return list(spans.values())
