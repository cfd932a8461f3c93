"""Estimates as a table, JSON, CSV and a plot, and the report of a calibration."""

import csv
import io
import json
from collections.abc import Sequence

from ese import Calibration, Estimate
from ese.text import format_size, shown

_SUMS = (
    "chunks",
    "source_bytes",
    "packed_bytes",
    "entropy_bits",
    "repeated_bits",
    "pad_key_bytes",
    "key_bytes",
)
_FIELDS = ("file", "scheme", "kind", "estimator", *_SUMS, "saving")
_HEADERS = ("file", "kind", "source", "packed n", "entropy t", "pad key", "all key", "saving", "decided by")
_FORMULA_STARTS = tuple("=+-@")
_MOST_BARS = 40
_LABEL_CHARACTERS = 40


def as_json(estimate: Estimate, total: Estimate) -> str:
    """One file's line. It holds the total so far, so that every line is a file and the last has the sum."""
    fields = {name: getattr(estimate, name) for name in (*_FIELDS, "notes")}
    return json.dumps(fields | {"total": sums(total)})


def sums(total: Estimate) -> dict[str, object]:
    return {name: getattr(total, name) for name in (*_SUMS, "saving")}


def as_csv(estimates: Sequence[Estimate], total: Estimate) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_FIELDS)
    for estimate in (*estimates, total):
        cells = [_name(estimate), *(getattr(estimate, name) for name in _FIELDS[1:])]
        writer.writerow(map(_never_a_formula, cells))
    return text.getvalue()


def as_table(estimates: Sequence[Estimate], total: Estimate) -> str:
    from tabulate import tabulate

    rows = [
        [
            _name(row),
            row.kind,
            *map(format_size, (row.source_bytes, row.packed_bytes, row.entropy_bits // 8)),
            *map(format_size, (row.pad_key_bytes, row.key_bytes)),
            f"{row.saving:.1%}" if row.saving > 0 else "none",
            row.estimator,
        ]
        for row in (*estimates, total)
    ]
    table = tabulate(rows, _HEADERS, disable_numparse=True, colalign=["left"] * 2 + ["right"] * 6 + ["left"])
    footer = "The saving is against a one-time pad of the packed data."
    if total.repeated_bits:
        footer += f" Repeats took {format_size(total.repeated_bits // 8)} off t."
    answer = f"Key needed: {format_size(total.key_bytes)}. Unless asserted, t is a heuristic estimate."
    return f"{table}\n\n{answer}\n{footer}\n"


def as_plot(estimates: Sequence[Estimate], total: Estimate, file_format: str) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    rows = [*sorted(estimates, key=lambda estimate: -estimate.key_bytes)[:_MOST_BARS], total]
    figure = Figure(figsize=(9, 1.6 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    axes.barh(places, 1, color="0.88", label="one-time pad")
    bars = axes.barh(places, [min(1, 1 - row.saving) for row in rows], label="ese")
    axes.bar_label(bars, [format_size(row.key_bytes) for row in rows], padding=3)
    axes.set_yticks(places, [_name(row)[-_LABEL_CHARACTERS:] for row in rows], parse_math=False)
    axes.set(xlim=(0, 1.15), ylim=(len(rows) - 0.5, -0.5), xlabel="Key, as a share of the packed size")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    if len(estimates) > _MOST_BARS:
        axes.set_title(f"The {_MOST_BARS} of {len(estimates)} files that need most key")
    figure.legend(loc="outside lower center", ncols=2)
    figure.savefig(picture := io.BytesIO(), format=file_format)
    return picture.getvalue()


def calibrated(calibration: Calibration) -> str:
    lines, fits = [], calibration.fits()
    for kind, ratios in sorted(calibration.ratios.items()):
        if fit := fits.get(kind):
            lines += [
                f"{kind}: ratio {fit.ratio:.4f}, from mean {fit.mean:.4f} and deviation {fit.deviation:.4f}",
                f"  too high on {fit.too_high} of {fit.files} files ({fit.too_high / fit.files:.0%}) when "
                f"each is left out of the fit, by {fit.worst_excess:.1%} at worst, before the margin",
            ]
            if kind == "general":
                lines.append("  used only with --credit-general")
        else:
            lines.append(f"{kind}: left out, as {len(ratios)} of its files are too few for a fit")
    if calibration.unused_files:
        lines.append(f"Files left out as copies, or as earning no credit: {calibration.unused_files}")
    return "\n".join(lines)


def _name(estimate: Estimate) -> str:
    return "total" if estimate.file is None else shown(estimate.file)


def _never_a_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
