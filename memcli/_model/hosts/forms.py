"""A document as deer-flow needs to see it, and the way back to what is stored."""

from collections.abc import Callable
from typing import Any, NamedTuple

from memcli._model.damage.flaws import servable
from memcli._model.history.delta import ABSENT, keyed
from memcli._model.values.codec import same
from memcli._model.values.document import Document, RawFact, entries_of, source_of

# deer-flow's gateway answers 500 to every request if one fact has another type in one of these.
_TYPES_IN_2_0: dict[str, type] = {"sourceError": str}
_TYPES_IN_2_1: dict[str, type] = {
    **dict.fromkeys(("sourceError", "categoryExtension", "status"), str),
    **dict.fromkeys(("updatedAt", "consolidatedAt"), str),
    **dict.fromkeys(("revision", "schemaVersion"), int),
    **dict.fromkeys(("topics", "consolidatedFrom"), list),
    "scope": str,
}


class Form(NamedTuple):
    """How one fact is turned into the host's shape, and back."""

    to_host: Callable[[RawFact], RawFact]
    from_host: Callable[[RawFact], RawFact]

    def served(self, document: Document) -> Document:
        mended = servable(document)
        facts = [self.to_host(e) if type(e) is dict else e for e in entries_of(mended)]
        return {**mended, "facts": facts}

    def taken(self, given: Document) -> Document:
        """A document from the host that is not an edit of anything."""
        facts = [self.from_host(e) if type(e) is dict else e for e in entries_of(given)]
        return {**given, "facts": facts}

    def edit_of(
        self, stored: Document, given: Document, served: Document | None = None
    ) -> Document:
        """`stored`, with only what the host changed in it: whatever it was not shown stays."""
        shown, edited = keyed(entries_of(served or self.served(stored)), entries_of(given))
        originals = dict(zip(shown, entries_of(stored), strict=True))
        facts = [
            self._edited(originals.get(key, {}), shown.get(key, ABSENT), entry)
            for key, entry in edited.items()
        ]
        return {**given, "facts": facts}

    def _edited(self, stored: Any, shown: Any, entry: Any) -> Any:
        if same(shown, entry):
            return stored
        if type(entry) is not dict:
            return entry
        if type(shown) is not dict:
            return self.from_host(entry)
        changed = {k for k in {**shown, **entry} if not same(shown.get(k), entry.get(k))}
        new = self.from_host(entry)
        kept = {key: value for key, value in stored.items() if key in new or key not in changed}
        return kept | {key: value for key, value in new.items() if key in changed}


def _typed(fact: RawFact, types: dict[str, type]) -> RawFact:
    def fits(value: Any, kind: type) -> bool:
        items = value if type(value) is list else ()
        return type(value) is kind and all(type(item) is str for item in items)

    return {k: v for k, v in fact.items() if v is None or k not in types or fits(v, types[k])}


def _with_plain_source(fact: RawFact) -> RawFact:
    return {**fact, "source": source_of(fact)} if type(fact.get("source")) is dict else fact


def _to_2_1(fact: RawFact) -> RawFact:
    shown = _typed(fact, _TYPES_IN_2_1)
    if shown.get("scope") is not None:
        shown["scope"] = {"path": shown["scope"]}  # to 2.1, a scope is an object of texts
    if shown.get("source") == "manual":
        shown["source"] = {"type": "manual", "threadId": None}  # which it marks [MANUAL]
    return shown


def _from_2_1(fact: RawFact) -> RawFact:
    if type(scope := fact.get("scope")) is dict:
        # The host's own scope names the user and the agent, which the file's place says already.
        rest = {key: value for key, value in fact.items() if key != "scope"}
        fact = {**fact, "scope": scope["path"]} if "path" in scope else rest
    return _with_plain_source(fact)


JSON_IN_2_0 = Form(lambda fact: _with_plain_source(_typed(fact, _TYPES_IN_2_0)), lambda fact: fact)
JSON_IN_2_1 = Form(_to_2_1, _from_2_1)
