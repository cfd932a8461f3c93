"""`ese estimate` and `ese calibrate`."""

from __future__ import annotations

from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

import ese
from ese import Error, UsageError
from ese.cli import flags
from ese.cli.common import LocalPath, examples, say
from ese.cli.files import STANDARD, Failed, failure_as_json, input_for, input_name, output_for, try_each
from ese.cli.summary import Notes

_PLOT_FORMATS = ("png", "svg", "pdf")

_paths = click.argument("paths", nargs=-1, required=True, type=LocalPath(), metavar="PATH...")


@click.command(epilog=examples("ese estimate study/", "ese estimate --chunk 512M --csv genome.fastq"))
@_paths
@flags.encryption_options
@flags.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Report as CSV.")
@click.option("--plot", type=LocalPath(), metavar="FILE", help="Draw a .png, .svg or .pdf.")
@flags.force_option
@click.option("-r", "--recursive", is_flag=True, hidden=True, expose_value=False)  # as typed for encrypt
@click.option("--pool", hidden=True, expose_value=False)  # likewise
def estimate(
    paths: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    plot: str | None,
    force: bool,
    **keywords: Any,
) -> None:
    """Show the key that a first encryption of each file or folder would spend. Spends none."""
    from ese.cli import forecasts
    from ese.storage.streams import open_sink

    if as_json and as_csv:
        raise UsageError("--json and --csv exclude each other; give one")
    plot_format = _plot_format(plot) if plot else ""
    forecast = ese.Forecast(**keywords)
    estimates: list[ese.Estimate] = []
    notes = Notes()

    def work(file: str) -> None:
        estimates.append(forecast.add(input_for(file)))
        if as_json:
            click.echo(forecasts.as_json(estimates[-1], forecast.total))
        else:
            notes.add(input_name(file), estimates[-1].notes)

    def show_failure(file: str, error: Error) -> None:
        if as_json:  # with the total, which a reader takes from the last line
            total = forecasts.sums(forecast.total)
            click.echo(failure_as_json(input_name(file), error, total=total))

    files, status = _files(paths, show_failure)
    if plot and keywords["public"]:
        ese.check_encryption(dst=plot, force=True, public=keywords["public"])
    with ExitStack() as stack:
        dst = output_for(_not_an_input(plot, files)) if plot else None
        picture = stack.enter_context(open_sink(dst, force=force)) if dst else None
        read_status = try_each(files, work, show_failure)
        status = status or read_status
        for line in notes.lines():
            say(line)
        if not estimates:
            click.get_current_context().exit(status)
        if not as_json:
            click.echo(
                (forecasts.as_csv if as_csv else forecasts.as_table)(estimates, forecast.total), nl=False
            )
        if picture:
            picture.write(forecasts.as_plot(estimates, forecast.total, plot_format))
    click.get_current_context().exit(status)


@click.command(
    epilog=examples("ese calibrate study/ -o study.profile", "ese encrypt --profile study.profile new.dcm")
)
@_paths
@click.option("-o", "--output", required=True, type=LocalPath(), metavar="PROFILE")
@click.option(
    "--deviations",
    default=1.0,
    show_default=True,
    metavar="K",
    help="Standard deviations to take off the mean.",
)
@flags.chunk_option
@flags.estimator_option
@flags.threads_option
@flags.force_option
def calibrate(paths: tuple[str, ...], output: str, deviations: float, force: bool, **keywords: Any) -> None:
    """Fit a profile, which stands in for the slow estimators.

    It needs three different files of a kind. With --profile, data like them then encrypts faster.
    """
    from ese.cli import forecasts
    from ese.storage.streams import open_sink

    calibration = ese.Calibration(deviations, **keywords)
    files, status = _files(paths)
    with open_sink(output_for(_not_an_input(output, files)), force=force) as sink:
        if status := status or try_each(files, lambda file: calibration.add(input_for(file))):
            click.get_current_context().exit(status)
        sink.write(calibration.profile())
    click.echo(forecasts.calibrated(calibration))


def _files(paths: tuple[str, ...], failed: Failed | None = None) -> tuple[list[str], int]:
    """The files in `paths`, and the exit status of the first path that could not be listed."""
    files: list[str] = []
    status = try_each(paths, lambda path: files.extend(ese.files_in(path)), failed)
    if files or status:
        return files, status
    raise UsageError(
        "there are no files in that folder, links and containers aside; name another, or the files"
    )


def _not_an_input(output: str, files: list[str]) -> str:
    from ese.storage.files import is_file, real_path
    from ese.text import shown

    dst = "/dev/stdout" if output == STANDARD else output
    if is_file(dst) and real_path(dst) in map(real_path, files):
        raise UsageError(f"{shown(output)} is both an input and the output; name another output")
    return output


def _plot_format(path: str) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _PLOT_FORMATS:
        raise UsageError("--plot needs a name that ends in .png, .svg or .pdf")
    if not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib; install it with `pip install matplotlib`")
    return suffix
