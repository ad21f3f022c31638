"""Doing the same work on many items, on all of the machine's cores.

The standard pools do not fit. Their workers outlive a parent that is killed, and go on writing;
and without `fork` they run a library caller's main script again.
"""

import gc
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Generic, NoReturn, TypeVar

from memcli._core.errors import StorageError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# For fewer items than this, starting workers costs more than it saves.
FEW = 64
_BATCH = 32


def mapped(
    work: Callable[[Item], Answer], items: Sequence[Item], most_workers: int | None = None
) -> Generator[Answer, None, None]:
    """Like `map`. The answers must pickle, and only a few batches of them exist at a time."""
    batches = [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]
    count = min(most_workers or _cores(), len(batches))
    with ExitStack() as running:
        workers: list[_Worker[Item, Answer]] = []
        if len(items) >= FEW and count > 1 and _is_safe_to_fork():
            # After an OSError no more processes are allowed, and this one does the rest.
            with _with_ctrl_c_put_off(), suppress(OSError):
                for turn in range(count):
                    workers.append(_Worker(work, batches[turn::count], workers))
                    running.callback(workers[-1].stop)
        for number, batch in enumerate(batches):
            if (turn := number % count) < len(workers):
                yield from workers[turn].next_answers()
            else:
                yield from map(work, batch)
                free_cycles()


class _Worker(Generic[Item, Answer]):
    """A forked process that answers its batches in order, and waits while its pipe is full."""

    def __init__(
        self, work: Callable[[Item], Answer], batches: list[Sequence[Item]], others: list[Any]
    ) -> None:
        reading, writing = os.pipe()
        self._answers, self._parent, self._others = os.fdopen(reading, "rb"), os.getpid(), others
        try:
            self._process = os.fork()
            if not self._process:
                self._serve(work, batches, writing)
        finally:
            os.close(writing)

    def next_answers(self) -> Iterator[Answer]:
        try:
            answers, failure = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            raise StorageError(
                "a worker process was killed, perhaps for lack of memory. Run this again."
            ) from None
        yield from answers
        if failure:
            raise failure

    def stop(self) -> None:
        """Nothing may be written after the caller has stopped. A write survives any kill."""
        with suppress(ProcessLookupError, ChildProcessError):
            if os.waitpid(self._process, os.WNOHANG)[0] == 0:
                os.kill(self._process, signal.SIGKILL)
                os.waitpid(self._process, 0)
        self._answers.close()

    def _serve(
        self, work: Callable[[Item], Answer], batches: list[Sequence[Item]], writing: int
    ) -> NoReturn:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it, and calls `stop`
            gc.freeze()
            for worker in (*self._others, self):
                worker._answers.close()  # or the pipes would not break when the parent dies
            with os.fdopen(writing, "wb") as pipe:
                for batch in batches:
                    pipe.write(self._answered(work, batch))
                    pipe.flush()
                    free_cycles()
        finally:
            os._exit(0)

    def _answered(self, work: Callable[[Item], Answer], batch: Sequence[Item]) -> bytes:
        answers = []
        try:
            for item in batch:
                if os.getppid() != self._parent:
                    os._exit(0)
                answers.append(work(item))
            return pickle.dumps((answers, None))
        except Exception as failure:
            failure.add_note(f"In a worker process:\n{traceback.format_exc()}")
            with suppress(Exception):
                return pickle.dumps((answers, failure))
            return pickle.dumps(([], RuntimeError(traceback.format_exc())))


@contextmanager
def _with_ctrl_c_put_off() -> Iterator[None]:
    """Python drops an exception that is raised in a hook of `fork`, a KeyboardInterrupt too."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def last_of_each_batch(items: Sequence[Item]) -> list[Item]:
    """The process that answers one of these has just answered those since the one before."""
    return [*items[_BATCH - 1 :: _BATCH], *items[-1:]]


def for_writing() -> int:
    """More than there are cores: a write waits for its syncs, and the disk does many at once."""
    return 2 * _cores()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def _is_safe_to_fork() -> bool:
    """True if this is the only thread. A lock held by another would stay held in the child."""
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def free_cycles() -> None:
    """The command line turns the collector off. A traceback is a cycle, and so is a `State`."""
    if not gc.isenabled():
        gc.collect(0)
