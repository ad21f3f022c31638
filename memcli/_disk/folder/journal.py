"""deer-flow's journal, which makes a change to several files atomic, and its recovery.

A `prepared` journal says that the files may be half changed, and that their old bytes lie in
`.recovery/OPERATION/`. Replacing it by a `committed` one is the commit point.
"""

import errno
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from memcli._core import codec
from memcli._core.errors import UnreadableError
from memcli._core.facts import revision_of
from memcli._disk import fs, ownership
from memcli._disk.folder.bucket import FACT_ID, Bucket

# By a file's name within the user's folder: its bytes, or None where there is no such file.
Contents = Mapping[str, bytes | None]
_MANIFEST_COPY = "memory.json"


class Journal(NamedTuple):
    """What it takes to roll one commit back."""

    bucket: Bucket
    operation: str
    is_prepared: bool
    revision: int  # of the manifest, before the commit
    next_revision: int
    new_ids: list[str]
    copied: dict[str, str]  # the name of each old file, by the stem of its copy

    @classmethod
    def planned(cls, bucket: Bucket, revision: int, next_revision: int, old: Contents) -> "Journal":
        operation, new_ids, copied = os.urandom(16).hex(), [], {}
        for number, (name, raw) in enumerate(old.items()):
            stem = os.path.basename(name).removesuffix(".md")
            if raw is None:
                new_ids.append(stem)
            elif FACT_ID.fullmatch(stem) and name == bucket.name_of(stem):
                copied[stem] = name
            else:
                # Under the fact's own id, a rollback would leave the file that it was moved to.
                copied[f"{operation}-{number}"] = name
        return cls(bucket, operation, True, revision, next_revision, new_ids, copied)

    @classmethod
    def parse(cls, bucket: Bucket, raw: bytes) -> "Journal":
        try:
            found = codec.parse(raw)
            entries = found.get("oldEntries", {})
            journal = cls(
                bucket._replace(agent=(found.get("agentName") or bucket.agent).lower()),
                found["operationId"],
                {"prepared": True, "committed": False}[found["state"]],
                revision_of({"revision": found.get("expectedRevision")}),
                revision_of({"revision": found.get("nextRevision")}),
                [fact_id for fact_id in found.get("factIds", []) if fact_id not in entries],
                {stem: entry["path"] for stem, entry in entries.items()},
            )
            if journal._stays_inside():
                return journal
        except (UnreadableError, AttributeError, KeyError, TypeError):
            pass
        raise UnreadableError(
            f"{bucket.journal} is not a journal that memcli knows, so a commit may be half made. "
            f"Compare the files with their copies in {bucket.recovery}, then remove the journal."
        )

    @property
    def folder(self) -> str:
        return os.path.join(self.bucket.recovery, self.operation)

    def dump(self, state: str) -> bytes:
        fields: dict[str, Any] = {
            "operationId": self.operation,
            "state": state,
            "agentName": self.bucket.agent,
            "expectedRevision": self.revision,
            "nextRevision": self.next_revision,
            "factIds": [*self.new_ids, *self.copied],
            "oldEntries": {stem: {"path": name} for stem, name in self.copied.items()},
        }
        return codec.dump(fields)

    def originals(self) -> Contents:
        """The files as they were before the commit, for those that may be otherwise now."""
        if not self.is_prepared:
            return {}
        found: dict[str, bytes | None] = dict.fromkeys(map(self.bucket.name_of, self.new_ids))
        if self.revision == 0:
            found[self.bucket.manifest_name] = None
        for copy, name in self._copies().items():
            if file := fs.read(copy):
                found[name] = file.raw
        return found

    def prepare(self, old: Contents, access: fs.Access) -> None:
        ownership.make_folder(self.folder, access)
        for copy, name in self._copies().items():
            if (raw := old[name]) is not None:
                fs.create(copy, raw, access)
        fs.sync_folder(self.folder)
        self.put({os.path.basename(self.bucket.journal): self.dump("prepared")}, access)

    def put(self, contents: Contents, access: fs.Access) -> None:
        """Replace or remove these files, each atomically, and all durably."""
        folders = set()
        for name, raw in contents.items():
            path = self.bucket.path_of(name)
            if raw is None:
                fs.remove(path)
            elif name == self.bucket.manifest_name:
                path = os.path.realpath(path)
                self._replace_file(path, raw, access)
            else:
                self._replace_file(path, raw, access)
            folders.add(os.path.dirname(path))
        for folder in filter(os.path.isdir, sorted(folders)):
            fs.sync_folder(folder)

    def close(self, access: fs.Access) -> None:
        """Roll the commit back if it is only prepared, and remove the journal."""
        path_of, originals = self.bucket.path_of, self.originals()
        changed = {n: raw for n, raw in originals.items() if not fs.has_bytes(path_of(n), raw)}
        # An earlier rollback may have put the others back, and been killed before it synced them.
        folders = sorted({os.path.dirname(path_of(name)) for name in originals})
        shards = {os.path.dirname(path_of(name)) for name in changed} - {self.bucket.root}
        ownership.refuse(ownership.links_among([self.folder, *shards]))
        self.put(changed, access)
        for folder in filter(os.path.isdir, folders):
            fs.sync_folder(folder)
        self.remove()

    def remove(self) -> None:
        fs.remove(self.bucket.journal)
        fs.sync_folder(self.bucket.root)  # a journal must never outlast its copies
        ownership.remove_operation(self.folder)

    def _replace_file(self, path: str, raw: bytes, access: fs.Access) -> None:
        # Made among the copies, so that a kill leaves no text where recovery misses it.
        temporary, found = os.path.join(self.folder, "next.tmp"), fs.status(path)
        own = fs.Access.of(found) if found else access
        fs.remove(temporary)
        fs.create(temporary, raw, own, path)
        ownership.make_folder(os.path.dirname(path), access)
        try:
            fs.replace(temporary, path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            fs.rewrite(path, raw, own)

    def _copies(self) -> dict[str, str]:
        names = {f"{stem}.md": name for stem, name in self.copied.items()}
        names[_MANIFEST_COPY] = self.bucket.manifest_name
        return {os.path.join(self.folder, copy): name for copy, name in names.items()}

    def _stays_inside(self) -> bool:
        words = [self.operation, self.bucket.agent, *self.new_ids, *self.copied]
        return all(map(FACT_ID.fullmatch, words)) and all(
            name.startswith("agents/") and ".." not in name.replace(os.sep, "/").split("/")
            for name in self.copied.values()
        )


def recover(bucket: Bucket) -> bool:
    """Finish or roll back the commit that a crash left, if any, whichever program made it."""
    if file := fs.read(bucket.journal):
        access = fs.Access.of(fs.status(bucket.manifest) or file.stat)
        Journal.parse(bucket, file.raw).close(access)
    return file is not None
