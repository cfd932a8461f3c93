"""`ese estimate` and `ese calibrate`."""

from __future__ import annotations

from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from ese.cli import batch, flags
from ese.cli.common import examples, say
from ese.errors import UsageError
from ese.options import Keywords, check_options

if TYPE_CHECKING:
    from ese.report import Estimate

_PLOT_FORMATS = ("png", "svg", "pdf")

_paths = click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="PATH...")


@click.command(epilog=examples("ese estimate study/", "ese estimate --chunk 512M --csv genome.fastq"))
@_paths
@flags.encryption_options
@flags.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Report as CSV.")
@click.option("--plot", type=click.Path(readable=False), metavar="FILE", help="Draw a .png, .svg or .pdf.")
@flags.force_option
@click.option("-r", "--recursive", is_flag=True, hidden=True, expose_value=False)  # as typed for encrypt
@click.option("--pool", hidden=True, expose_value=False)  # likewise
def estimate(
    paths: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    plot: str | None,
    force: bool,
    **keywords: Unpack[Keywords],
) -> None:
    """Show the key that a first encryption of each file or folder would spend. Spends none."""
    from ese.cli import forecasts
    from ese.cli.notes import Notes
    from ese.container.public import check_not_output
    from ese.flow.estimation import Forecast
    from ese.system.streams import open_sink

    if as_json and as_csv:
        raise UsageError("--json and --csv exclude each other; give one")
    plot_format = _plot_format(plot) if plot else ""
    forecast, files = Forecast(check_options(**keywords)), _files(paths)
    estimates: list[Estimate] = []
    notes = Notes()

    def work(file: str) -> None:
        estimates.append(forecast.add(batch.input_for(file)))
        if as_json:
            click.echo(forecasts.as_json(estimates[-1], forecast.total))
        else:
            notes.add(batch.input_name(file), estimates[-1].notes)

    check_not_output(keywords.get("public"), plot)
    with ExitStack() as stack:
        picture = stack.enter_context(open_sink(_not_an_input(plot, files), force=force)) if plot else None
        status = batch.try_each(files, work)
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
@click.option("-o", "--output", required=True, type=click.Path(readable=False), metavar="PROFILE")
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
def calibrate(
    paths: tuple[str, ...], output: str, deviations: float, force: bool, **keywords: Unpack[Keywords]
) -> None:
    """Fit a profile, which stands in for the slow estimators.

    It needs three different files of a kind. With --profile, data like them then encrypts faster.
    """
    from ese.cli import forecasts
    from ese.estimators import profiles
    from ese.flow.estimation import Calibration
    from ese.system.streams import open_sink

    calibration, files = Calibration(check_options(**keywords), deviations), _files(paths)
    with open_sink(batch.output_for(_not_an_input(output, files)), force=force) as sink:
        if status := batch.try_each(files, lambda file: calibration.add(batch.input_for(file))):
            click.get_current_context().exit(status)
        fits = calibration.fits()
        sink.write(profiles.encode(fits, deviations))
    click.echo(forecasts.calibrated(calibration, fits), err=output == batch.STANDARD)


def _files(paths: tuple[str, ...]) -> list[str]:
    from ese.walking import sources_in

    if files := [file for path in paths for file in sources_in(path)]:
        return files
    raise UsageError(
        "there are no files in that folder, links and containers aside; name another, or the files"
    )


def _not_an_input(output: str, files: list[str]) -> str:
    from os.path import realpath

    from ese.system.files import shown

    if output != batch.STANDARD and realpath(output) in map(realpath, files):
        raise UsageError(f"{shown(output)} is both an input and the output; name another output")
    return output


def _plot_format(path: str) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _PLOT_FORMATS:
        raise UsageError("--plot needs a name that ends in .png, .svg or .pdf")
    if not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib; install it with `pip install matplotlib`")
    return suffix
