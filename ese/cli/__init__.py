"""The `ese` command: a thin layer on the API. Each subcommand imports what it needs when it runs."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from ese import Error
from ese.cli.common import complain
from ese.cli.containers import decrypt, encrypt, inspect, verify
from ese.cli.estimates import calibrate, estimate
from ese.cli.plan import plan
from ese.cli.pool import pool
from ese.cli.process import OutputFailed, leaving_on_signals, prepare_standard_streams
from ese.cli.simulator import simulate
from ese.system.memory import is_shortage


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        from importlib.metadata import version

        from ese import gf2

        click.echo(f"ese {version('ese')}, back end {gf2.backend()}")
        context.exit()


@click.group(
    commands=[encrypt, decrypt, inspect, verify, estimate, calibrate, plan, pool, simulate],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and the back end, and exit.",
)
def ese() -> None:
    """Entropically secure encryption: one-time-pad secrecy from far less key.

    \b
    ese encrypt genome.fastq        writes genome.fastq.ese
    ese decrypt genome.fastq.ese    writes genome.fastq

    \b
    For completion in bash, add this to ~/.bashrc; zsh_source and fish_source exist too:
    eval "$(_ESE_COMPLETE=bash_source ese)"
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    prepare_standard_streams()
    with leaving_on_signals():
        sys.exit(_run(args))


def _run(args: Sequence[str] | None) -> int:
    try:
        return int(ese.main(args, prog_name="ese", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        complain(error.format_message() + (f" See `{context.command_path} --help`." if context else ""))
        return error.exit_code
    except click.Abort:
        complain("cancelled")
        return 1
    except OutputFailed as error:
        if not error.reader_left:  # as `head` does, on purpose
            complain(str(error))
        return 1
    except (Error, OSError) as error:
        if is_shortage(error):
            raise MemoryError from error
        complain(str(error) if isinstance(error, Error) else _described(error))
        return error.exit_status if isinstance(error, Error) else 1


def _described(error: OSError) -> str:
    """For a failure that nothing nearer to it put into words."""
    from ese.storage.files import explain
    from ese.text import shown

    named = isinstance(error.filename, str | os.PathLike)
    return f"cannot use {shown(error.filename)}: {explain(error)}" if named else explain(error)
