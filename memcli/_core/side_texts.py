"""A fact's side texts: what it says outside its content, in its title, error or metadata."""

from collections.abc import Callable, Iterator
from typing import Any

from memcli._core.facts import as_text, metadata_of

_FIELDS = ("sourceError", "title")


def side_texts_of(entry: Any) -> Iterator[str]:
    if isinstance(entry, dict):
        for field in (*_FIELDS, "metadata"):
            if field in entry:
                yield from texts_in(entry[field])


def without_side_texts(entry: Any, is_unwanted: Callable[[str], Any]) -> Any:
    """Drop the unwanted side texts, a metadata key with its value. Else the same object."""
    if not any(map(is_unwanted, side_texts_of(entry))):
        return entry
    clean = type(entry)(entry)
    metadata = metadata_of(entry).items()
    kept = {k: v for k, v in metadata if not any(map(is_unwanted, texts_in({k: v})))}
    if kept:
        clean["metadata"] = kept
    for field in (*_FIELDS, "metadata"):
        if any(map(is_unwanted, texts_in(clean.get(field)))):
            del clean[field]
    return clean


def texts_in(value: Any) -> Iterator[str]:
    """Each key and value, at any depth. A number counts: it may be a telephone's."""
    if type(value) is str:
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from texts_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield as_text(value)
