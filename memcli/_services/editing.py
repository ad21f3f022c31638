"""`edit`: a snapshot in a person's editor, with no lock held, and then a merge."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from memcli._disk import fs
from memcli._model.exchange.inputs import input_json, input_text
from memcli._model.history.timeline import HARMLESS
from memcli._model.merging.slow_writes import Base, as_edit, merge_typed
from memcli._model.values import codec
from memcli._model.values.document import revision_of
from memcli._model.values.errors import InvalidError, MemcliError, Notice
from memcli._services.memory import Memory
from memcli._services.results import Result
from memcli._store.store import unchanged

_NOTE = rb"\A(\xef\xbb\xbf)?(// memcli: [^\n]*\n)+"


def edit(
    memory: Memory, run_editor: Callable[[str], None], reopen: bool, options: Mapping[str, Any]
) -> Result:
    """`run_editor` gets a path. With `reopen`, it gets it again after a mistake."""
    base = _base(memory, options)
    if options.get("if_revision") is not None:  # taking the snapshot may have been a revision
        options = {**options, "if_revision": base.revision}
    original = codec.dump(base.document) + b"\n"
    with memory._store.explained():
        folder = tempfile.mkdtemp(prefix="memcli-")
        draft = _Draft(os.path.join(folder, os.path.basename(memory.path)), original)
        try:
            result = _edit_and_merge(memory, draft, base, run_editor, reopen, options)
        except (MemcliError, KeyboardInterrupt) as error:
            if draft.read() != original:
                where = _keep(memory, draft)
                if not isinstance(error, MemcliError):
                    memory._store.warn(Notice("kept", where))
                    raise
                error.cause = f"{error.cause} {where}"
            draft.discard()
            raise
        if any(skipped["reason"] not in HARMLESS for skipped in result.skipped):
            memory._store.warn(Notice("kept", f"part of it was skipped. {_keep(memory, draft)}"))
        draft.discard()
        return result


def _base(memory: Memory, options: Mapping[str, Any]) -> Base:
    if options.get("dry_run") or options.get("if_revision") is not None:
        state = memory._write(unchanged, {**options, "dry_run": True}).outcome.state
        if options.get("dry_run"):
            return Base(state.revision, state.document)
    snapshot = memory.snapshot(timeout=options.get("timeout"))
    return Base(revision_of(snapshot), snapshot)


class _Draft:
    def __init__(self, path: str, raw: bytes) -> None:
        self.path, self.is_only_copy = path, False
        self.write(raw)

    def read(self) -> bytes:
        file = fs.read(self.path)
        return re.sub(_NOTE, b"", file.raw) if file else b""

    def write(self, raw: bytes) -> None:
        with open(self.path, "wb") as file:
            file.write(raw)

    def annotate(self, error: InvalidError) -> None:
        """Put the mistake where the person will see it: the editor covers the terminal."""
        cause = re.sub(r"^line (\d+)", lambda found: f"line {int(found[1]) + 2}", error.cause)
        note = f"// memcli: {cause!s:.500}".replace("\n", " ")
        note += "\n// memcli: To give up, quit without a change. These two lines are ignored.\n"
        self.write(note.encode(errors="replace") + self.read())

    def discard(self) -> None:
        if not self.is_only_copy:
            shutil.rmtree(os.path.dirname(self.path), ignore_errors=True)


def _edit_and_merge(
    memory: Memory,
    draft: _Draft,
    base: Base,
    run_editor: Callable[[str], None],
    reopen: bool,
    options: Mapping[str, Any],
) -> Result:
    refused = None
    while True:
        run_editor(draft.path)
        raw = draft.read()
        try:
            plan = partial(merge_typed, base=base, edit=as_edit(input_json(input_text(raw))))
            return memory._commit(plan, options, create=True)
        except InvalidError as error:
            if not reopen or raw == refused:
                raise
            refused = raw
            draft.annotate(error)


def _keep(memory: Memory, draft: _Draft) -> str:
    try:
        path = memory._store.keep("edit", draft.read(), timeout=5)
    except MemcliError:
        draft.is_only_copy, path = True, draft.path
    if path is None:
        return "The edit is not kept, because it has a forgotten text."
    return f"The edit is kept, for `memcli merge`, as {path}"
