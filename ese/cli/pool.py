"""`ese pool`: make a pool, look at it, and move or destroy the key of files."""

from __future__ import annotations

import json
from pathlib import Path

import click

from ese.cli.common import examples, open_pool, pool_option
from ese.cli.pool_copies import abandon, address, adopt, backup, move
from ese.cli.pool_custody import burn, export, import_, log
from ese.cli.pool_link import COMMANDS as LINK_COMMANDS
from ese.text import format_size, shown


@click.group(
    epilog=examples(
        "ese pool init keys",
        "ese pool status",
        "ese pool backup /mnt/safe/pool",
        "ese pool export --for scan.dcm.ese -o scan.key",
    )
)
def pool() -> None:
    """Manage the key pool, without which no file decrypts."""


@pool.command()
@pool_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(directory: Path | None, as_json: bool) -> None:
    """Show the key that is spent, held and in stock."""
    from ese.text import format_duration, format_rate

    with open_pool(directory) as keys:
        totals, physical = keys.status(), keys.physical
        level, refusal = (keys.stock_level(), keys.stock.refusal()) if keys.fed else (None, None)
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
        if refusal:
            rows["disowned"] = f"it only decrypts, because {refusal.cause}; {refusal.fix}"
    rows |= {
        "leases": f"{totals.leases:,}",
        "spent": format_size(totals.spent_bytes),
        "imported": format_size(totals.imported_bytes),
        "burned": format_size(totals.burned_bytes),
        "held": format_size(totals.held_bytes),
    }
    click.echo("\n".join(f"{name:10}{value}" for name, value in rows.items()))


for _command in (*LINK_COMMANDS, export, import_, log, burn, backup, move, address, adopt, abandon):
    pool.add_command(_command)
