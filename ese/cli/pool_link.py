"""The `ese pool` subcommands that make a pool and feed it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

import ese
from ese.cli.common import LocalPath, complain, open_pool, pool_option, say
from ese.cli.files import STANDARD, output_for
from ese.text import format_size, parse_size, shown

_Command = TypeVar("_Command", bound=Callable[..., None])
_FILE = LocalPath()
_REPEAT_SECONDS = 600

_MANAGER_OPTIONS = [
    click.option("--kme", "url", metavar="URL", help="This site's key manager, as https://HOST[:PORT]."),
    click.option("--peer", metavar="SAE", help="The other site's SAE id."),
    click.option("--ca", type=_FILE, metavar="FILE", help="The CA that signed the manager's certificate."),
    click.option("--cert", type=_FILE, metavar="FILE", help="This site's certificate."),
    click.option("--key", type=_FILE, metavar="FILE", help="Its private key, unless that is in --cert."),
    click.option("--kme-id", metavar="ID", help="A name that the manager's certificate must bear."),
    click.option("--key-bits", type=int, metavar="N", help="The key size to ask for."),
    click.option("--keys-per-request", type=int, metavar="N", help="Overrides the manager's status."),
    click.option(
        "--one-batch", is_flag=True, help="A new batch destroys one that the peer has not collected."
    ),
    click.option("--physical", is_flag=True, help="Your word that its key is from a physical source."),
]
_level_option = click.option(
    "--level", default="16M", show_default=True, metavar="SIZE", help="The stock to fill up to."
)


def _manager_options(command: _Command) -> _Command:
    for option in reversed(_MANAGER_OPTIONS):
        command = option(command)
    return command


def _checked_settings(manager: dict[str, Any]) -> str:
    from ese.sources.etsi import Etsi014, Settings

    needed = {"url": "--kme", "peer": "--peer", "ca": "--ca", "cert": "--cert"}
    if missing := [option for name, option in needed.items() if not manager[name]]:
        raise ese.UsageError(f"a key manager's settings are incomplete; add {', '.join(missing)}")
    with Etsi014(settings := Settings(**manager)) as source:
        source.check()
        say(f"The key manager at {settings.url} proved its identity and accepts this site.")
        if source.simulated:
            say("It is a simulator, so its key does not count as physical.")
    return settings.to_json()


_reported: dict[str, float] = {}


def _report(problem: str) -> None:
    """A lasting problem must not flood the log of a command that runs for months."""
    now = time.monotonic()
    for old in [text for text, then in _reported.items() if now - then > _REPEAT_SECONDS]:
        del _reported[old]
    if problem not in _reported:
        _reported[problem] = now
        complain(problem)


@contextmanager
def _link(directory: Path | None) -> Iterator[ese.Link]:
    with open_pool(directory) as keys, ese.Link(keys, _report) as link:
        yield link


def _output(name: str) -> str:
    name = "/dev/stdout" if name == STANDARD else name
    output_for(name)
    return name


@click.command()
@click.argument("place", type=LocalPath(path_type=Path), required=False, metavar="[DIR]")
@pool_option
@click.option("--fed", is_flag=True, help="Make a pool that files of raw key will feed.")
@_manager_options
def init(place: Path | None, directory: Path | None, fed: bool, **manager: Any) -> None:
    """Make a pool in a new or empty directory.

    DIR stands for --pool. The pool is local, unless it is to be fed by raw key or a key manager.
    """
    if manager["physical"] and not manager["url"]:
        raise ese.UsageError("--physical needs --kme here; for raw key, give it to `ese pool fill`")
    settings = _checked_settings(manager) if any(manager.values()) else None
    with ese.KeyPool.create(
        place or directory or ese.KeyPool.default_path(), fed=fed, settings=settings
    ) as made:
        say(f"Made a key pool at {shown(made.path)}. Back it up: its files are lost without it.")
        if settings:
            say("It is empty until both sites run `ese pool exchange`, or this one `ese pool fill`.")
        elif fed:
            say("It is empty until you run `ese pool fill --from FILE --role send`, or `--role receive`.")


@click.command()
@pool_option
@_manager_options
def connect(directory: Path | None, **manager: Any) -> None:
    """Replace a fed pool's key-manager settings. Its key stays."""
    with open_pool(directory) as keys:
        keys.stock_level()  # refuses a local pool before the manager is asked
        keys.connect(_checked_settings(manager))


@click.command()
@pool_option
@_level_option
@click.option("-o", "--output", type=_FILE, metavar="MANIFEST", help="Default: ese.manifest.")
@click.option("--continuous", is_flag=True, help="Keep up the level, and the manifest, until interrupted.")
@click.option("--abandon", is_flag=True, help="First destroy key that still waits for its receipt.")
@click.option("--relearn", is_flag=True, help="First forget whether the manager keeps only one batch.")
@click.option("--from", "raw_key", type=_FILE, metavar="FILE", help="Stock this file of raw key instead.")
@click.option("--role", type=click.Choice(["send", "receive"]), help="What this site does with that file.")
@click.option("--physical", is_flag=True, help="Your word that the file is from a physical source.")
def fill(
    directory: Path | None,
    level: str,
    output: str | None,
    continuous: bool,
    abandon: bool,
    relearn: bool,
    raw_key: str | None,
    role: str | None,
    physical: bool,
) -> None:
    """Add key from the key manager, or from a file.

    A manager's key can encrypt once the other site has collected the manifest, and its receipt is confirmed.
    """
    if raw_key is not None:
        if not role:
            raise ese.UsageError(
                "--from needs a role; give --role send at one site and --role receive at the other"
            )
        if output or continuous or abandon or relearn:
            raise ese.UsageError(
                "raw key is stocked whole and needs no manifest; give only --role and --physical"
            )
        with open_pool(directory) as keys:
            size = keys.fill_from("/dev/stdin" if raw_key == "-" else raw_key, role, physical)
        say(f"Stocked {format_size(size)} of key to {role} with.")
        return
    if role or physical:
        raise ese.UsageError(
            "--role and --physical go with --from; a key manager's --physical is in its settings"
        )
    wanted, output = parse_size(level), _output(output or "ese.manifest")
    with _link(directory) as link:
        link.check_manifest_path(output)
        if abandon:
            say(f"Dropped {link.abandon()} pending blocks.")
        if relearn:
            link.relearn()
        if continuous:
            link.keep_filled(wanted, output)
        else:
            _fill_once(link, wanted, output)


def _fill_once(link: ese.Link, level: int, output: str) -> None:
    from tqdm import tqdm

    def filled() -> int:
        held = link.pool.stock_level()
        return held.stock_bytes + held.pending_bytes

    try:
        with tqdm(total=level, initial=filled(), unit="B", unit_scale=True, disable=None, leave=False) as bar:
            link.fill(level, bar.update)
    finally:
        if pending := link.pool.stock_level().pending_bytes:
            link.write_manifest(output)
            say(
                f"Wrote {shown(output)} for {format_size(pending)} of key. Run `ese pool collect` on it "
                "at the other site, then `ese pool confirm` here on the receipt."
            )
    if not pending and link.write_manifest(output):
        say(f"Wrote {shown(output)}, which only asks whether the other site still holds the stock.")
    if filled() >= level:
        say(f"The level of {format_size(level)} is reached.")
    elif pending and link.one_batch:
        say("The key manager keeps one batch, so the next waits for this receipt.")
    else:
        say(f"The key manager ran dry {format_size(level - filled())} short of the level.")


@click.command()
@click.argument("manifest", type=_FILE)
@click.option("-o", "--output", type=_FILE, default="ese.receipt", show_default=True, metavar="RECEIPT")
@pool_option
def collect(manifest: str, output: str, directory: Path | None) -> None:
    """Fetch the key in a MANIFEST, and write a receipt."""
    output = _output(output)
    with _link(directory) as link:
        done = link.collect(manifest, output)
    say(f"Collected {format_size(done.key_bytes)} of new key. Take {shown(output)} to the other site.")
    if done.failure:
        raise done.failure
    if done.lost_blocks:
        raise ese.Error(
            f"{done.lost_blocks} of the blocks are lost; the receipt tells the other site to drop them"
        )


@click.command()
@click.argument("receipt", type=_FILE)
@pool_option
def confirm(receipt: str, directory: Path | None) -> None:
    """Make spendable the key in the other site's RECEIPT."""
    with _link(directory) as link:
        done = link.confirm(receipt)
        stock = link.pool.stock_level().stock_bytes
    say(f"Confirmed {format_size(done.key_bytes)} of key. {format_size(stock)} is in stock.")


@click.command()
@click.argument("folder", type=LocalPath(exists=True, file_okay=False))
@pool_option
@_level_option
@click.option("--once", is_flag=True, help="Do what can be done now, then stop.")
def exchange(folder: str, directory: Path | None, level: str, once: bool) -> None:
    """Fill, collect and confirm through a shared FOLDER.

    Run it at both sites; it goes on until interrupted. A site that only receives gives --level 0.
    """
    wanted = parse_size(level)
    with _link(directory) as link:
        if not once:
            say(f"Keeping {format_size(wanted)} in stock through {shown(folder)}. Ctrl-C stops.")
            link.keep_exchanging(folder, wanted)
        received = link.pool.stock_level().received_bytes
        while link.exchange(folder, wanted):
            pass
        held = link.pool.stock_level()
    say(
        f"Collected {format_size(held.received_bytes - received)} of the other site's key. "
        f"{format_size(held.stock_bytes)} is in stock, and {format_size(held.pending_bytes)} is pending."
    )


COMMANDS = (init, connect, fill, collect, confirm, exchange)
