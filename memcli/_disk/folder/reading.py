"""Reading one agent's files as they stood together, with no lock, into one document."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from memcli._core import codec
from memcli._core.document import Document
from memcli._core.errors import BusyError, DamageError, InvalidError, UnreadableError
from memcli._core.facts import RawFact
from memcli._disk import fs, locate
from memcli._disk.folder import fact_file
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.fact_file import FactFile
from memcli._disk.folder.journal import Journal
from memcli._disk.folder.manifest import DOCUMENT_VERSION, Manifest
from memcli._disk.layout import Reading, Shared
from memcli._disk.ownership import Obstacle, is_temporary, links_among, mounts_between
from memcli._disk.sidecar import Sidecar

_MOST_TRIES = 1000


class Files(NamedTuple):
    """The bytes of the last whole commit."""

    manifest: fs.File | None
    facts: dict[str, bytes]  # by name within the user's folder
    temporary: list[str]  # the paths of the host's temporary files among the facts
    links: list[str]  # the paths of the fact files and folders that are links


def read_files(bucket: Bucket) -> Files:
    """Read them, and again if a commit began or ended meanwhile.

    Every commit changes the manifest while its journal exists, and so does every rollback. So it is
    enough that both are the same after the read as before it.
    """
    for _ in range(_MOST_TRIES):
        manifest, journal = fs.read(bucket.manifest), fs.read(bucket.journal)
        originals = Journal.parse(bucket, journal.raw).originals() if journal else {}
        files = Files(manifest, {}, [], [])
        _collect(bucket.path_of(bucket.facts), bucket.facts, files)
        if not (_is_still(bucket.journal, journal) and _is_still(bucket.manifest, manifest)):
            continue
        if originals and Manifest(originals.get(bucket.manifest_name)).is_legacy:
            return files  # a migration has all but ended, and changes nothing that a fact says
        for name, raw in originals.items():
            if name == bucket.manifest_name:
                old = manifest._replace(raw=raw) if manifest and raw is not None else None
                files = files._replace(manifest=old)
            elif raw is None:
                files.facts.pop(name, None)
            elif name.startswith(f"{bucket.facts}/"):
                files.facts[name] = raw
        return files
    raise BusyError("its files kept changing while they were read. Try again.")


def _collect(path: str, folder: str, files: Files) -> None:
    """Like the host, take every `.md` file at any depth."""
    try:
        entries = list(os.scandir(path))
    except FileNotFoundError:
        return
    for entry in entries:
        name = f"{folder}/{entry.name}"
        if entry.is_symlink() and (entry.is_dir() or (name.endswith(".md") and entry.is_file())):
            files.links.append(entry.path)
        if entry.is_dir(follow_symlinks=False):
            _collect(entry.path, name, files)
        elif name.endswith(".md") and entry.is_file(follow_symlinks=False):
            if (raw := fs.read_small(entry.path)) is not None:
                files.facts[name] = raw
        elif name.endswith(".md"):
            if file := fs.read(entry.path):
                files.facts[name] = file.raw
            elif entry.is_symlink():  # a link to nothing, as Emacs makes, stops the host too
                files.facts[name] = b""
        elif is_temporary(entry.name):
            files.temporary.append(entry.path)


def _is_still(path: str, before: fs.File | None) -> bool:
    now = fs.read(path)
    if now is None or before is None:
        return now is before
    is_same_file = (now.stat.st_ino, now.raw) == (before.stat.st_ino, before.raw)
    return is_same_file and now.stat.st_mtime_ns == before.stat.st_mtime_ns


class Parser:
    """Parses fact files, but not again those of the reading before: a write may read thrice."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._known: dict[tuple[str, bytes], FactFile | DamageError] = {}

    def parse(self, files: dict[str, bytes]) -> dict[str, FactFile | DamageError]:
        known = self._known
        self._known = known = {file: known.get(file) or self._one(*file) for file in files.items()}
        return {name: parsed for (name, _), parsed in known.items()}

    def facts(self) -> list[RawFact]:
        return [file.fact for file in self._known.values() if isinstance(file, FactFile)]

    def _one(self, name: str, raw: bytes) -> FactFile | DamageError:
        try:
            return fact_file.parse(self._bucket, name, raw)
        except DamageError as damage:
            return damage


class FolderReading(Reading):
    """The user's summaries, and this agent's facts in the order of their ids."""

    shared: Shared

    def __init__(self, bucket: Bucket, user: str | None, files: Files, parser: Parser) -> None:
        self.bucket, self.files, self._user, self._parser = bucket, files, user, parser
        self.manifest = Manifest(files.manifest.raw if files.manifest else None)
        exists = files.manifest or files.facts
        self.fingerprint = fingerprint_of(files.facts) if exists else None
        manifest = self.manifest
        self.shared = Shared(manifest.revision, manifest.fingerprint, bool(manifest.damage))
        self.written = files.manifest.stat.st_mtime if files.manifest else 0
        self.access = fs.Access.of(files.manifest.stat) if files.manifest else None

    def parse(self) -> Document:
        if damage := self.manifest.damage:
            raise naming_file(damage, self.bucket.manifest_name)
        for name, damage in self.damaged.items():
            raise naming_file(damage, name)
        return document_of({**self.manifest.fields, "revision": self.shared.revision}, self.facts())

    def beside_the_facts(self) -> Document:
        return self.manifest.fields

    def facts(self) -> list[RawFact]:
        return [file.fact for file in self.readable.values()]

    @property
    def readable(self) -> dict[str, FactFile]:
        return self._sorted_out[0]

    @property
    def damaged(self) -> dict[str, DamageError]:
        return self._sorted_out[1]

    @cached_property
    def owner(self) -> str | None:
        return owner_of(self.bucket, (file.user for file in self.readable.values()), self._user)

    @cached_property
    def flawed(self) -> dict[str, list[DamageError]]:
        """The fact files that memcli reads past."""
        found = {name: list(file.flaws) for name, file in self.readable.items()}
        for name, file in self.readable.items():
            if file.user != self.owner:
                what = "its `user_id` is not this user's"
                found[name].append(DamageError(what, "wrong_owner"))
        return {name: flaws for name, flaws in found.items() if flaws}

    def flaws(self) -> list[DamageError]:
        flawed = {self.bucket.manifest_name: self.manifest.flaws(), **self.flawed}
        return [naming_file(flaw, name) for name, flaws in flawed.items() for flaw in flaws]

    def obstacles(self) -> list[Obstacle]:
        """A linked fact file stops a change to that fact. Any other obstacle stops them all."""
        bucket = self.bucket
        own = [p for p in self.files.links if re.search(r"[/\\][0-9a-f]{2}$|\.md$", p)]
        links = links_among([bucket.path_of(bucket.facts), *own])
        links += links_among(sorted(set(self.files.links) - set(own)), is_worth_keeping=False)
        return links + mounts_between(bucket.root, os.path.dirname(bucket.address))

    def texts_only_in_index(self) -> list[str]:
        from memcli._disk.databases import indexed_texts

        index, own = self.bucket.index_file, {fact["content"] for fact in self.facts()}
        texts = indexed_texts(index, self.owner, self.bucket.agent) if os.path.exists(index) else []
        return [text for text in texts if text not in own]

    def ids_filed_under_other(self) -> set[str]:
        is_filed_so = re.compile(rb"""(?m)^category: *['"]?other\b""").search
        return {
            it.fact["id"]
            for name, it in self.readable.items()
            if is_filed_so(self.files.facts[name])
        }

    def originals(self) -> list[bytes]:
        found = [self.files.facts[name] for name in (*self.damaged, *self.flawed)]
        if self.manifest.raw and (self.manifest.damage or any(self.manifest.flaws())):
            found.append(self.manifest.raw)
        return list(filter(None, found))

    @cached_property
    def _sorted_out(self) -> tuple[dict[str, FactFile], dict[str, DamageError]]:
        readable, damaged, ids = {}, {}, set()
        parsed = self._parser.parse(self.files.facts)
        # Of two files with one id, the one in the right place is the fact.
        for name in sorted(parsed, key=lambda name: (_is_out_of_place(parsed[name]), name)):
            file = parsed[name]
            if isinstance(file, DamageError):
                damaged[name] = file
            elif file.fact["id"] in ids:
                damaged[name] = DamageError("another file has the same name", "duplicate_id")
            else:
                readable[name] = file
                ids.add(file.fact["id"])
        return readable, damaged


def document_of(manifest: Document, facts: list[RawFact]) -> Document:
    document = {**manifest, "version": DOCUMENT_VERSION}
    return {**document, "facts": sorted(facts, key=itemgetter("id"))}


def fingerprint_of(facts: dict[str, bytes]) -> bytes:
    parts = (b"%b\0%d\0%b" % (os.fsencode(n), len(facts[n]), facts[n]) for n in sorted(facts))
    return b"\0".join(parts)


def naming_file(damage: DamageError, name: str) -> DamageError:
    named = DamageError(f"in {name}, {damage.what}", damage.kind, damage.line, damage.column)
    named.action = damage.action
    return named


def _is_out_of_place(file: FactFile | DamageError) -> bool:
    return isinstance(file, DamageError) or any(flaw.kind == "misplaced" for flaw in file.flaws)


def owner_of(bucket: Bucket, stated: Iterable[Any], named: str | None) -> str | None:
    """The `user_id` that the facts must state. One file with another makes the agent unreadable.

    The name of the user's folder may not show it. So this follows the ids `stated` in this agent's
    files, else those in the other agents', else the `named` user.
    """
    folder = bucket.user_folder
    if folder is None and bucket.has_index():
        return None  # the home itself
    if folder and not locate.hides_its_id(folder):
        return folder
    own = Counter(user for user in stated if isinstance(user, str | None))
    known = chain((user for user, _ in own.most_common()), _stated_by_others(bucket))
    if folder is None:  # a home with no index, or a user's folder that was copied elsewhere
        return next((user for user in known if isinstance(user, str | None)), None)
    ids = (user for user in chain(known, _noted(bucket), [named]) if user and isinstance(user, str))
    return next((user for user in ids if locate.user_folder(user) == folder), None)


def note_owner(bucket: Bucket, owner: str | None, access: fs.Access) -> None:
    """Keep the user's id in the sidecar, where the folder's name does not show it."""
    path, raw = Sidecar(bucket.manifest).user_id, codec.dump_line(owner)
    is_hidden = bucket.user_folder and owner not in (None, bucket.user_folder)
    if is_hidden and not fs.has_bytes(path, raw):
        fs.rewrite(path, raw, access.for_companion())


def checked_owner(bucket: Bucket, owner: str | None) -> str | None:
    if owner is None and bucket.user_folder:
        raise InvalidError(
            "each fact has to state its user's id, and no file here shows it. "
            "Name the user with --user, as deer-flow knows them."
        )
    return owner


def _noted(bucket: Bucket) -> Iterator[Any]:
    with suppress(UnreadableError, OSError):
        if file := fs.read(Sidecar(bucket.manifest).user_id):
            yield codec.parse(file.raw)


def _stated_by_others(bucket: Bucket) -> Iterator[Any]:
    for other in bucket.agents():
        if other != bucket:
            for name, raw in read_files(other).facts.items():
                with suppress(DamageError):
                    yield fact_file.parse(other, name, raw).user
