"""The worker thread behind `remember_many`."""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import filelock  # noqa: F401 - a save that runs while Python exits can no longer import it

from memcli._model.values.errors import Notice
from memcli._services.results import Result


class Background:
    """Runs saves in order. Python waits for an executor's thread at exit, which drains it."""

    def __init__(self, warn: Callable[[Notice], None]) -> None:
        self._warn, self.process = warn, os.getpid()
        self._guard, self._here = threading.Lock(), threading.local()
        self._executor = ThreadPoolExecutor(1, "memcli-save")
        self._pending: set[Future[Result]] = set()
        self._failures: list[BaseException] = []

    def submit(self, save: Callable[[], Result]) -> Future[Result]:
        with self._guard:
            self._pending.add(future := self._executor.submit(self._run, save))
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
