"""`ese plan`."""

from __future__ import annotations

import json
from typing import Any

import click

import ese
from ese.cli import flags
from ese.cli.common import LocalPath, examples, say
from ese.cli.files import input_for
from ese.text import format_decimal, format_duration, format_rate


@click.command(
    epilog=examples(
        "ese plan sample/ --data-rate 500GB/day --key-rate 4Mbit/s",
        "ese plan --key-ratio 1/8 --data-rate 10MB/s --key-rate 4Mbit/s --outage 3d",
    )
)
@click.argument("paths", nargs=-1, type=LocalPath(), metavar="[PATH...]")
@click.option("--key-ratio", metavar="RATIO", help="Key for each byte of data, instead of PATH: 1/8, 7.6%.")
@click.option("--data-rate", required=True, metavar="RATE", help="The data to send: 10MB/s, 500GB/day.")
@click.option("--key-rate", required=True, metavar="RATE", help="The link's key: 4Mbit/s, 0.4MB/s.")
@click.option("--outage", default="1d", show_default=True, metavar="TIME", help="An outage to ride out.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@flags.encryption_options
def plan(
    paths: tuple[str, ...],
    key_ratio: str | None,
    data_rate: str,
    key_rate: str,
    outage: str,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Tell whether a QKD link keeps up with your data.

    PATH is a sample of files or folders, estimated with encrypt's options.
    In rates, B is bytes and bit is bits; MB is 10^6 bytes and MiB is 2^20.
    """
    made = ese.plan(
        *map(input_for, paths),
        key_ratio=key_ratio,
        data_rate=data_rate,
        key_rate=key_rate,
        outage=outage,
        **keywords,
    )
    for note in () if as_json else made.notes:
        say(f"Note on the sample: {note}")
    click.echo(json.dumps(made._asdict()) if as_json else _described(made, estimated=bool(paths)))


def _described(made: ese.Plan, estimated: bool) -> str:
    spare = made.link_bytes_per_second - made.key_bytes_per_second
    verdict = (
        f"yes, with {format_rate(spare)} to spare" if made.keeps_up else f"no, {format_rate(-spare)} short"
    )
    basis = ", by a heuristic estimate of the sample" if estimated else ""
    refill = "never regained at these rates"
    if made.refill_seconds is not None:
        refill = f"regained in {format_duration(made.refill_seconds)}"
    return (
        f"data       {format_rate(made.data_bytes_per_second)}\n"
        f"key ratio  {100 * made.key_ratio:.4g}% of the data{basis}\n"
        f"key spent  {format_rate(made.key_bytes_per_second)}\n"
        f"link       {format_rate(made.link_bytes_per_second)}\n"
        f"keeps up   {verdict}\n"
        f"most data  {format_decimal(made.most_data_bytes_per_day)} a day\n"
        f"stock      {format_decimal(made.outage_stock_bytes)} for an outage of "
        f"{format_duration(made.outage_seconds)}, {refill}"
    )
