"""The two streams: data on stdout, everything else on stderr. A fact's text stays text on both."""

import errno
import os
import sys
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from typing import Any, TextIO

from memcli import Fact, MemcliError, Notice, StorageError
from memcli._cli.terminal import harmless, harmless_lines, has_colour
from memcli._cli.wrapping import width_of, wrapped
from memcli._core import codec
from memcli._core.diagnostics import ArgumentName, Command, Renderer
from memcli._core.facts import as_text
from memcli._core.masking import with_masked_secrets

_COLOURS = {"red": 31, "green": 32, "yellow": 33, "cyan": 36, "bold": 1, "dim": 2}
_STYLES = {"error": "red", "warning": "yellow", "note": "cyan"}
_NOTES = ("summary_mended", "summary_matches")  # nothing is wrong

Line = tuple[str, str]  # a style, or "", and a text

FACT_HEADINGS = ("ID", "CATEGORY", "CONF", "CONTENT")


COMMAND = "command"  # the style of a line that is never wrapped, so that it can be copied


class Names(Renderer):
    """How a stream shows paths and commands. A pipe gets absolute paths, which a script needs.

    `place` has the options by which this run has named its memory.
    """

    def __init__(self, place: Sequence[str] = ()) -> None:
        self._place = place
        self.flags: Container[str] = ()  # the arguments that this command has a flag for

    def one_of_several(self, path: str) -> str:
        return path

    def argument(self, name: ArgumentName) -> str:
        return f"--{name.name.replace('_', '-')}" if name.name in self.flags else name

    def command(self, command: Command, memory: str | None) -> str:
        """Let an advised command act on the memory that this run is about."""
        if command.file or command.home or command.name == "files":
            return command
        return command.with_place(self.place_of(memory))

    def place_of(self, memory: str | None) -> Sequence[str]:
        return self._place


class Output:
    """Where one run of a command prints."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.is_terminal = sys.stdout is not None and sys.stdout.isatty()
        self.tells_a_person = not as_json and sys.stderr is not None and sys.stderr.isatty()
        self.is_closed = False
        # Once a change is committed, trouble with printing must not report it as failed.
        self.has_committed = False
        # Rewords a warning, or with True an error, for this run.
        self.retold: Callable[[str, bool], str] = lambda message, is_error: message
        self.bar: Any = None  # a progress bar, which has to `hide` before anything is printed

    def data(self, raw: bytes) -> None:
        try:
            if sys.stdout is None and raw:  # as after `>&-`
                raise OSError(errno.EBADF, "it is closed")
            self._write(sys.stdout, raw)
        except OSError as error:
            self.is_closed = True
            if is_closed_pipe(error):
                return
            cause = f"the output could not be written ({error.strerror})"
            if not self.has_committed:
                raise StorageError(f"{cause}. Check where it goes.") from None
            self.warn(Notice("output_failed", f"the change is made, but {cause}"))

    def document(self, raw: bytes) -> None:
        """A file's bytes, exact in a pipe and harmless at a terminal."""
        if self.is_terminal:
            text = raw.decode().replace("\r\n", "\n").removeprefix("\ufeff")
            raw = harmless_lines(text).encode()
        self.data(raw)

    def json(self, value: Any, one_line: bool = False) -> None:
        self.document((codec.dump_line if one_line else codec.dump)(value) + b"\n")

    def line(self, text: str) -> None:
        self.lines([("", text)])

    def lines(self, lines: Iterable[Line]) -> None:
        self.data(_painted(lines, sys.stdout))

    def rows(
        self, headings: Sequence[str], rows: Sequence[Sequence[str]], whole: bool = False
    ) -> None:
        """Tab-separated lines. At a terminal a table, with secrets masked unless it is `whole`."""
        if self.is_terminal:
            from memcli._cli.tables import drawn

            self.data(drawn(headings, rows if whole else with_masked_secrets(rows), sys.stdout))
        else:
            self.plain(rows)

    def plain(self, rows: Sequence[Sequence[str]]) -> None:
        self.data("".join([f"{_tab_separated(row)}\n" for row in rows]).encode())

    def say(self, text: str, verbatim: bool = False) -> None:
        """Tell a person how it went. A script that asked for JSON has the result for that."""
        if not self.as_json:
            self._tell(f"{text}\n".encode() if verbatim else _painted([("", text)], sys.stderr))

    def warn(self, notice: Notice) -> None:
        self._message("warning", notice.code, notice.message)

    def error(self, error: MemcliError) -> int:
        self._message("error", error.code, error.message)
        return error.exit_code

    def show_doomed(self, facts: list[Fact], others: Iterable[Line]) -> None:
        from memcli._cli.tables import drawn

        self._tell(
            drawn(FACT_HEADINGS, list(map(fact_row, with_masked_secrets(facts))), sys.stderr)
        )
        self._tell(_painted(others, sys.stderr))

    def _message(self, kind: str, code: str, message: str) -> None:
        message = self.retold(message, kind == "error")
        if self.as_json:
            self._tell(codec.dump_line({kind: {"code": code, "message": message}}) + b"\n")
        else:
            kind = "note" if code in _NOTES else kind
            label = _painted([(_STYLES[kind], f"{kind}:")], sys.stderr)
            whole = _painted([("", f"{kind}: {message}")], sys.stderr)
            self._tell(label[:-1] + whole[len(kind) + 1 :])

    def _tell(self, raw: bytes) -> None:
        with suppress(OSError):
            self._write(sys.stderr, raw)

    def _write(self, stream: TextIO | None, raw: bytes) -> None:
        if stream is None or not raw:
            return
        if self.bar:
            self.bar.hide()
        try:
            rest = memoryview(raw)
            while rest:
                rest = rest[stream.buffer.write(rest) or 0 :]
            stream.buffer.flush()
        except OSError:
            discard(stream)
            raise


def is_closed_pipe(error: BaseException | None) -> bool:
    """Whether the reader has gone, as `head` does. Windows calls that an invalid argument."""
    code = errno.EINVAL if sys.platform == "win32" else errno.EPIPE
    return isinstance(error, OSError) and error.errno in (errno.EPIPE, code) and not error.filename


def discard(stream: TextIO) -> None:
    """Drop what is unwritten, or Python tries again at exit, with noise and exit code 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def fact_row(fact: Fact) -> list[str]:
    values = map(fact.get, ("id", "category", "confidence", "content"))
    return [repr(value) if type(value) is float else as_text(value) for value in values]


def _tab_separated(row: Sequence[str]) -> str:
    joined = "".join(row)
    if joined.isprintable() and "\\" not in joined:
        return "\t".join(row)
    return "\t".join([harmless(cell.replace("\\", "\\\\")) for cell in row])


def _painted(lines: Iterable[Line], stream: TextIO | None) -> bytes:
    coloured = has_colour(stream)
    width = width_of(stream) if stream is not None and stream.isatty() else None

    def painted(style: str, text: str) -> str:
        text = wrapped(text, width) if width and style != COMMAND else text
        colour = coloured and _COLOURS.get(style)
        return f"\x1b[{colour}m{text}\x1b[0m\n" if colour else f"{text}\n"

    return "".join(painted(style, harmless(text)) for style, text in lines).encode()
