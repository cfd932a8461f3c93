"""Commands that copy a whole pool, and that settle which copy has the stock."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ese.cli.common import LocalPath, open_pool, pool_option, say
from ese.errors import PoolError
from ese.text import format_size, shown

if TYPE_CHECKING:
    from ese.pool.copies import Copied

_destination = click.argument("destination", type=LocalPath(path_type=Path), metavar="DEST")


@click.command()
@_destination
@pool_option
def backup(destination: Path, directory: Path | None) -> None:
    """Copy the pool, even while it is in use.

    DEST is a new or empty directory.
    """
    from ese.pool import copies

    with open_pool(directory) as keys:
        copied = copies.backup(keys, destination)
    _check_whole(copied, destination)
    say(
        f"Backed up {format_size(copied.key_bytes)} of key to {shown(destination)}. "
        "Keep it secret: it decrypts all that the pool does."
    )


@click.command()
@_destination
@pool_option
@click.option("--to", metavar="ADDRESS", help="For another machine or user: their `ese pool address`.")
def move(destination: Path, directory: Path | None, to: str | None) -> None:
    """Take the pool and its stock to a new place.

    DEST is a new or empty directory. From then on the old copy only decrypts. If the move
    breaks off, run it again.
    """
    from ese.pool import copies

    with open_pool(directory) as old:
        copied = copies.move(old, destination, to)
    with open_pool(destination) as new:
        if not new.fed:
            outcome = "It is local, so it has no stock to hand over."
        elif to:
            outcome = "Carry it to its final place, and run `ese pool adopt` there."
        else:
            copies.adopt(new)
            outcome = f"It owns {format_size(new.stock_level().stock_bytes)} of stock."
    say(
        f"Moved the pool to {shown(destination)}. {outcome}\n"
        f"Point --pool or ESE_POOL at it. {shown(old.path)} still decrypts: delete it once nothing uses it."
    )
    _check_whole(copied, destination)


@click.command()
@pool_option
def adopt(directory: Path | None) -> None:
    """Finish a `move --to`, on the new machine."""
    from ese.pool import copies

    with open_pool(directory) as keys:
        copies.adopt(keys)
        say(f"{shown(keys.path)} now owns {format_size(keys.stock_level().stock_bytes)} of stock.")


@click.command()
def address() -> None:
    """Print what `move --to` needs to send stock here."""
    from ese.pool.fed.handover import own_address

    click.echo(own_address())


@click.command()
@pool_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask first, as is done on a terminal.")
def abandon(directory: Path | None, yes: bool) -> None:
    """Give up all stock, so that only new key can send.

    Run it after restoring a snapshot, or when the pool cannot show that its stock is unspent.
    Every file still decrypts. In a copy, the original keeps its stock.
    """
    with open_pool(directory) as keys:
        if keys.fed and not yes and os.isatty(0):
            click.confirm(f"Give up all the stock of {shown(keys.path)}, for good?", abort=True, err=True)
        lost = keys.abandon()
    say(f"Gave up {format_size(lost)} of stock. The pool still decrypts, and sends once it has new key.")


def _check_whole(copied: Copied, destination: Path) -> None:
    if copied.damaged_bytes:
        raise PoolError(
            f"{format_size(copied.damaged_bytes)} of the pool's key is damaged or missing, and "
            f"{shown(destination)} holds all the rest; keep your older backups, which may have that key"
        )
