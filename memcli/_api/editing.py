"""`edit`: a snapshot in a person's editor, with no lock held, and then a merge."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress

from memcli._core import codec
from memcli._core.changes.change import State
from memcli._core.changes.expectations import etag_of
from memcli._core.diagnostics import Command, FilePath, Message
from memcli._core.errors import ConflictError, InvalidError, MemcliError, Notice, SecretError
from memcli._core.facts import revision_of
from memcli._core.fields import input_json, input_text
from memcli._core.history.record import HARMLESS
from memcli._core.masking import masked_throughout
from memcli._core.merging.late_writes import Base, as_edit, merge_typed
from memcli._core.messages import secrets_of
from memcli._disk import fs, ownership
from memcli._disk.sidecar import DRAFT
from memcli._store.commit import after_commit
from memcli._store.request import Options, unchanged
from memcli._store.results import Result
from memcli._store.store import Store

_NOTE = rb"\A(\xef\xbb\xbf)?(// memcli: [^\n]*\n)+"


def edit(store: Store, editor: Callable[[str], object], reopen: bool, options: Options) -> Result:
    """`editor` gets a path. With `reopen`, it gets it again after a mistake."""
    is_stated = options.get("if_revision") is not None or options.get("if_match") is not None
    present = _checked_state(store, options) if is_stated or options.get("dry_run") else None
    if present and is_stated:  # by its etag, since taking the snapshot may be a revision
        options = {**options, "if_revision": None, "if_match": etag_of(present.document)}
    if present and options.get("dry_run"):
        base = Base(present.revision, present.document)
    else:
        snapshot = store.snapshot(options.get("timeout"))
        base = Base(revision_of(snapshot), snapshot)

    def merge(raw: bytes) -> Result:
        edited = as_edit(input_json(input_text(raw)))
        return store.run(lambda state: merge_typed(state, base, edited), options, create=True)

    with store.explain_errors(), _EditedFile(store, codec.dump(base.document) + b"\n") as draft:
        try:
            result = draft.edit_until_merged(editor, merge, reopen)
        except MemcliError as error:
            if draft.is_changed():
                kept = draft.keep(without_secrets=isinstance(error, SecretError))
                error.cause = Message("{} {}", error.cause, kept)
            raise
        except KeyboardInterrupt:
            if draft.is_changed():
                store.warn(Notice("kept", draft.keep()))
            raise
        if any(skipped["reason"] not in HARMLESS for skipped in result.skipped):
            with after_commit(store.warn):
                store.warn(Notice("kept", Message("part of it was skipped. {}", draft.keep())))
        return result


def _checked_state(store: Store, options: Options) -> State:
    """A revision that no longer holds is refused before anyone starts to type."""
    try:
        return store.write(unchanged, {**options, "dry_run": True}).outcome.state
    except ConflictError:
        if not options.get("dry_run"):
            store.write(unchanged, options)  # refused too, and lets a retry pass
        raise


class _EditedFile:
    """The file in the editor. It lies in the sidecar, so `forget` reaches it even after a kill."""

    def __init__(self, store: Store, original: bytes) -> None:
        self._store, self._original, self._is_only_copy = store, original, False
        layout = store.layout()
        ownership.refuse(layout.obstacles())
        self._sidecar, self._prefix = layout.sidecar.folder, layout.sidecar.prefix(DRAFT)

    def __enter__(self) -> "_EditedFile":
        # Only a dry run can find no sidecar, and it has to leave none.
        self._made_sidecar = not os.path.isdir(self._sidecar)
        has_facts = os.path.isdir(os.path.dirname(self._sidecar))
        if self._made_sidecar and has_facts:
            ownership.make_folder(self._sidecar)
        # A folder of its own, for whatever the editor writes beside the file.
        self._folder = tempfile.mkdtemp(None, self._prefix, self._sidecar if has_facts else None)
        ownership.give(self._folder, ownership.inherited(self._folder))
        self.path = os.path.join(self._folder, os.path.basename(self._store.path))
        self.write(self._original)
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_only_copy:
            shutil.rmtree(self._folder, ignore_errors=True)
        if self._made_sidecar:
            with suppress(OSError):
                os.rmdir(self._sidecar)

    def edit_until_merged(
        self, editor: Callable[[str], object], merge: Callable[[bytes], Result], reopen: bool
    ) -> Result:
        refused = None
        while True:
            editor(self.path)
            try:
                raw = self.read()
                return merge(raw)
            except InvalidError as error:
                if not reopen or raw == refused:
                    raise
                refused = raw
                self.annotate(error)

    def read(self) -> bytes:
        file = fs.read(self.path)
        return re.sub(_NOTE, b"", file.raw) if file else b""

    def write(self, raw: bytes) -> None:
        with open(self.path, "wb") as file:
            file.write(raw)

    def is_changed(self) -> bool:
        return self.read() != self._original

    def annotate(self, error: InvalidError) -> None:
        """Put the mistake where the person will see it: the editor covers the terminal."""
        cause = error.cause
        try:
            input_json("\n\n" + input_text(self.read()))
        except InvalidError as moved:  # the note pushes a mistake in the JSON down by two lines
            cause = moved.cause
        note = f"// memcli: {cause!s:.500}".replace("\n", " ")
        note += "\n// memcli: To give up, quit without a change. These two lines are ignored.\n"
        self.write(note.encode(errors="replace") + self.read())

    def keep(self, without_secrets: bool = False) -> str:
        """Keep the edit in the sidecar, and return a sentence that says where it is."""
        raw = self.read()
        if without_secrets:
            edited, original = input_json(input_text(raw)), codec.parse(self._original)
            new = secrets_of(edited, by_form=True) - secrets_of(original)
            raw = codec.dump(masked_throughout(edited, new)) + b"\n"
        try:
            path = self._store.keep("edit", raw, timeout=5)
        except MemcliError:
            self._is_only_copy, path = True, self.path
        if path is None:
            return "The edit is not kept, because it has a forgotten text."
        return Message("The edit is kept, for {}, as {}", Command("merge"), FilePath(path))
