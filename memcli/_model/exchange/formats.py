"""Facts as JSON, JSON Lines, CSV and Markdown."""

import re
from collections.abc import Iterator

from memcli._model.changes.importing import Imported
from memcli._model.exchange import spreadsheet
from memcli._model.exchange.inputs import input_json, input_text, json_lines
from memcli._model.values import codec
from memcli._model.values.document import (
    UNKNOWN_CONFIDENCE,
    Document,
    RawFact,
    as_text,
    id_of,
    summaries_of,
    text_of,
)
from memcli._model.values.errors import InvalidError, at
from memcli._model.values.fields import checked_fact

EXPORT_FORMATS = ("json", "jsonl", "csv", "markdown")
IMPORT_FORMATS = EXPORT_FORMATS[:3]


def exported(document: Document, facts: list[RawFact], form: str) -> bytes:
    if _checked_format(form, EXPORT_FORMATS) == "json":
        # Without the stamp, so that a selection is never taken for an edit that deletes the rest.
        rest = {key: value for key, value in document.items() if key != "revisionId"}
        return codec.dump({**rest, "facts": facts}) + b"\n"
    if form == "jsonl":
        return b"".join(codec.dump_line(fact) + b"\n" for fact in facts)
    text = spreadsheet.written(facts) if form == "csv" else "\n".join(_markdown(document, facts))
    return text.encode(errors="backslashreplace")


def read_import(raw: bytes, form: str | None, encoding: str | None) -> Imported:
    text = input_text(raw, encoding)
    if not text.strip():
        raise InvalidError("it is empty. Check the command that made it.")
    rest: Document = {}
    form = _checked_format(form or _format_of(text), IMPORT_FORMATS)
    if form == "csv":
        rows = spreadsheet.rows_in(text)
    elif form == "jsonl":
        rows = json_lines(text)
    else:
        value = input_json(text)
        if isinstance(value, dict):
            rest, value = value, value.get("facts")
        if not isinstance(value, list):
            raise InvalidError(
                "it has no list of `facts`, so it is no export: it may be a saved error reply. "
                "Export again."
            )
        rows = ((f"fact {number}", entry) for number, entry in enumerate(value, 1))
    facts = []
    for place, entry in rows:
        with at(place):
            if isinstance(entry, dict) and str(entry.get("confidence", 1)) in ("None", "nan"):
                entry = {**entry, "confidence": UNKNOWN_CONFIDENCE}
            facts.append(checked_fact(entry))
    return Imported(facts, rest)


def _checked_format(form: str, known: tuple[str, ...]) -> str:
    if form not in known:
        raise InvalidError(f"there is no format {form!r}. Use {', '.join(known)}.")
    return form


def _format_of(text: str) -> str:
    if not re.match(r"\s*((```|//|#)[^\n]*\s+)?[{\[]", text):
        return "csv"
    first, *others = re.split("[\r\n]", text.strip(), maxsplit=1)
    try:
        value = input_json(first)
    except InvalidError:
        return "json"
    is_fact = isinstance(value, dict) and "facts" not in value and (others or "content" in value)
    return "jsonl" if is_fact else "json"


def _markdown(document: Document, facts: list[RawFact]) -> Iterator[str]:
    yield "# Memory\n"
    for name, summary in summaries_of(document).items():
        if summary:
            yield f"## {name}\n\n{_inert(summary)}\n"
    by_category: dict[str, list[RawFact]] = {}
    for fact in facts:
        by_category.setdefault(as_text(fact.get("category")) or "no category", []).append(fact)
    for category, members in by_category.items():
        yield f"## Facts: {_inert(category)}\n"
        for fact in members:
            about = ", ".join(filter(None, (id_of(fact), as_text(fact.get("confidence")))))
            yield f"- {_inert(text_of(fact))} ({_inert(about)})"
        yield ""


def _inert(text: str) -> str:
    text = re.sub(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]", r"\\\g<0>", text.strip())
    return re.sub(r"\r\n?|\n", "<br>", re.sub(r"^(\d+)([.)])", r"\1\\\2", text))
