"""A memory as a host sees it that loads and saves whole documents. Loading never writes."""

import os
import threading
from collections import OrderedDict
from typing import Any, NamedTuple

from memcli._disk import fs
from memcli._model.changes.change import Change, State
from memcli._model.damage.flaws import servable
from memcli._model.hosts import host_saves
from memcli._model.merging.slow_writes import Base, base_named_by
from memcli._model.values import codec
from memcli._model.values.document import Document, as_document, stamp_of
from memcli._model.values.errors import InvalidError
from memcli._services.memory import Memory

_MOST_LOANS = 1024


class _Loan(NamedTuple):
    """A document that history has no stamp for yet. It is lent out under a stamp of its own."""

    stamp: str
    path: str
    revision: int
    document: bytes


class _Served(NamedTuple):
    raw: bytes | None
    history_path: str
    history: object  # its signature
    document: bytes
    loan: _Loan | None


_loans: OrderedDict[str, _Loan] = OrderedDict()
_loans_guard = threading.Lock()


class HostedMemory:
    def __init__(self, path: str, actor: str) -> None:
        self.memory = Memory(path, actor=actor)
        self._served: _Served | None = None

    def load(self) -> Document:
        with self.memory._store.explained():
            served = self._served
            if served is None or not self._is_current(served):
                served = self._served = self._read()
        if served.loan:
            with _loans_guard:
                _loans[served.loan.stamp] = served.loan
                _loans.move_to_end(served.loan.stamp)
                if len(_loans) > _MOST_LOANS:
                    _loans.popitem(last=False)
        document: Document = codec.parse_line(served.document)
        return document

    def save(self, given: Any) -> None:
        if not isinstance(given, dict) or not isinstance(given.get("facts"), list):
            cause = "the document to save has no list of `facts`, so it would wipe the memory."
            raise InvalidError(f"{cause} Check where it came from.", self.memory.path)
        document = as_document(codec.adopt(given, "the document"))
        stamp = stamp_of(document)
        loan = _loans.get(stamp or "")

        def plan(state: State) -> Change:
            if stamp is None:
                return host_saves.replaced_by(state, document)
            if loan and loan.path == self.memory.path:
                base = Base(loan.revision, codec.parse_line(loan.document))
            else:
                base = base_named_by(state, document)
            return host_saves.saved_from(state, base, document)

        self.memory._commit(plan, {}, create=True)

    def clear_facts(self) -> None:
        self.memory._commit(host_saves.clear_facts, {}, create=True)

    def _is_current(self, served: _Served) -> bool:
        # The same bytes can mean something else after a restore, so history has to be the same too.
        is_same = fs.holds(self.memory.path, served.raw)
        return is_same and fs.signature(served.history_path) == served.history

    def _read(self) -> _Served:
        store = self.memory._store
        history_path = store.layout().sidecar.history
        history = fs.signature(history_path)
        seen = store.look()
        document, loan = seen.settled_document(), None
        if document is None:
            document = store.view(seen).document
            stamp = f"loaded-{os.urandom(12).hex()}"
            loan = _Loan(stamp, self.memory.path, seen.revision, codec.dump_line(document))
            document = {**document, "revisionId": stamp}
        return _Served(
            seen.reading.fingerprint,
            history_path,
            history,
            codec.dump_line(servable(document)),
            loan,
        )
