"""The manifest: a user's summaries, and the revision that all their agents share."""

import re
from collections.abc import Iterator

from memcli._core import codec
from memcli._core.document import STAMP_KEYS, Document, empty_document
from memcli._core.errors import DamageError
from memcli._core.facts import revision_of

VERSION = "2.0"
# A document's `version` is that of its shape, which has the facts in it, on either layout.
DOCUMENT_VERSION = "1.0"


class Manifest:
    """A manifest's bytes, or None where there is none yet, and what they say."""

    def __init__(self, raw: bytes | None) -> None:
        self.raw, self.damage = raw, None
        self.fields: Document = {**empty_document(), "version": VERSION}
        if raw is not None:
            try:
                found = codec.parse(raw)
                if not isinstance(found, dict):
                    raise DamageError("it is not a JSON object")
                self.fields = found
            except DamageError as damage:
                self.damage = damage

    @property
    def revision(self) -> int:
        if self.damage and (found := re.search(rb'"revision"\s*:\s*(\d{1,18})', self.raw or b"")):
            return int(found[1])
        return revision_of(self.fields)

    @property
    def is_legacy(self) -> bool:
        return self.raw is not None and not self.damage and "facts" in self.fields

    @property
    def fingerprint(self) -> bytes:
        """Its contents, without the revision and time that every commit changes."""
        return (self.raw or b"") if self.damage else fingerprint_of(self.fields)

    def flaws(self) -> Iterator[DamageError]:
        if self.raw is None or self.damage:
            return
        yield from codec.encoding_flaws(self.raw)
        if self.fields.get("version") != VERSION:
            yield DamageError(f'its `version` is not the text "{VERSION}"', "bad_field")
        if type(self.fields.get("revision", 0)) is not int:
            yield DamageError("its `revision` is not a whole number", "bad_field")


def lasting_part(document: Document) -> Document:
    """The summaries, and any keys that memcli does not know."""
    return {k: v for k, v in document.items() if k not in ("version", "facts", *STAMP_KEYS)}


def fingerprint_of(document: Document) -> bytes:
    return codec.dump_sorted(lasting_part(document))


def render(document: Document, revision: int) -> bytes:
    stamp = {"version": VERSION, "revision": revision, "lastUpdated": document["lastUpdated"]}
    return codec.dump(stamp | lasting_part(document))
