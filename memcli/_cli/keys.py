"""Reading single keys, and a line of text, from the person at the terminal."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import typer


@contextmanager
def single_keys() -> Iterator[None]:
    """Keys arrive without Enter, and a hang-up or a kill arrives as Ctrl-C does."""
    signal.signal(signal.SIGTERM, _interrupt)
    _on_hang_up(_interrupt)
    try:
        with _line_mode(False):
            yield
    finally:
        _on_hang_up(signal.SIG_IGN)  # the answers have yet to be saved
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def read_key() -> str:
    if sys.platform == "win32":
        return typer.getchar()
    try:
        raw = os.read(sys.stdin.fileno(), 1)
    except OSError:  # the terminal is gone
        raw = b""
    if raw in (b"", b"\x04"):
        raise EOFError
    if raw == b"\x1b":
        _skip_escape_sequence()
    return raw.decode("latin-1")


def read_line(prompt: str, start: str) -> str:
    """A line, which begins as `start` where Python has GNU readline."""
    with suppress(ImportError):
        import readline

        readline.set_startup_hook(lambda: readline.insert_text(start))
    with _line_mode(True):
        if sys.stdout.isatty():
            return input(prompt)
        print(prompt, end="", file=sys.stderr, flush=True)
        return input()


def _interrupt(number: int, frame: object) -> None:
    _on_hang_up(signal.SIG_IGN)  # a terminal that closes sends more than one
    raise KeyboardInterrupt


def _on_hang_up(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, handler)


def _skip_escape_sequence() -> None:
    """An arrow key ends in a letter, which must not count as an answer."""
    import select

    while select.select([sys.stdin], [], [], 0.02)[0]:
        if (raw := os.read(sys.stdin.fileno(), 1)) not in b"[O0123456789;" or not raw:
            return


@contextmanager
def _line_mode(is_wanted: bool) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import termios

    before, during = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    flags = termios.ICANON | termios.ECHO
    during[3] = during[3] | flags if is_wanted else during[3] & ~flags
    during[6][termios.VMIN], during[6][termios.VTIME] = 1, 0
    termios.tcsetattr(sys.stdin, termios.TCSANOW, during)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
