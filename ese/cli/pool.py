"""`ese pool`, and the commands for a pool as a whole: its status, its copies, its owner."""

from __future__ import annotations

import json
import os
from pathlib import Path

import click

import ese
from ese.cli.common import LocalPath, examples, open_pool, pool_option, say
from ese.cli.pool_custody import burn, export, import_, log
from ese.cli.pool_link import COMMANDS as LINK_COMMANDS
from ese.text import format_duration, format_rate, format_size, shown


@click.group(
    commands=[*LINK_COMMANDS, export, import_, log, burn],
    epilog=examples(
        "ese pool init keys",
        "ese pool status",
        "ese pool backup /mnt/safe/pool",
        "ese pool export --for scan.dcm.ese -o scan.key",
    ),
)
def pool() -> None:
    """Manage the key pool, without which no file decrypts."""


@pool.command()
@pool_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(directory: Path | None, as_json: bool) -> None:
    """Show the key that is spent, held and in stock."""
    with open_pool(directory) as keys:
        totals, physical = keys.status(), keys.physical
        level = keys.stock_level() if keys.fed else None
    if as_json:
        facts = {"path": str(keys.path), "kind": "fed" if level else "local", "physical": physical}
        click.echo(json.dumps(facts | totals._asdict() | (level._asdict() if level else {})))
        return
    rows = {"pool": shown(keys.path), "kind": "local: key comes from the system's generator as it is needed"}
    if level:
        lasts = "nothing is being spent"
        if level.seconds_to_empty is not None:
            lasts = f"in {format_duration(level.seconds_to_empty)}, if filling stops"
        rows |= {
            "kind": "fed: key comes from its stock",
            "stock": f"{format_size(level.stock_bytes)} ({format_size(level.physical_bytes)} physical)",
            "pending": f"{format_size(level.pending_bytes)} until the peer's receipt",
            "received": f"{format_size(level.received_bytes)} for decrypting",
            "filling": format_rate(level.fill_rate),
            "spending": format_rate(level.spend_rate),
            "empty": lasts if level.stock_bytes else "now",
        }
        if level.disowned:
            rows["disowned"] = f"it only decrypts, because {level.disowned}; {level.fix}"
    rows |= {
        "leases": f"{totals.leases:,}",
        "spent": format_size(totals.spent_bytes),
        "imported": format_size(totals.imported_bytes),
        "burned": format_size(totals.burned_bytes),
        "held": format_size(totals.held_bytes),
    }
    click.echo("\n".join(f"{name:10}{value}" for name, value in rows.items()))


_destination = click.argument("destination", type=LocalPath(path_type=Path), metavar="DEST")


@pool.command()
@_destination
@pool_option
def backup(destination: Path, directory: Path | None) -> None:
    """Copy the pool, even while it is in use.

    DEST is a new or empty directory.
    """
    from ese.pool import copies

    with open_pool(directory) as keys:
        copied = copies.backup(keys, destination)
    _check_whole(copied.damaged_bytes, destination)
    say(
        f"Backed up {format_size(copied.key_bytes)} of key to {shown(destination)}. "
        "Keep it secret: it decrypts all that the pool does."
    )


@pool.command()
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
    _check_whole(copied.damaged_bytes, destination)


@pool.command()
@pool_option
def adopt(directory: Path | None) -> None:
    """Finish a `move --to`, on the new machine."""
    from ese.pool import copies

    with open_pool(directory) as keys:
        copies.adopt(keys)
        say(f"{shown(keys.path)} now owns {format_size(keys.stock_level().stock_bytes)} of stock.")


@pool.command()
def address() -> None:
    """Print what `move --to` needs to send stock here."""
    from ese.pool.copies import own_address

    click.echo(own_address())


@pool.command()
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


def _check_whole(damaged_bytes: int, destination: Path) -> None:
    if damaged_bytes:
        raise ese.PoolError(
            f"{format_size(damaged_bytes)} of the pool's key is damaged or missing, and "
            f"{shown(destination)} holds all the rest; keep your older backups, which may have that key"
        )
