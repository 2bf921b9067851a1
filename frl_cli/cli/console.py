"""Messages, progress and tables. Users' text is printed as text, never as markup or escapes."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 15


def plain(text: str) -> str:
    """Spell out control characters, which a file's name could use to steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    sys.stderr.write(plain(text) + "\n")


def emit(text: str) -> None:
    """Print a line of data, at once, so that a reader on a pipe sees it."""
    print(text, flush=True)


def print_table(
    headings: Sequence[str], sections: Iterable[Iterable[Sequence[str]]], numeric: range
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.HORIZONTALS)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index in numeric else "left", overflow="fold")
    for rows in sections:
        for row in rows:
            table.add_row(*(Text(plain(cell)) for cell in row))
        table.add_section()
    Console(width=None if sys.stdout.isatty() else 240).print(table)


@contextmanager
def progress(label: str, enabled: bool = True) -> Iterator[Callable[[float, float | None], None]]:
    """Yield a function of (done, total): a bar on a terminal, else a plain line now and then."""
    with ExitStack() as stack:
        show: list[Callable[[float, float | None], None]] = []

        def update(done: float, total: float | None) -> None:
            if enabled and not show:
                show.append(_bar(label, stack) if sys.stderr.isatty() else _lines(label, done))
            for each in show:
                each(done, total)

        yield update


def _bar(label: str, stack: ExitStack) -> Callable[[float, float | None], None]:
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn(label), bars.BarColumn(), bars.TaskProgressColumn()
    left = bars.TimeRemainingColumn(), bars.TextColumn("left")
    console = Console(stderr=True)
    bar = bars.Progress(
        *columns, *left, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    )
    task = stack.enter_context(bar).add_task(label)
    return lambda done, total: bar.update(task, completed=done, total=total)


def _lines(label: str, first: float) -> Callable[[float, float | None], None]:
    began = last = time.monotonic()

    def show(done: float, total: float | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES and total and done > first:
            last = time.monotonic()
            left = timedelta(seconds=round((last - began) * (total - done) / (done - first)))
            say(f"{label}: {done / total:.0%}, {left} left")

    return show
