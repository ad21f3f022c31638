"""Drawing at a terminal, with rich. Nothing here is imported for a pipe."""

import atexit
import time
from collections.abc import Iterator, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memcli._cli.terminal import harmless, has_colour

# rich takes 0.4 ms for a row, so a longer list is only aligned, and the terminal wraps it.
_MOST_WRAPPED_ROWS = 300
_LEAST_TEXT_WIDTH = 24
_GAP = "  "
_STYLES = {"ID": "cyan", "CONF": "dim", "FILE": "magenta"}

Rows = Sequence[Sequence[str]]


def drawn(headings: Sequence[str], rows: Rows, stream: TextIO) -> bytes:
    """Draw a table for a terminal. Only the last column wraps, so an id is never cut."""
    if not rows:
        return b""
    console = Console(file=stream, color_system="standard" if has_colour(stream) else None)
    rows = [list(map(harmless, row)) for row in rows]
    leading = list(zip(headings, *rows, strict=True))[:-1]
    widths = [max(map(cell_len, set(column))) for column in leading]
    if len(rows) > _MOST_WRAPPED_ROWS:
        return "".join(_aligned([headings, *rows], widths)).encode()
    last = min(_LEAST_TEXT_WIDTH, max(cell_len(row[-1]) for row in (headings, *rows)))
    with console.capture() as captured:
        if console.width - sum(widths) - len(_GAP) * len(widths) < last:
            _stack(console, headings, rows)
        else:
            console.print(_table(headings, rows))
    return captured.get().encode()


def _table(headings: Sequence[str], rows: Rows) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings[:-1]:
        table.add_column(heading, style=_STYLES.get(heading), no_wrap=True)
    table.add_column(headings[-1], overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _stack(console: Console, headings: Sequence[str], rows: Rows) -> None:
    """For a narrow terminal: the last column goes under the others."""
    for *cells, text in (headings, *rows):
        styled = map(Text, cells, (_STYLES.get(name, "") for name in headings))
        console.print(Text(_GAP).join(styled), soft_wrap=True)
        for line in Text(text).wrap(console, max(2, console.width - len(_GAP)), overflow="fold"):
            console.print(Text(_GAP) + line, soft_wrap=True)


def _aligned(rows: Rows, widths: list[int]) -> Iterator[str]:
    for row in rows:
        for cell, width in zip(row, widths, strict=False):
            yield cell + " " * (width - (len(cell) if cell.isascii() else cell_len(cell))) + _GAP
        yield f"{row[-1]}\n"


class ProgressBar:
    """One line on stderr, which makes way whenever something else is printed."""

    def __init__(self, total: int) -> None:
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
        self._progress = Progress(
            *columns,
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._progress.add_task("Files", total=total)
        self._next_draw = 0.0
        atexit.register(self.hide)  # or Ctrl-C would leave the cursor hidden

    def show(self, done: int) -> None:
        if time.monotonic() >= self._next_draw:
            self._next_draw = time.monotonic() + 0.1
            self._progress.update(self._task, completed=done)
            self._progress.start()
            self._progress.refresh()

    def hide(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
