"""For a process that keeps coming back to one large JSON file, as the crewAI adapter does."""

from typing import Any

from memcli._core import codec
from memcli._core.document import Document, entries_of
from memcli._disk import fs
from memcli._disk.detect import layout_at
from memcli._disk.json_file import JsonFile, JsonReading
from memcli._disk.layout import Layout, Reading, Replacement


class RememberedFile(JsonFile):
    """Keeps what it last read or wrote, so that the same bytes are not parsed or digested again.

    Each read still compares every byte. A file's size and times can miss a write.
    """

    _last: JsonReading | None = None

    def read(self) -> Reading:
        last = self._last
        file = fs.read(self.path, expected=last.fingerprint if last else None)
        self._last = reading = JsonReading(self.path, file)
        if last and file and file.raw is last.fingerprint:
            reading.take_over(last)
        return reading

    def prepare(self, reading: Reading, document: Document, mending: bool = False) -> Replacement:
        replacement = super().prepare(reading, document, mending)
        if found := fs.status(self.path):
            coming = JsonReading(self.path, fs.File(replacement.fingerprint, found))
            coming.document = _as_read_back(document, vars(reading).get("document") or {})
            coming.digests = replacement.digests
            self._last = coming  # if the commit fails, the next read finds other bytes
        return replacement


def _as_read_back(document: Document, before: Document) -> Document:
    """What parsing would give. New values are copied, since their caller may still change them."""

    def copy(value: Any) -> Any:
        return codec.parse_line(codec.dump_line(value))

    if not (entries := entries_of(document)):
        return dict(copy(document))
    old = set(map(id, entries_of(before)))
    facts = [entry if id(entry) in old else copy(entry) for entry in entries]
    return {**copy({**document, "facts": []}), "facts": facts}


class RememberedLayout:
    """Gives the layout at `path`, and for as long as that is a JSON file the same one each time."""

    def __init__(self, path: str) -> None:
        self._path, self._file = path, RememberedFile(path)

    def __call__(self) -> Layout:
        found = layout_at(self._path)
        if type(found) is not JsonFile:
            return found
        if found.path != self._file.path:  # the path leads through a link
            self._file = RememberedFile(found.path)
        return self._file
