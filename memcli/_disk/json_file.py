"""The layout of deer-flow 2.0.0, and of any `--file`: the whole memory in one JSON file."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import AbstractContextManager

from memcli._core import codec
from memcli._core.document import Document, as_document, is_newer_version
from memcli._core.errors import (
    DamageError,
    InvalidError,
    Notice,
    OtherFormatError,
    UnreadableError,
    Warn,
)
from memcli._disk import fs, locate, ownership
from memcli._disk.layout import Layout, Reading, Replacement, StartOverError
from memcli._disk.lock import locked
from memcli._disk.sidecar import Sidecar


class JsonFile(Layout):
    """A write stages the whole file, and swaps it in."""

    def exists(self) -> bool:
        found = fs.status(self.path)
        # Reading explains what is wrong with anything else, before a lock is made beside it.
        return found is not None and (stat.S_ISREG(found.st_mode) or bool(fs.read(self.path)))

    def read(self) -> Reading:
        return JsonReading(self.path, fs.read(self.path))

    def still_has(self, reading: Reading) -> bool:
        return fs.has_bytes(self.path, reading.fingerprint)

    def make_folders(self, warn: Warn) -> None:
        folder = os.path.dirname(self.path)
        if os.path.isdir(folder):
            return
        ownership.make_folder(folder)
        if locate.is_agent_folder(folder):
            message = (
                f"created the agent folder {folder}. In deer-flow, a folder that holds only "
                "memory.json can hide that agent's configuration: check the agent's name."
            )
            warn(Notice("agent_folder_created", message))

    def locked(self, timeout: float, warn: Warn) -> AbstractContextManager[fs.Access]:
        if not os.access(f"{self.path}.lock", os.F_OK):
            self._refuse_a_stranger()
        return locked(self.path, timeout, warn)

    def normalize(self, before: Document, after: Document) -> Document:
        # memcli 0.1 could copy an export's version into the file, which the host then refuses.
        is_mislabelled = is_newer_version(before) and is_newer_version(after)
        return {**after, "version": "1.0"} if is_mislabelled else after

    def prepare(self, reading: Reading, document: Document, mending: bool = False) -> Replacement:
        return _NewFile(self.path, reading.fingerprint, _encoded(document, reading.fingerprint))

    def sync(self) -> None:
        fs.sync_folder(os.path.dirname(self.path))

    def _refuse_a_stranger(self) -> None:
        """A file that is plainly something else does not even get a lock beside it."""
        reading = self.read()
        if not (reading.is_empty or b'"facts"' in (reading.fingerprint or b"")):
            try:
                reading.document  # noqa: B018 - raises unless it is a memory
            except DamageError as damage:
                if isinstance(damage, OtherFormatError) and not self.sidecar.names():
                    raise


class JsonReading(Reading):
    """The file's bytes are their own fingerprint."""

    def __init__(self, path: str, file: fs.File | None) -> None:
        self._path, self._raw = path, file.raw if file else b""
        self._is_plain = False  # known once it is parsed
        self.fingerprint = file.raw if file else None
        self.written = file.stat.st_mtime if file else 0
        self.access = fs.Access.of(file.stat) if file else None
        self.is_empty = file is not None and not file.raw.lstrip(b"\xef\xbb\xbf \t\r\n")

    @property
    def whole_file(self) -> bytes:
        return self._raw

    def take_over(self, earlier: JsonReading) -> None:
        """Share what an earlier reading of the same bytes has worked out."""
        self.digests = earlier.digests
        if "document" in vars(earlier):
            self.document, self._is_plain = earlier.document, earlier._is_plain
            self.embedded = earlier.embedded

    def parse(self) -> Document:
        try:
            value, self._is_plain = codec.inspect(self._raw)
        except DamageError:
            from memcli._exchange.formats import other_format_of

            if what := other_format_of(self._raw, self._path):
                raise OtherFormatError(what) from None
            if not self._may_have_been_a_memory():
                raise UnreadableError(
                    "this is not a memory file, nor JSON. Check the path."
                ) from None
            raise
        return as_document(value)

    def _may_have_been_a_memory(self) -> bool:
        is_named_so = ".json" in os.path.basename(self._path).lower()
        has_the_key = b'"facts"' in self._raw.replace(b"\0", b"")  # in UTF-16 too
        return is_named_so or has_the_key or os.path.exists(Sidecar(self._path).history)

    def flaws(self) -> list[DamageError]:
        raw, found = self._raw, []
        if self.is_empty or self.document is None:
            return []
        if len(raw) < 100 and codec.parse(raw) == {}:
            what = "it has none of `facts`, `user` and `history`"
            found.append(DamageError(what, "missing_section"))
        if is_newer_version(self.document):
            what = "its `version` is that of a manifest, but it has its facts in it"
            found.append(DamageError(what, "bad_field"))
        if self._is_plain:
            return found
        found += codec.encoding_flaws(raw)
        if repeated := codec.repeated_key_in(codec.decode(raw)):
            found.append(repeated)
        return found

    def originals(self) -> list[bytes]:
        return [] if self.fingerprint is None else [self._raw]

    def is_checked_out(self) -> bool:
        from memcli._disk import git

        committed = git.blob(self._path, "HEAD")
        # git may convert line ends.
        return committed is not None and committed.splitlines() == self._raw.splitlines()


class _NewFile(Replacement):
    """The staged file is the new memory file."""

    def __init__(self, path: str, old: bytes | None, new: bytes) -> None:
        self._path, self._old = path, old
        self.fingerprint = self.staged = new

    def publish(self, staged_path: str) -> bool:
        path, exists = self._path, self._old is not None
        if not fs.has_bytes(path, self._old):
            raise StartOverError
        if exists and not os.access(path, os.W_OK):  # a rename would get past the file's mode
            code = errno.EROFS if _is_read_only(path) else errno.EACCES
            raise OSError(code, os.strerror(code), path)
        try:
            return fs.swap(staged_path, path, target_exists=exists)
        except (FileExistsError, FileNotFoundError):
            raise StartOverError from None


def _encoded(document: Document, old: bytes | None) -> bytes:
    """The one check that memcli can read what it is about to write."""
    try:
        if is_newer_version(as_document(document)):
            raise UnreadableError("a JSON file's `version` has to stay below 2. Leave it as it is.")
        return codec.dump_readable(document, like=old or b"")
    except UnreadableError as error:
        cause = error.what if isinstance(error, DamageError) else error.cause
        raise InvalidError(f"this change would leave it unreadable: {cause}") from None


def _is_read_only(path: str) -> bool:
    return hasattr(os, "statvfs") and bool(os.statvfs(path).f_flag & os.ST_RDONLY)
