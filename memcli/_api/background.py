"""`remember_many`: saves that know their base from the call, and the thread that runs them."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import filelock  # noqa: F401 - a save that runs while Python exits can no longer import it

from memcli._core.errors import InvalidError, MemcliError, Notice, Warn
from memcli._core.facts import RawFact
from memcli._core.fields import checked_fields, checked_text
from memcli._core.merging.late_writes import Queued, remember
from memcli._store.results import Result
from memcli._store.store import Store

Prepare = Callable[[list[str]], Iterable[str]]


def queued_save(
    store: Store, texts: Iterable[str], fields: RawFact, prepare: Prepare | None
) -> Callable[[], Result]:
    """A save whose base is now, to be run later."""
    shared = checked_fields(fields)
    originals = _with_texts(shared, texts)
    base: int | MemcliError
    try:
        base = store.revision()
    except MemcliError as error:
        base = error  # trouble with the file always comes through the future

    def save() -> Result:
        if isinstance(base, MemcliError):
            raise base
        facts = originals
        if prepare:
            facts = _with_texts(shared, prepare([fact["content"] for fact in originals]))
        queued = Queued(base, facts, originals)
        return store.run(lambda state: remember(state, queued), create=True)

    return save


def _with_texts(fields: RawFact, texts: Iterable[str]) -> list[RawFact]:
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise InvalidError(f"the texts are a {type(texts).__name__}. Give a list of texts.")
    return [{"content": checked_text(text, "a text"), **fields} for text in texts]


class Background:
    """Runs saves in order. Python waits for an executor's thread at exit, which drains it."""

    def __init__(self, warn: Warn) -> None:
        self._warn, self.process = warn, os.getpid()
        self._guard, self._here = threading.Lock(), threading.local()
        self._executor = ThreadPoolExecutor(1, "memcli-save")
        self._pending: set[Future[Result]] = set()
        self._failures: list[BaseException] = []

    def submit(self, save: Callable[[], Result]) -> Future[Result]:
        with self._guard:
            future = self._executor.submit(self._run, save)
            self._pending.add(future)
        future.add_done_callback(self._ended)
        return future

    def pending(self) -> list[Future[Result]]:
        with self._guard:
            return list(self._pending)

    def wait(self) -> None:
        if not hasattr(self._here, "is_worker"):  # a `prepare` step may call `recall`
            wait(self.pending())

    def drain(self) -> None:
        self.wait()
        if failures := self._take_failures():
            for other in failures[1:]:
                failures[0].add_note(f"Another save failed too: {other!r}")
            raise failures[0]

    def _run(self, save: Callable[[], Result]) -> Result:
        self._here.is_worker = True
        try:
            return save()
        except BaseException as error:
            with self._guard:
                if not self._failures:
                    atexit.register(self._tell_failures)
                self._failures.append(error)
            raise

    def _ended(self, future: Future[Result]) -> None:
        with self._guard:
            self._pending.discard(future)

    def _take_failures(self) -> list[BaseException]:
        with self._guard:
            failures, self._failures = self._failures, []
            atexit.unregister(self._tell_failures)
        return failures

    def _tell_failures(self) -> None:
        for error in self._failures:
            self._warn(Notice("save_failed", f"a background save failed: {error!r}"))
