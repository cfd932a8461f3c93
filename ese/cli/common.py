"""What the subcommands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ese.storage.names import check_not_url, looks_like_url

if TYPE_CHECKING:
    from ese import KeyPool

ERRORS = "ese.errors"  # in a context's meta: the stream for errors, while other text is dropped


class LocalPath(click.Path):
    """A path that is no URL. The library words the errors of one that cannot be read."""

    def __init__(self, **options: Any) -> None:
        super().__init__(readable=False, **options)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not (ctx and ctx.resilient_parsing):
            check_not_url(value)
        path = super().convert(value, param, ctx)
        # `Path` has dropped the ./ of ./s3:/pool
        return path.absolute() if isinstance(path, Path) and looks_like_url(path) else path


pool_option = click.option(
    "--pool",
    "directory",
    type=LocalPath(path_type=Path),
    envvar="ESE_POOL",
    metavar="DIR",
    help="The key pool. Default: $ESE_POOL, else the pool in your data directory.",
)
public_option = click.option(
    "--public",
    type=LocalPath(),
    metavar="FILE",
    help="The public file that was given to encrypt.",
)


def examples(*lines: str) -> str:
    """An epilog for --help. Click does not wrap a paragraph that starts with a backspace."""
    return "\n  ".join(["\b\nExamples:", *lines])


def open_pool(directory: Path | None) -> KeyPool:
    """Open the named pool, or the default one. A missing pool is an error."""
    from ese import KeyPool

    return KeyPool.open(directory or KeyPool.default_path())


def say(text: str) -> None:
    """Talk to the user on standard error, since standard output may carry data."""
    click.echo(text, err=True)


def complain(message: str) -> None:
    context = click.get_current_context(silent=True)
    click.echo(f"ese: {message}", context.meta.get(ERRORS) if context else None, err=True)
