"""Turns the pixels of a chunk, however they were stored, into evidence for the estimators."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import xxhash

from ese.content.image import Array, Image, Ranked, look_up
from ese.estimators import general, images, quantising
from ese.estimators.interface import Evidence, Trial, refusal

MARGIN = Fraction(15, 100)
LARGER_CHUNK = "a larger --chunk needs less key"

_KIND = "dicom"  # what reports and profiles call images


def no_credit(reason: str, fix: str = "") -> Evidence:
    return refusal(_KIND, reason, fix)


def evidence_for(
    image: Image, ranked: Ranked, sizes: dict[str, int], threads: int, first_row: int = 0
) -> Evidence:
    """`sizes` has the pixels' size "as packed" or "as received".

    `first_row` is counted through the file's frames, and through its planes if they came as grey rows.
    """
    ranks = ranked.ranks
    spans = _credited_rows(image, ranks, first_row)
    if not spans:
        return no_credit("a chunk holds only the later colour planes of a frame", LARGER_CHUNK)
    # The packed size saves a run of JPEG-LS, unless it includes rows that earn nothing.
    run_jpeg_ls = "as packed" not in sizes
    if sum(span.stop - span.start for span in spans) < ranks.shape[1]:
        ranks, run_jpeg_ls = np.concatenate([ranks[:, span] for span in spans], axis=1), True

    levels = look_up(image.depth.levels(ranked.table), ranks)
    frames = np.split(levels, np.cumsum([span.stop - span.start for span in spans[:-1]], dtype=int), axis=1)
    middle = len(spans) // 2
    off_grid = -((first_row + spans[middle].start) % image.rows) % quantising.GRID
    if quantising.was_quantised(frames[middle][len(levels) // 2, off_grid:]):
        return no_credit("its pixels look as if they were once lossy-compressed")
    # Two's complement, little-endian and interleaved: the same bytes whatever syntax the image came in.
    values = levels - (1 << image.depth.bits - 1) if image.depth.signed else levels
    material = np.ascontiguousarray(np.moveaxis(values, 0, -1)).reshape(-1).view(np.uint8).data

    trials = images.trials(frames, ranks, image.varied, threads)
    if run_jpeg_ls:
        trials.append(Trial("JPEG-LS", lambda: images.jpeg_ls_size(ranks), slow=False))
    if image.varied:
        trials += [estimator.on(material) for estimator in general.ESTIMATORS]
    return Evidence(_KIND, MARGIN, material, sizes=sizes, trials=trials)


def _credited_rows(image: Image, ranks: Array, first_row: int) -> list[slice]:
    """The rows of each frame, or part of one, that is not a repeat."""
    colours, rows, _ = ranks.shape
    cuts = sorted({0, *range(-first_row % image.rows, rows, image.rows), rows})
    spans: dict[bytes, slice] = {}
    for top, bottom in pairwise(cuts):
        # Colour planes that are estimated apart share information, so only the first earns credit.
        if colours == image.colours or (first_row + top) // image.rows % image.colours == 0:
            spans.setdefault(xxhash.xxh3_128_digest(ranks[:, top:bottom].tobytes()), slice(top, bottom))
    return list(spans.values())
