"""Reports, as text for people and as JSON."""

import json
from dataclasses import asdict

from ese import EncryptionReport, FileResult, Inspection, Report
from ese.cli.files import STANDARD, input_name
from ese.text import format_size, shown


def as_json(report: Report, **names: str) -> str:
    fields = names | asdict(report)
    if isinstance(report, Inspection):
        return json.dumps(
            fields | {"key_ranges": [[block.hex(), *rest] for block, *rest in report.key_ranges]}
        )
    return json.dumps(fields)


def encrypted(result: FileResult, asserted: bool) -> str:
    report = result.report
    assert isinstance(report, EncryptionReport)
    return _table(
        _route(result),
        **_scheme(report),
        id=report.file_id,
        size=_sizes(report),
        key=_key(report),
        entropy=_entropy(report, asserted),
        speed=_speed(report, result.seconds),
        guarantee=_guarantee(report),
    )


def encrypted_briefly(result: FileResult) -> str:
    report = result.report
    assert isinstance(report, EncryptionReport)
    sizes = f"{format_size(report.source_bytes)}, {format_size(report.key_bytes)} of key"
    return f"{_route(result)}: {sizes}, {report.guarantee}"


def decrypted(result: FileResult) -> str:
    assert result.report is not None
    size = format_size(result.report.source_bytes)
    return f"{_route(result)}: {size}, {_speed(result.report, result.seconds)}"


def verified(result: FileResult) -> str:
    assert result.report is not None
    return f"{shown(input_name(result.file))}: OK, {format_size(result.report.source_bytes)}"


def inspected(source: str, report: Inspection) -> str:
    return _table(
        f"{shown(source)} (as it claims; `ese verify` checks)",
        **_scheme(report),
        id=report.file_id,
        chunks=f"{report.chunks} of up to {format_size(report.chunk_bytes)}",
        size=_sizes(report),
        key=_key(report),
        guarantee=_guarantee(report),
    )


def _route(result: FileResult) -> str:
    output = "standard output" if result.output == STANDARD else str(result.output)
    return f"{shown(input_name(result.file))} -> {shown(output)}"


def _table(title: str, **rows: str) -> str:
    return "\n".join([title, *(f"  {name:<10} {text}" for name, text in rows.items())])


def _sizes(report: Report) -> str:
    source, packed, container = map(
        format_size, (report.source_bytes, report.packed_bytes, report.container_bytes)
    )
    return f"{source} source, {packed} packed, {container} encrypted"


def _key(report: Report) -> str:
    spent = format_size(report.key_bytes)
    if report.one_time_pad_chunks == report.chunks:
        return f"{spent}: a one-time pad, and the keys that seal and tag it"
    share = report.key_bytes / report.packed_bytes
    return f"{spent}, {share:.1%} of the {format_size(report.packed_bytes)} that a one-time pad would spend"


def _entropy(report: EncryptionReport, asserted: bool) -> str:
    amount = format_size(report.entropy_bits // 8)
    if asserted:
        return f"{amount}, as you asserted"
    if report.repeated_bits:
        withheld = format_size(report.repeated_bits // 8)
        return (
            f"{amount}, a heuristic estimate, less {withheld} for data that repeats or was encrypted before"
        )
    if report.entropy_bits == 0:
        return "none credited"
    return f"{amount}, a heuristic estimate ({report.kind}; {report.estimator})"


def _speed(report: Report, seconds: float) -> str:
    return f"{report.source_bytes / seconds / 1e6:.1f} MB/s ({seconds:.2f} s)"


def _guarantee(report: Report) -> str:
    return f"{report.guarantee}: {report.guarantee_reason}"


def _scheme(report: Report) -> dict[str, str]:
    rows = {"scheme": f"{report.scheme}, security {report.security}"}
    if report.public_digest:
        rows["public"] = (
            f"decrypting needs the file whose first 256 bytes have SHA-256 {report.public_digest}"
        )
    return rows
