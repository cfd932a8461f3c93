"""The options that commands in several modules take."""

from collections.abc import Callable

import click

from ese import DEFAULT_CHUNK, DEFAULT_SECURITY, SCHEMES
from ese.cli.common import LocalPath

_Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def stacked(*decorators: _Decorator) -> _Decorator:
    """One decorator that stands for these, written one above the other."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


threads_option = click.option(
    "--threads", type=int, metavar="N", help="Threads for each stage. Default: one for each usable core."
)
force_option = click.option("-f", "--force", is_flag=True, help="Replace an output that exists.")
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Report as one line of JSON for each file."
)
chunk_option = click.option(
    "--chunk", default=DEFAULT_CHUNK, show_default=True, metavar="SIZE", help="Source bytes a chunk."
)
estimator_option = click.option(
    "--estimator",
    "estimators",
    multiple=True,
    metavar="COMMAND",
    help="Also try this compressor, as 'xz -9e'.",
)
encryption_options = stacked(
    chunk_option,
    click.option(
        "--scheme",
        type=click.Choice(SCHEMES),
        help="How key is stretched into a pad. Default: small-bias, or public-string with --public.",
    ),
    click.option(
        "--public",
        type=LocalPath(),
        metavar="FILE",
        help="Take the public string from these random bytes, and store none of it. "
        "Decrypting needs the same file. One may serve many files.",
    ),
    click.option(
        "--physical", is_flag=True, help="Your word that the public file came from a physical source."
    ),
    click.option(
        "--security", default=DEFAULT_SECURITY, show_default=True, metavar="BITS", help="log2(1/epsilon)."
    ),
    threads_option,
    click.option(
        "--entropy", metavar="RATIO", help="Assert this share of the packed bits as entropy, 0 to 1."
    ),
    click.option(
        "--credit-general",
        is_flag=True,
        help="Estimate entropy in data that is not DICOM or FASTQ too, at your own risk: often too high.",
    ),
    click.option("--profile", metavar="FILE", help="A profile, to stand in for the slow estimators."),
    estimator_option,
    click.option(
        "--margin", metavar="F", help="The share to take off the entropy. Default: by kind of data."
    ),
    click.option("--no-pack", is_flag=True, help="Do not compress."),
    click.option("--wait", is_flag=True, help="If a fed pool runs dry, wait for key."),
)
