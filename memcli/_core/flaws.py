"""What in a readable document would break deer-flow, each with the value that mends it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from memcli._core.changes.change import State
from memcli._core.codec import ExactNumber, dump_line, has_surrogate
from memcli._core.document import Document, entries_of
from memcli._core.facts import (
    FACT_KEYS,
    RawFact,
    as_text,
    id_of,
    revised,
    text_of,
    valid_confidence,
)
from memcli._core.fields import completed
from memcli._core.history.delta import ABSENT
from memcli._core.messages import quoted
from memcli._core.misspellings import key_of_text, misspelled_fields, respelled
from memcli._core.side_texts import side_texts_of
from memcli._core.summaries.sections import SECTIONS, section_of, summaries_of, with_section

_NEW_ID: Any = object()
_NUMBERS = (float, int, ExactNumber)
_TEXT_FIELDS = {"category": "context", "createdAt": "", "source": "unknown"}


class Flaw(NamedTuple):
    """One thing that is wrong in a document."""

    code: str
    message: str
    position: int | None = None  # in `facts`
    field: str | None = None  # of that fact; with no position, a section
    remedy: Any = ABSENT  # the right value. For a whole fact, ABSENT drops it


def flaws_in(document: Document) -> list[Flaw]:
    """Where a key is misspelled, that is the flaw, and not that the right one is missing."""
    right, renamed = respelled(document)
    if renamed:  # a flaw's position is among the facts that the file has now
        right = {**right, "facts": entries_of(document)}
    return [*(Flaw("misspelled_key", _misspelled(*it)) for it in renamed), *_flaws_of_values(right)]


def mend_flaws(state: State, document: Document) -> tuple[Document, list[str], list[str]]:
    """The sound document, a line on what was done about each flaw, and what could not be saved."""
    document, renamed = respelled(document)
    done = [f"{_misspelled(wrong, right)}: it is renamed" for wrong, right in renamed]
    entries = list(_unnested(entries_of(document)))
    if any(type(entry) is list for entry in entries_of(document)):
        done.append("`facts` has a list in it: its items are facts now")
        document = {**document, "facts": entries}
    result, taken = list(entries), set(map(id_of, entries))
    lost: list[str] = []

    def new_id() -> str:
        fact_id = state.new_id(taken.__contains__)
        taken.add(fact_id)
        return fact_id

    for _, message, position, field, remedy in _flaws_of_values(document):
        if position is None:
            document = with_section(document, field, remedy) if field else document
            action = "its text is kept" if field and remedy["summary"] else "it is blank now"
        elif field is None and remedy is ABSENT:
            result[position], action = ABSENT, "it is dropped"
            lost += (f'the words "{quoted(it, 200)}"' for it in side_texts_of(entries[position]))
        elif field is None:
            result[position] = completed(remedy, new_id(), state.time)
            action = f"it is the text of {result[position]['id']} now"
        else:
            value = new_id() if remedy is _NEW_ID else remedy
            fact = _with_field(result[position], field, value)
            result[position] = revised(fact, entries[position], state.time)
            action = f"its `{field}` is {quoted(dump_line(value).decode())} now"
        done.append(f"{message}: {action}")
    return {**document, "facts": [entry for entry in result if entry is not ABSENT]}, done, lost


def servable(document: Document) -> Document:
    """The document for a host that trips over flaws. No fact is dropped, and no id changed."""
    entries = list(entries_of(document))
    for _, _, position, field, remedy in _flaws_of_values(document):
        if field and position is None:
            document = with_section(document, field, remedy)
        elif field and position is not None and field != "id":
            entries[position] = {**entries[position], field: remedy}
    return {**document, "facts": entries}


def _flaws_of_values(document: Document) -> list[Flaw]:
    found = list(_section_flaws(document))
    entries = entries_of(document)
    for position, code, what, field, remedy in _fact_flaws(entries):
        name = id_of(entries[position]) or f"fact number {position + 1}"
        found.append(Flaw(code, f"{name} {what}", position, field, remedy))
    return found


def _misspelled(wrong: str, right: str) -> str:
    return f"`{quoted(wrong)}` stands where deer-flow looks for `{right}`"


def _unnested(entries: list[Any]) -> Iterator[Any]:
    for entry in entries:
        yield from _unnested(entry) if type(entry) is list else [entry]


def _with_field(fact: RawFact, field: str, value: Any) -> RawFact:
    if field == "id":
        return {"id": value, **fact} | {"id": value}  # as the first key
    is_text_misplaced = field == "content" and not text_of(fact).strip()
    if wrong := key_of_text(fact) if is_text_misplaced else misspelled_fields(fact).get(field):
        fact = {field if key == wrong else key: it for key, it in fact.items() if key != field}
    return {**fact, field: value}


def _section_flaws(document: Document) -> Iterator[Flaw]:
    for name, group in SECTIONS.items():
        section = section_of(document, name)
        if section is None:
            blank = {"summary": "", "updatedAt": ""}
            yield Flaw("missing_section", f"`{group}.{name}` is missing", None, name, blank)
            continue
        fields = section if type(section) is dict else {"summary": None}
        time = fields.get("updatedAt", "")
        if type(fields.get("summary", "")) is not str or type(time) is not str:
            right = {"summary": summaries_of(document)[name], "updatedAt": as_text(time)}
            message = f"`{group}.{name}` is not an object of two texts, summary and updatedAt"
            yield Flaw("bad_section", message, None, name, right)
    if document.get("facts") is None:
        yield Flaw("missing_section", "`facts` is missing")


def _fact_flaws(entries: list[Any]) -> Iterator[tuple[int, str, str, str | None, Any]]:
    """Each flaw's position, code, wording, field and remedy. A sound fact costs no calls."""
    seen: set[str] = set()
    for n, entry in enumerate(entries):
        if type(entry) is not dict:
            has_text = entry is not None and type(entry) is not bool and as_text(entry).strip()
            remedy = {"content": as_text(entry)} if has_text else ABSENT
            what = f"is {quoted(as_text(entry) or 'null')}, not an object"
            yield n, "not_a_fact", what, None, remedy
            continue
        content, given_id = entry.get("content"), entry.get("id")
        text = content if type(content) is str else as_text(content)
        fact_id = given_id if type(given_id) is str else as_text(given_id)
        if not text.strip():
            if (key := key_of_text(entry)) is None:
                yield n, "empty_text", "has no text", None, ABSENT
                continue
            text = content = entry[key]
            yield n, "misspelled_key", f"has its text under `{quoted(key)}`", "content", text
        if not fact_id.strip():
            yield n, "missing_id", "has no id", "id", _NEW_ID
        elif fact_id in seen:
            yield n, "duplicate_id", f"is also the id of {quoted(text)!r}", "id", _NEW_ID
        elif fact_id is not given_id:
            yield n, "bad_field", "has an id that is not text", "id", fact_id
        seen.add(fact_id)
        if not text.isascii() and has_surrogate(text):
            whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            yield n, "bad_field", "has half a character in its text", "content", whole
        elif text is not content:
            yield n, "bad_field", "has content that is not text", "content", text
        if not entry.keys() <= FACT_KEYS:
            for key, wrong in misspelled_fields(entry).items():
                yield n, "misspelled_key", f"has `{quoted(wrong)}` for `{key}`", key, entry[wrong]
                entry = {**entry, key: entry[wrong]}
        pin = entry.get("pinned")
        if type(pin) is str:
            is_meant = pin.strip().lower() in ("true", "yes", "1")
            yield n, "bad_field", "has a `pinned` that is not true or false", "pinned", is_meant
        value = entry.get("confidence", 0)
        if not (type(value) in _NUMBERS and 0.0 <= value <= 1.0):
            shown = repr(value) if type(value) is str else as_text(value) or "null"
            what = f"has the confidence {quoted(shown)}, not a number from 0 to 1"
            yield n, "bad_confidence", what, "confidence", valid_confidence(entry)
        get = entry.get
        if type(get("category")) is type(get("createdAt")) is type(get("source")) is str:
            continue
        for field in _TEXT_FIELDS:
            value = entry.get(field, "")
            if type(value) is not str and not (field == "source" and type(value) is dict):
                right = as_text(value) or _TEXT_FIELDS[field]
                yield n, "bad_field", f"has a {field} that is not text", field, right
