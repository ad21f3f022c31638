"""One agent's files at one moment, as one document."""

from __future__ import annotations

import os
import re
from functools import cached_property
from operator import itemgetter

from memcli._core.document import Document, RawFact
from memcli._core.errors import DamageError
from memcli._disk import fs
from memcli._disk.folder import fact_file
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.fact_file import FactFile
from memcli._disk.folder.files import Files
from memcli._disk.folder.manifest import DOCUMENT_VERSION, Manifest
from memcli._disk.folder.owner import owner_of
from memcli._disk.layout import Reading, Shared
from memcli._disk.ownership import Obstacle, links_among, mounts_between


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
            raise located(damage, self.bucket.manifest_name)
        for name, damage in self.damaged.items():
            raise located(damage, name)
        return document_of({**self.manifest.fields, "revision": self.shared.revision}, self.facts())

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
        return [located(flaw, name) for name, flaws in flawed.items() for flaw in flaws]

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
            if isinstance(file := parsed[name], DamageError):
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


def located(damage: DamageError, name: str) -> DamageError:
    return DamageError(f"in {name}, {damage.what}", damage.kind, damage.line, damage.column)


def _is_out_of_place(file: FactFile | DamageError) -> bool:
    return isinstance(file, DamageError) or any(flaw.kind == "misplaced" for flaw in file.flaws)
