"""The `frl` command, and the one place where errors become exit codes."""

import contextlib
import io
import logging
import os
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from frl_cli.cli import bench, demo, denoise, export, train, weights
from frl_cli.cli.console import emit, say
from frl_cli.errors import FrlError, one_line

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for command in (denoise.denoise, demo.demo, bench.bench, train.train, export.export):
    app.command()(command)
app.add_typer(weights.app, name="weights")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        emit(f"frl {version('frl-cli')}")
        raise typer.Exit


@app.callback()
def frl(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Clean a noisy image with the help of a second image of the same scene.

    \b
    Example:
      frl demo
    """


def run(arguments: list[str]) -> int:
    """Run a command and return its exit code."""
    try:
        app(arguments, prog_name="frl")
    except SystemExit as stop:
        return int(stop.code or 0)
    except FrlError as error:
        say(f"error: {error}")
        return error.exit_code
    except OSError as error:
        say(
            f"error: {error.filename}: {one_line(error)}"
            if error.filename
            else f"error: {one_line(error)}"
        )
        return 1
    return 0


def main() -> NoReturn:
    # Libraries warn about damaged files and their own deprecations. frl says what matters itself.
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    # Huge pages make the first touch of a tensor several times cheaper.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    # Every file is closed by now. Unloading torch would add a fifth to the time of a small image.
    os._exit(code)
