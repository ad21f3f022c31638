"""A memory as a host sees it that loads and saves whole documents. Loading never writes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from memcli._core import codec
from memcli._core.changes.change import Plan, State
from memcli._core.changes.expiry import next_expiry
from memcli._core.document import Document, stamp_of
from memcli._core.errors import MemcliError, Notice
from memcli._core.history.record import ACTOR
from memcli._core.merging.late_writes import Base, base_named_by
from memcli._disk import fs
from memcli._disk.history import KnownLines
from memcli._disk.layout import Layout, Reading
from memcli._disk.marks_file import add_marks
from memcli._disk.states.base import Sources
from memcli._hosts.forms import Form
from memcli._hosts.refreshing import Edited, last_edit
from memcli._store.outcome import Outcome
from memcli._store.store import Store

_MOST_TEMPORARY_BASES = 1024


class _TemporaryBase(NamedTuple):
    """A document that history has no stamp for yet. The host gets it with a made-up one."""

    stamp: str
    path: str
    revision: int
    document: bytes


class _Served(NamedTuple):
    """The last document that was loaded, and what it was made from."""

    reading: Reading
    history: object  # its signature
    document: bytes
    temporary: _TemporaryBase | None
    until: float  # when one of its facts expires


_temporary_bases: OrderedDict[str, _TemporaryBase] = OrderedDict()
_guard = threading.Lock()
# One for all memories: deer-flow's queue works on one at a time, and reads its history twice.
_SOURCES = Sources(known_lines=KnownLines())


class HostedMemory:
    """The host has chosen the layout, so none is detected. It sees facts in its own `form`."""

    def __init__(self, path: str, layout: Callable[[], Layout], form: Form) -> None:
        self.path, self.form = path, form
        self.store = Store(path, actor=ACTOR, layout=layout)
        self.store.sources = _SOURCES
        self._served: _Served | None = None

    def load(self) -> Document:
        """A copy for the host to keep. Its stamp, if its layout has one, names it for `base_of`."""
        with self.store.explain_errors():
            served = self._served
            if served is None or not self._is_current(served):
                served = self._served = self._read()
        if served.temporary:
            with _guard:
                _temporary_bases[served.temporary.stamp] = served.temporary
                _temporary_bases.move_to_end(served.temporary.stamp)
                if len(_temporary_bases) > _MOST_TEMPORARY_BASES:
                    _temporary_bases.popitem(last=False)
        document: Document = codec.parse_line(served.document)
        return document

    def base_of(self, state: State, given: Document) -> Base:
        temporary = _temporary_bases.get(stamp_of(given) or "")
        if temporary and temporary.path == self.path:
            return Base(temporary.revision, codec.parse_line(temporary.document))
        return base_named_by(state, given)

    def write(self, plan: Plan, timeout: float | None = None) -> Outcome:
        return self.store.write(plan, {"timeout": timeout}, create=True).outcome

    def mark(self, names: list[str], timeout: float | None) -> None:
        """Note what the model has read. Its answer is saved, so a failure is only a warning."""
        store = self.store
        try:
            with store.explain_errors():
                add_marks(store.layout(), names, timeout or store.timeout, store.warn)
        except MemcliError as error:
            message = f"the model may read these messages again: {error.cause}"
            store.warn(Notice("not_marked", message))

    def last_edit(self) -> Edited:
        return last_edit(self.store)

    def _is_current(self, served: _Served) -> bool:
        if self.store.sources.clock() >= served.until:
            return False
        # The same bytes can mean something else after a restore, so history has to be the same too.
        layout = self.store.layout()

        def has_same_history() -> bool:
            return fs.signature(layout.sidecar.history) == served.history

        # First because it is cheap, and last because a commit may land while the files are read.
        return has_same_history() and layout.still_has(served.reading) and has_same_history()

    def _read(self) -> _Served:
        history = fs.signature(self.store.layout().sidecar.history)
        disk = self.store.read_disk()
        settled, temporary = disk.settled_document(), None
        document = settled or self.store.view(disk).document
        if disk.host_revision is not None:
            document = {key: value for key, value in document.items() if key != "revisionId"}
            document["revision"] = disk.host_revision
        elif settled is None:
            stamp = f"loaded-{os.urandom(12).hex()}"
            temporary = _TemporaryBase(stamp, self.path, disk.revision, codec.dump_line(document))
            document = {**document, "revisionId": stamp}
        raw = codec.dump_line(self.form.served(document))
        return _Served(disk.reading, history, raw, temporary, next_expiry(document))
