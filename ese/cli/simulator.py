"""`ese simulate`: a pair of key managers to try fed pools against."""

import shlex
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ese.cli.common import LocalPath, examples, say
from ese.text import parse_rate

if TYPE_CHECKING:
    from ese.sources.etsi import Settings

_COUNT = click.IntRange(min=1)


@click.command(
    context_settings={"show_default": True},
    epilog=examples("ese simulate link", "ese simulate link --port 0 --rate 350kbit/s"),
)
@click.argument("folder", type=LocalPath(file_okay=False, path_type=Path))
@click.option(
    "--port",
    type=click.IntRange(0, 65534),
    default=8014,
    metavar="N",
    help="The first of two ports; 0 picks free ones.",
)
@click.option("--rate", metavar="RATE", help="The link's key rate, such as 350kbit/s. No limit unless given.")
@click.option("--key-bits", type=_COUNT, default=256, metavar="N", help="The usual size of a key.")
@click.option("--keys-per-request", type=_COUNT, default=128, metavar="N", help="The most keys in a request.")
@click.option("--capacity", type=_COUNT, default=100_000, metavar="N", help="The most keys in stock.")
@click.option(
    "--quirk",
    "quirks",
    multiple=True,
    metavar="NAME",
    help="Misbehave as a real server does; may be repeated.",
)
@click.option(
    "--lose-every",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Lose every Nth reply that holds key.",
)
def simulate(folder: Path, rate: str | None, **options: Any) -> None:
    """Run two simulated key managers on loopback, until interrupted.

    Their certificates go in FOLDER. The line that sets up each site's pool is printed once they listen.
    Their key is never reported as physical.
    """
    from ese.simulator import Simulator

    bits = None if rate is None else float(8 * parse_rate(rate))
    with Simulator(folder, rate=bits, **options) as link:
        for name, site in (("a", link.a), ("b", link.b)):
            pool = str(folder.absolute() / f"pool-{name}")
            click.echo(shlex.join(["ese", "pool", "init", "--pool", pool, *init_options(site.settings)]))
        say(
            "Two simulated key managers are running. Ctrl-C stops them.\n"
            "In another terminal run those lines, then `ese pool exchange FOLDER --pool DIR` for each."
        )
        while True:
            signal.pause()


def init_options(settings: "Settings") -> list[str]:
    """What follows `ese pool init` at a simulated site."""
    words = ["--kme", settings.url, "--kme-id", settings.kme_id, "--peer", settings.peer]
    files = ["--ca", settings.ca, "--cert", settings.cert, "--key", settings.key]
    return [*map(str, (*words, *files))] + ["--one-batch"] * settings.one_batch
